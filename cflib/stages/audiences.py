"""Audiences on executors: each block gives its best users for each item, and those are merged."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import types as T
from scipy import sparse

from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.engine.distributed import MAX_FAN_OUT, Distributed
from cflib.engine.rows import Rows
from cflib.ranking.audience import Activity, Audiences
from cflib.ranking.top_n import best_per_row
from cflib.stages.grouping import blocks_to_a_task

# Activity is learnt on about this many entries, in histories cut to this length.
SAMPLE_ENTRIES = 1_000_000
LONGEST_SAMPLED = 5000
# A task merges about this many rows.
TASK_ROWS = 4_000_000
Piece = tuple[np.ndarray, pa.Array, np.ndarray]  # items, users, scores


def audience_rows(
    blocks: Distributed[Block],
    audiences: Audiences,
    catalogue: Catalogue,
    user_type: T.DataType,
) -> Rows:
    """Out: item, user, rank (from 1), score. Only `top` rows an item leave each block."""
    top, repeats, n_blocks = audiences.top, audiences.repeats, blocks.keys
    sampled = SAMPLE_ENTRIES // n_blocks

    def first_users(block: Block) -> Block:
        users = np.flatnonzero(block.starts[:-1] <= sampled)
        return block.take(users).bounded(LONGEST_SAMPLED)

    if not audiences.scorer.reads_ratings:
        sample = blocks.map(first_users)
        activity = sample.gather(lambda parts: Activity.of(Block.joined(parts), repeats))
        audiences = replace(audiences, activity=activity)
    asked = int(audiences.eligible.sum())
    # Who is scored in full is decided block by block, so the data alone must set their size.
    if (run := blocks_to_a_task(n_blocks)) > 1:
        n_blocks //= run
        spread, join = min(blocks.tasks, n_blocks), partial(Block.joined, with_ids=True)
        blocks = blocks.grouped(lambda key: key // run, join, spread, n_blocks // spread)
    most = min(asked, 16 * n_blocks, MAX_FAN_OUT)
    tasks = max(min(math.ceil(asked * top * n_blocks / TASK_ROWS), most), 1)
    ends = np.array(audiences.scorer.score_range, np.float32)
    schema = T.StructType().add("item", catalogue.id_type).add("user", user_type)
    schema.add("rank", "integer").add("score", "float")

    def split(block: Block) -> Iterator[tuple[int, Piece]]:
        best = audiences(block)
        owners = np.cumsum(audiences.eligible)[best.rows] % tasks
        for task in range(tasks):
            own = np.flatnonzero(owners == task)
            yield task, (best.rows[own], block.users.take(best.items[own]), best.scores[own])

    def merged(_: int, pieces: list[Piece]) -> pa.RecordBatch:
        items, users, scores = zip(*pieces, strict=True)
        places = np.concatenate(items), np.arange(sum(map(len, items)))
        shape = len(catalogue), len(places[1]) + 1
        best = best_per_row(sparse.csr_array((np.concatenate(scores), places), shape), top)
        ids = catalogue.ids.take(best.rows), pa.concat_arrays(users).take(best.items)
        columns = [*ids, best.ranks.astype(np.int32), best.scores.clip(*ends)]
        return pa.record_batch(columns, schema.names)

    return Rows(blocks.exchange(split, merged, tasks), schema)
