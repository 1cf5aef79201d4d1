"""Lists on executors: each task ranks its own users and emits only their top rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T
from scipy import sparse

from cflib.data.arrays import slices_within, starts_of
from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.engine.distributed import Distributed
from cflib.engine.rows import Rows
from cflib.engine.tasks import width
from cflib.options.common import ListOptions
from cflib.ranking.listing import rank_users
from cflib.ranking.rules import NO_RULES, Rules
from cflib.ranking.scorer import BATCH_CELLS, Scorer
from cflib.ranking.top_n import Lists, best_per_row, best_reasons

# Enough to repay sending the model to a task.
LEAST_ITEMS_PER_TASK = 10_000
COMPANION_ITEMS_PER_TASK = 500_000


@dataclass(frozen=True)
class ListMaker:
    scorer: Scorer
    catalogue: Catalogue
    eligible: np.ndarray
    options: ListOptions
    rules: Rules = NO_RULES

    def rows(self, blocks: Distributed[Block], user_type: T.DataType) -> Rows:
        """Out: user, item, rank (from 1), score; with `explain`, because: [(item, contribution)].

        To count: personal, whether the user has a usable history.
        """
        return self._flat(blocks, T.StructField("user", user_type), "item")

    def nested(self, blocks: Distributed[Block], user_type: T.DataType) -> DataFrame:
        """Out: user, recommendations: [(item, rating)], best first; one row a user."""
        schema = T.StructType().add("user", user_type)
        schema.add("recommendations", scored_items("item", self.catalogue.id_type, "rating"))
        ends = np.array(self.scorer.score_range, np.float32)

        def columns(batch: Block, lists: Lists) -> Iterator[pa.Array]:
            shown = Lists(lists.lengths, lists.items, lists.scores.clip(*ends))
            yield from (batch.users, self._nested(shown, "rating"))

        return Rows.of(blocks, partial(self._ranked, columns, schema.names), schema).frame()

    def of_single_items(self, spark: SparkSession) -> Rows:
        """The list of someone who has picked that one item. Out: item, similar, rank, score."""
        ids, n_items = self.catalogue.ids, len(self.catalogue)
        # Each task sorts all the items, so tasks must not grow with them.
        tasks = min(width(spark), max(n_items // LEAST_ITEMS_PER_TASK, 1))

        def block(task: int) -> Block:
            items = np.arange(task, n_items, tasks)
            keys, rows = items.astype(np.uint64), np.arange(len(items))
            return Block.from_events(ids.take(items), keys, rows, items, n_items)

        owner = T.StructField("item", self.catalogue.id_type)
        return self._flat(Distributed.numbered(spark, tasks).map(block), owner, "similar")

    def _flat(self, blocks: Distributed[Block], owner: T.StructField, listed: str) -> Rows:
        schema = T.StructType([owner]).add(listed, self.catalogue.id_type)
        schema.add("rank", "integer").add("score", "float")
        if self.options.explain:
            schema.add("because", scored_items("item", self.catalogue.id_type, "contribution"))

        def columns(batch: Block, lists: Lists) -> Iterator[pa.Array]:
            yield from (batch.users.take(lists.rows), self.catalogue.ids.take(lists.items))
            yield from (pa.array(lists.ranks.astype(np.int32)), pa.array(lists.scores))
            if self.options.explain:
                yield pa.concat_arrays(list(self._because(batch, lists)))
            yield pa.array(np.repeat(batch.liked().lengths > 0, lists.lengths))

        ranked = partial(self._ranked, columns, [*schema.names, "personal"], with_empty=False)
        return Rows.of(blocks, ranked, schema)

    def _ranked(
        self,
        columns: Callable[[Block, Lists], Iterator[pa.Array]],
        names: list[str],
        block: Block,
        with_empty: bool = True,
    ) -> Iterator[pa.RecordBatch]:
        top, repeats = self.options.top, self.options.repeats
        ranked = rank_users(self.scorer, block, self.eligible, top, repeats, self.rules)
        for _, batch, lists in ranked:
            if len(lists.items) or with_empty:
                yield pa.RecordBatch.from_arrays(list(columns(batch, lists)), names)

    def _because(self, batch: Block, lists: Lists) -> Iterator[pa.Array]:
        rows = lists.rows
        for part in slices_within(batch.lengths[rows] + 1, BATCH_CELLS):
            reasons = best_reasons(self.scorer, batch, rows[part], lists.items[part])
            yield self._nested(reasons, "contribution")

    def _nested(self, lists: Lists, score: str) -> pa.Array:
        fields = self.catalogue.ids.take(lists.items), lists.scores
        entries = pa.StructArray.from_arrays(fields, ["item", score])
        return pa.ListArray.from_arrays(starts_of(lists.lengths).astype(np.int32), entries)


def companion_rows(
    spark: SparkSession,
    scores: sparse.csr_array,
    catalogue: Catalogue,
    eligible: np.ndarray,
    top: int,
) -> Rows:
    """Out: item, together, rank, score; the best of each row of an items x items matrix."""
    ids, tasks = catalogue.ids, math.ceil(scores.shape[0] / COMPANION_ITEMS_PER_TASK)
    schema = T.StructType().add("item", catalogue.id_type).add("together", catalogue.id_type)
    schema.add("rank", "integer").add("score", "float")

    def rows(task: int) -> list[pa.RecordBatch]:
        best = best_per_row(scores[task::tasks], top, eligible)
        named = ids.take(task + tasks * best.rows), ids.take(best.items)
        return [pa.record_batch([*named, best.ranks.astype(np.int32), best.scores], schema.names)]

    return Rows.of(Distributed.numbered(spark, tasks), rows, schema)


def scored_items(item: str, id_type: T.DataType, score: str) -> T.ArrayType:
    return T.ArrayType(T.StructType().add(item, id_type).add(score, "float"))
