"""Scores of given (user, item) pairs on executors, from any model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.engine.distributed import Batches, Distributed
from cflib.engine.rows import Rows
from cflib.engine.shipping import shippable
from cflib.ranking.scorer import Scorer


@dataclass(frozen=True)
class PairScoring:
    scorer: Scorer
    catalogue: Catalogue

    def profiles(self, blocks: Distributed[Block], user_type: T.DataType) -> DataFrame:
        """Out: user_key, profile; one row a user."""
        scorer = self.scorer
        schema = T.StructType().add("user_key", user_type).add("profile", "binary")
        return blocks.to_rows(
            lambda block: [pa.record_batch([block.users, scorer.profiles(block)], schema.names)],
            schema,
        )

    def factors(self, blocks: Distributed[Block], user_type: T.DataType) -> DataFrame:
        """A rating model's id, features; one row a user."""
        scorer: Any = self.scorer
        return blocks.to_rows(
            lambda block: factor_table(block.users, scorer.factors(block)).to_batches(),
            factor_schema(user_type),
        )

    def of_table(self, blocks: Distributed[Block], pairs: DataFrame, marks: bool = False) -> Rows:
        """In: user, item, and as user_key and item_key the same in the types of the events.

        Out: user, item, prediction (NaN for none); one row for each. To count, or with `marks` as
        columns: known_user, known_item.
        """
        schema = T.StructType([pairs.schema["user"], pairs.schema["item"]])
        schema.add("prediction", "double").add("known_user", "boolean").add("known_item", "boolean")

        def score(batches: Batches) -> Iterator[tuple[int, pa.RecordBatch]]:
            for asked, profiles, users in _with_profiles(batches):
                columns = [asked["user"], asked["item"]]
                columns += self._scores(profiles, users, asked["item_key"])
                yield 0, pa.RecordBatch.from_arrays(columns, schema.names)

        # A join would copy a long history for each of its pairs. Sorted, it comes once before them.
        profiles = self.profiles(blocks, pairs.schema["user_key"].dataType)
        both = pairs.unionByName(profiles, allowMissingColumns=True).repartition("user_key")
        ordered = both.sortWithinPartitions("user_key", F.isnull("profile"))
        shown = schema if marks else T.StructType(schema.fields[:3])
        return Rows(Distributed(ordered, blocks.tasks, 1, score), shown)

    def of_rows(self, table: DataFrame, known_only: bool) -> Callable[[Column, Column], Column]:
        """A function of a profile and an item's id, for a stream, which cannot be sorted.

        A null profile is a cold user's. With `known_only`, no unknown user or item has a score.
        """

        def score(batches: Iterator[tuple[pa.Array, pa.Array]]) -> Iterator[pa.Array]:
            for profiles, ids in batches:
                coded = profiles.dictionary_encode()
                users = coded.indices.fill_null(-1).to_numpy()
                items = ids.cast(self.catalogue.ids.type)
                scores, *known = self._scores(coded.dictionary, users, items)
                if known_only:
                    scores[~np.all(known, axis=0)] = np.nan
                yield pa.array(scores, pa.float32(), from_pandas=True)

        shipped = shippable(table.sparkSession, score)

        # Spark tells the kind of function by these annotations.
        def batched(batches: Iterator[tuple[pa.Array, pa.Array]]) -> Iterator[pa.Array]:
            return shipped(batches)

        return F.arrow_udf(batched, T.FloatType())  # type: ignore[call-overload]

    def _scores(self, profiles: pa.Array, users: np.ndarray, ids: pa.Array) -> list[np.ndarray]:
        """The scores, and whether user and item are known. A cold user's position is -1."""
        items, n_items = self.catalogue.positions(ids), len(self.catalogue)
        cold = self.scorer.profiles(Block.of_cold_user(n_items))
        profiles = pa.concat_arrays([cold, profiles.cast(cold.type)])
        scores = self.scorer.score_pairs(profiles, users + 1, items, n_items)
        return [scores.astype(np.float64, copy=False), users >= 0, items >= 0]


def factor_table(ids: pa.Array, factors: np.ndarray) -> pa.Table:
    rows = pa.FixedSizeListArray.from_arrays(factors.ravel(), factors.shape[1])
    return pa.table({"id": ids, "features": rows.cast(pa.list_(pa.float32()))})


def factor_schema(id_type: T.DataType) -> T.StructType:
    return T.StructType().add("id", id_type).add("features", T.ArrayType(T.FloatType()))


def _with_profiles(batches: Batches) -> Iterator[tuple[pa.RecordBatch, pa.Array, np.ndarray]]:
    """Each batch's pairs, the profiles that they need, and each pair's position in those, or -1."""
    carried: list[pa.RecordBatch] = []
    for batch in batches:
        known = [*carried, batch.filter(batch["profile"].is_valid())]
        keys, profiles = (pa.concat_arrays([k[c] for k in known]) for c in ("user_key", "profile"))
        # The last user's pairs may go on in the next batch.
        carried = [part.slice(len(part) - 1) for part in known if len(part)][-1:]
        if len(asked := batch.filter(batch["profile"].is_null())):
            yield asked, profiles, pc.index_in(asked["user_key"], keys).fill_null(-1).to_numpy()
