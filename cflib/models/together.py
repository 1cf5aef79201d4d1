"""What is bought together, from baskets. It serves any model, and is saved beside it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame
from scipy import sparse

from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.data.statistics import Statistics
from cflib.data.sums import add_up
from cflib.engine.distributed import MAX_FAN_OUT
from cflib.engine.workspace import Workspace
from cflib.errors import InputError
from cflib.models.association import Association
from cflib.models.auto.items import ItemTerms, item_sums
from cflib.models.auto.links import pruned_product, strongest, two_steps
from cflib.progress import stage
from cflib.stages.grouping import in_runs
from cflib.stages.histories import Histories

# A larger basket is thinned to this many items, and an item's baskets to this many.
LARGEST_BASKET = 200
MOST_BASKETS = 20_000
# A task holds the baskets of its own items: about this many entries.
TASK_ENTRIES = 25_000_000
# An item keeps this many companions, and all items together at most so many.
MOST_PER_ITEM = 100
MOST_WEIGHTS = 8_000_000
# Half of an item's score goes on to the companions of these companions, which evens out the luck
# of a few baskets.
PASSED_ON = 50
Piece = tuple[sparse.csr_array, sparse.csr_array]


def fit_together(
    events: DataFrame, catalogue: Catalogue, rows: int, workspace: Workspace, seed: int
) -> tuple[sparse.csr_array, int]:
    """Items x items scores, and the number of baskets. In: clean events with `basket`."""
    # A basket is one user's, since order numbers may start again for each.
    key = "concat(length(basket), ':', basket, string(user)) AS user"
    others = [name for name in events.columns if name not in ("user", "basket")]
    events = events.where("basket IS NOT NULL").selectExpr(key, *others)
    baskets = None
    if not events.where("problem = 0").isEmpty():
        baskets = Histories.build(events, catalogue, rows, workspace, seed, "Group baskets")
        statistics = baskets.statistics
        sums = baskets.total(lambda block: _sums(block, statistics))
    if baskets is None or not sums["parts"].any():
        raise InputError(
            "No basket holds two items, so nothing was bought together. Check that --basket-col "
            "names the order or session that a row belongs to."
        )
    with stage("Count pairs in baskets"):
        scores = _smoothed(_direct(baskets, sums))
    workspace.release(baskets.blocks.frame)
    return scores, int(sums["baskets"].sum())


def _contents(block: Block) -> tuple[Block, np.ndarray]:
    """The baskets of two or more items, and what a pair weighs in each: less in a large one."""
    baskets = block.repeatable().bounded(LARGEST_BASKET)
    baskets = baskets.take(np.flatnonzero(baskets.lengths > 1))
    return baskets, ((baskets.lengths - 1) ** -0.5).astype(np.float32)


def _sums(block: Block, statistics: Statistics) -> dict[str, np.ndarray]:
    baskets, weights = _contents(block)
    of_entries = {"in_baskets": np.ones(len(baskets)), "entries": baskets.lengths}
    of_entries["parts"] = weights * (baskets.lengths - 1)
    sums = {
        name: np.bincount(baskets.items, values[baskets.rows], block.n_items)
        for name, values in of_entries.items()
    }
    return (
        sums
        | {"baskets": np.array([len(baskets)])}
        | item_sums(block.seen(), replace(statistics, kinds=0))
    )


def _direct(baskets: Histories, sums: dict[str, np.ndarray]) -> sparse.csr_array:
    n_items = len(baskets.counts)
    selling = ItemTerms.of(sums, follow_time=True).selling
    association = Association.of(sums["parts"], selling, self_pairs=False)
    chances = np.minimum(MOST_BASKETS / np.maximum(sums["in_baskets"], 1), 1).astype(np.float32)
    most, tasks = (
        int(np.clip(MOST_WEIGHTS // n_items, 10, MOST_PER_ITEM)),
        min(baskets.blocks.tasks, MAX_FAN_OUT),
    )
    if sums["in_baskets"].sum() > TASK_ENTRIES:
        tasks = max(math.ceil(sums["entries"] @ chances / TASK_ENTRIES), tasks)

    def split(block: Block) -> Iterator[tuple[int, Piece]]:
        contents, weights = _contents(block)
        asking = contents.where(contents.draws(13) < chances[contents.items])
        for task in range(tasks):
            own = asking.where(asking.items % tasks == task)
            asked = own.scored(weights[own.rows] / chances[own.items])
            held = np.flatnonzero(own.lengths)
            yield task, (asked[held], contents.scored(np.ones(len(contents.items), bool))[held])

    def scores(_: int, pieces: list[Piece]) -> sparse.csr_array:
        asked, held = (sparse.vstack(part, format="csr") for part in zip(*pieces, strict=True))
        return pruned_product(asked.T.tocsr(), held.astype(np.float32), most, association)

    parts = in_runs(baskets.blocks).exchange(split, scores, tasks).collect()  # within MOST_WEIGHTS
    return add_up(parts).sorted_indices()  # else their order would follow the tasks


def _smoothed(scores: sparse.csr_array) -> sparse.csr_array:
    def rows_times(factors: np.ndarray, matrix: sparse.csr_array) -> sparse.csr_array:
        return (sparse.diags_array(factors.astype(np.float32)) @ matrix).tocsr()

    most, steps = max(int(np.diff(scores.indptr).max()), 1), strongest(scores, PASSED_ON)
    steps = rows_times(1 / (steps.sum(axis=1) + 1e-30), steps)
    both = scores + rows_times(scores.sum(axis=1), two_steps(steps, most))
    return strongest(both / np.float32(2), MOST_PER_ITEM)
