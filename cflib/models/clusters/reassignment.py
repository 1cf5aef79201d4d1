"""Placing every item, light ones too, by its co-occurrences with each cluster."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from cflib.data.arrays import one_hot
from cflib.data.block import Block
from cflib.data.sums import add_up
from cflib.engine.distributed import MAX_FAN_OUT
from cflib.models.clusters.likelihood import place
from cflib.stages.grouping import in_runs
from cflib.stages.histories import Histories

# Pairs grow as the square of a history, so a long one is thinned.
MAX_PAIRED_HISTORY = 200
# A user's picks count for at most this many times their distinct items, and this many in all.
MAX_REPEATS = 3
MAX_SELECTIONS = 100
# A pick meets as many others as give so many meetings in all, but at least so many. That bounds
# the table of a block, however many clusters its histories touch.
MEETINGS = 60_000_000
LEAST_PARTNERS = 16
# An item is placed by as many of its users as give this many nats, and at least by so many.
ENOUGH_NATS = 60
ENOUGH_USERS = 100
# The items x clusters table is cut by item so that a task sums about this many cells at most.
TASK_CELLS = 20_000_000
# Picks are rounded up to this part of one, so that their sums are exact in any order.
STEP = 0.25


def paired(block: Block) -> Block:
    """One entry a user and liked item, in histories of bounded length."""
    return block.bare().liked().by_item().bounded(MAX_PAIRED_HISTORY)


def tempered(picks: Block) -> np.ndarray:
    """The counts, scaled so that no user dominates the pair counts.

    Scaling a whole history keeps pair counts proportional to q_ui · q_uj; capping single counts
    would not.
    """
    totals = np.maximum(picks.user_sums(picks.counts), np.float32(1e-30))
    most = np.minimum(MAX_REPEATS * picks.lengths, MAX_SELECTIONS)
    scales = (np.clip(totals, picks.lengths, most) / totals).astype(np.float32)
    return picks.counts * np.repeat(scales, picks.lengths)


def cooccurrences(
    picks: Block, labels: np.ndarray, chances: np.ndarray, partners: float
) -> sparse.csr_array:
    """Items x clusters: Xᵀ(XZ), less each item's pairing with itself.

    `chances` are those of each selection of an item to count in the item's own row, where it meets
    about so many `partners` at most.
    """
    counts = np.ceil(tempered(picks).astype(np.float64) / STEP - 1e-3).clip(min=1) * STEP
    asks = picks.draws(14) < chances[picks.items] * picks.counts
    answers = picks.draws(15) * np.repeat(picks.lengths, picks.lengths) < partners
    members = one_hot(labels, labels.max() + 1)
    asking, met = (picks.where(some).scored(counts[some]) for some in (asks, answers))
    squares = np.bincount(picks.items, counts**2 * (asks & answers), len(labels))
    return asking.T.tocsr() @ (met @ members) - (members * squares[:, None]).tocsr()


def reassign_all(
    histories: Histories, labels: np.ndarray, inverse_concentration: float
) -> tuple[np.ndarray, np.ndarray]:
    """New labels (-1 for an item that meets no labelled one) and the confidence in each."""
    labelled, sway, counts = labels >= 0, inverse_concentration, histories.counts
    item_shares = counts / counts[labelled].sum()
    shares = np.bincount(labels[labelled], item_shares[labelled])
    # A partner is of the item's own cluster with a chance of sway / (1 + sway).
    nats = sway / (1 + sway) * math.log1p(sway * len(shares))
    chances = max(ENOUGH_NATS / nats, ENOUGH_USERS) / np.maximum(counts, 1e-9)
    asking = counts * np.minimum(chances, 1)
    partners = min(max(MEETINGS / asking.sum(), LEAST_PARTNERS), MAX_PAIRED_HISTORY)
    cells = min(partners, len(shares)) * asking.sum()
    tasks = min(max(math.ceil(cells / TASK_CELLS), histories.blocks.tasks // 4), MAX_FAN_OUT)
    edges = np.searchsorted(np.cumsum(asking), np.arange(tasks) * asking.sum() / tasks)
    parts = [slice(*ends) for ends in pairwise([*np.unique(edges), len(labels)])]

    def split(block: Block) -> Iterator[tuple[int, sparse.csr_array]]:
        table = cooccurrences(block, labels, chances, partners)
        yield from ((task, table[part]) for task, part in enumerate(parts))

    def decide(task: int, tables: list[sparse.csr_array]) -> tuple[np.ndarray, np.ndarray]:
        placed, columns = (
            labels[parts[task]].astype(np.int32),
            np.arange(len(shares), dtype=np.int32),
        )
        table = add_up(tables).sorted_indices()  # else their order would follow the tasks
        sure, _ = place(table, columns, placed, item_shares[parts[task]], shares, sway)
        return placed, sure

    runs = in_runs(histories.blocks.map(paired))
    placed, sure = zip(*runs.exchange(split, decide, len(parts)).collect(), strict=True)
    return np.concatenate(placed), np.concatenate(sure)  # two numbers an item
