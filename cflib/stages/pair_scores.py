"""Scoring given pairs on executors, with a model that makes lists."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from cflib.kernels.arrays import starts_of
from cflib.kernels.block import Block
from cflib.kernels.pair_scores import score_pairs
from cflib.kernels.ranking import Scorer
from cflib.lake.working.parcels import Batches, Parcels
from cflib.lake.working.shipping import map_batches
from cflib.stages.counts import Catalogue


def pair_scores(
    blocks: Parcels[Block], scorer: Scorer, catalogue: Catalogue, pairs: DataFrame
) -> DataFrame:
    """In: user, item, in the types of the histories and the catalogue; distinct pairs.

    Out: user, item, prediction, known_user, known_item; one row a pair. An unknown user is scored
    as a newcomer, and an unknown item gets null.
    """
    schema = T.StructType([pairs.schema["user"], pairs.schema["item"]]).add("prediction", "float")
    schema.add("known_user", "boolean").add("known_item", "boolean")

    def score(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            asked = batch["asked"].flatten().field("item")
            rows = pc.list_parent_indices(batch["asked"]).to_numpy()
            items = catalogue.positions(asked)
            known = items >= 0
            scores = np.zeros(len(items), np.float32)
            block = _block(batch, len(catalogue))
            scores[known] = score_pairs(scorer, block, rows[known], items[known])
            found = [pa.array(scores, mask=~known), batch["key"].is_valid().take(rows), known]
            yield pa.RecordBatch.from_arrays(
                [batch["user"].take(rows), asked, *found], schema.names
            )

    # One row a user, so that a long history is not copied for each of its pairs. The struct keeps
    # a null id, which `collect_list` would drop.
    asked = pairs.groupBy("user").agg(F.collect_list(F.struct("item")).alias("asked"))
    histories = _histories(blocks, pairs.schema["user"].dataType)
    return map_batches(asked.join(histories, "user", "left"), score, schema)


def _histories(blocks: Parcels[Block], user_type: T.DataType) -> DataFrame:
    """Out: user, key, items, counts; one row a user."""
    schema = T.StructType().add("user", user_type).add("key", "long")
    schema.add("items", T.ArrayType(T.IntegerType())).add("counts", T.ArrayType(T.FloatType()))

    def rows(block: Block) -> Iterator[pa.RecordBatch]:
        starts = block.starts.astype(np.int32)
        lists = [pa.ListArray.from_arrays(starts, each) for each in (block.items, block.counts)]
        columns = [block.users, block.keys.view(np.int64), *lists]
        yield pa.RecordBatch.from_arrays(columns, schema.names)

    return blocks.to_rows(rows, schema)


def _block(histories: pa.RecordBatch, n_items: int) -> Block:
    """The rows of `_histories` as a block again; a null row is an empty history."""
    keys = histories["key"].fill_null(0).to_numpy().view(np.uint64)
    starts = starts_of(pc.list_value_length(histories["items"]).fill_null(0).to_numpy())
    items, counts = (histories[name].flatten().to_numpy() for name in ("items", "counts"))
    return Block(None, keys, starts, items, counts, n_items)
