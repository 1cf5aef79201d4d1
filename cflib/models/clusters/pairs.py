"""Pair multiplicities among a few selections of each user, as a DataFrame aggregation."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cflib.data.arrays import dense_ranks, mix, ranges, run_numbers, starts_of, uniform
from cflib.data.block import Block
from cflib.engine.distributed import Distributed
from cflib.engine.tasks import width

# A task adds up between so many pairs.
TASK_PAIRS = (200_000, 4_000_000)
# Pairs that are equal are counted together before they cross into the JVM, so many at a time.
BATCH_PAIRS = 2_000_000


def first_selections(block: Block, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The entries behind each user's first `limit` selections, in order, and how many a user has.

    Selections with equal or no times are shuffled by a hash of user, item and repeat number.
    Ordering them by id, or keeping an item's repeats together, would bias the first picks.
    Unknown times come last.
    """
    whole = block.whole_counts()
    repeats = np.minimum(whole, limit).astype(np.int64)
    entries, repeat = run_numbers(repeats), ranges(0, repeats)
    rows = block.rows[entries]
    draws = uniform(mix(mix(block.keys[rows], block.items[entries]), repeat))
    # The gaps between the smallest of c exponential draws have rates c, c - 1, ..., so a count
    # of a million needs no million draws. Whole numbers keep the running sum exact.
    gaps = (-np.log(draws) / (whole[entries] - repeat) * 2.0**26).astype(np.int64)
    elapsed = starts_of(gaps)
    arrival = elapsed[1:] - elapsed[np.arange(len(entries)) - repeat]
    basket = rows
    if block.times is not None:
        basket = dense_ranks((rows << 32) | dense_ranks(block.times)[entries])
    order = np.argsort((basket << 32) | np.minimum(arrival, 2**32 - 1), kind="stable")
    available = np.bincount(rows, minlength=len(block))
    lengths = np.minimum(available, limit)
    return entries[order[ranges(starts_of(available)[:-1], lengths)]], lengths


def pairs_within(items: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every two positions of each run, once, as (smaller item, larger item)."""
    later = np.repeat(lengths, lengths) - 1 - ranges(0, lengths)
    first, second = np.repeat(items, later), items[ranges(np.arange(1, len(items) + 1), later)]
    return np.minimum(first, second), np.maximum(first, second)


def multiplicities(
    blocks: Distributed[Block],
    selections: Callable[[Block], tuple[np.ndarray, np.ndarray]],
    expected: float | None = None,
) -> DataFrame:
    """Out: a, b, n, with a <= b; how often one user's selections hold both.

    `selections` gives a block's items, user after user, and how many each has. Given about how
    many pairs are `expected`, they are spread to match and not as the session's settings say.
    """

    def pairs(task: Iterable[tuple[int, Block]]) -> Iterator[tuple[int, pa.RecordBatch]]:
        waiting = []
        for _, block in task:
            smaller, larger = pairs_within(*selections(block))
            waiting.append(smaller.astype(np.int64) << 32 | larger)
            if sum(map(len, waiting)) >= BATCH_PAIRS:
                yield 0, _tallied(waiting)
                waiting = []
        if waiting:
            yield 0, _tallied(waiting)

    rows = blocks.through(pairs).to_rows(lambda batch: [batch], "pair long, n long")
    if expected is not None:
        fewest, most = (math.ceil(expected / size + 1e-9) for size in TASK_PAIRS[::-1])
        rows = rows.repartition(min(max(width(rows.sparkSession), fewest), most), "pair")
    counted = rows.groupBy("pair").agg(F.sum("n").alias("n"))
    return counted.selectExpr("int(shiftright(pair, 32)) AS a", "int(pair & 2147483647) AS b", "n")


def _tallied(pairs: list[np.ndarray]) -> pa.RecordBatch:
    return pa.record_batch(
        list(np.unique(np.concatenate(pairs), return_counts=True)), ["pair", "n"]
    )


def pair_counts(blocks: Distributed[Block], first: int) -> DataFrame:
    """C = A + Aᵀ, for the counts A of ordered pairs among each user's `first` selections.

    Out: a, b (item positions), n; both orders of each pair, and the diagonal doubled.
    """

    def selections(block: Block) -> tuple[np.ndarray, np.ndarray]:
        entries, lengths = first_selections(block, first)
        return block.items[entries], lengths

    on_diagonal = "array(struct(a, b, 2 * n AS n))"
    mirrored = "array(struct(a, b, n), struct(b AS a, a AS b, n))"
    return multiplicities(blocks, selections).selectExpr(
        f"inline(if(a = b, {on_diagonal}, {mirrored}))"
    )
