"""Pair multiplicities among each user's first selections."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame

from cflib.kernels.block import Block
from cflib.kernels.selections import first_selections, pairs_within
from cflib.lake.working.parcels import Parcels


def pair_counts(blocks: Parcels[Block], first: int) -> DataFrame:
    """C = A + Aᵀ, for the counts A of ordered pairs among each user's `first` selections.

    Out: a, b (item positions), n; both orders of each pair, and the diagonal doubled.
    """

    def pairs(block: Block) -> Iterator[pa.RecordBatch]:
        entries, lengths = first_selections(block, first)
        smaller, larger = pairs_within(block.items[entries], lengths)
        yield pa.record_batch({"a": smaller, "b": larger})

    counted = blocks.to_rows(pairs, "a int, b int").groupBy("a", "b").count()
    on_diagonal = "array(struct(a, b, 2 * count AS n))"
    mirrored = "array(struct(a, b, count AS n), struct(b AS a, a AS b, count AS n))"
    return counted.selectExpr(f"inline(if(a = b, {on_diagonal}, {mirrored}))")
