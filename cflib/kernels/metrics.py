"""Ranking metrics for one batch of users, and agreement between two clusterings."""

import numpy as np
from scipy import sparse

from cflib.kernels.arrays import changes
from cflib.kernels.block import Block
from cflib.kernels.ranking import Lists, contains

METRICS = ("ndcg", "recall", "precision", "hit_rate")


def scorable_users(
    train: Block, test: Block, known: np.ndarray, include_seen: bool = False
) -> tuple[Block, Block]:
    """The users who can be tested, and their targets: one entry per liked item known in training.

    A target that the user picked in training too is dropped, unless lists may hold seen items.
    """
    test = test.liked()
    wanted = known[test.items] & changes(test.rows, test.items)
    if not include_seen:
        wanted &= ~contains(train, test.rows, test.items)
    test = test.where(wanted)
    testable = np.flatnonzero((train.lengths > 0) & (test.lengths > 0))
    return train.take(testable), test.take(testable)


def per_user_metrics(lists: Lists, targets: Block, top: int) -> np.ndarray:
    """(users, 4): the METRICS of each user's list. Every user has at least one target."""
    hit = contains(targets, lists.rows, lists.items)
    discounts = 1 / np.log2(np.arange(2, top + 2))
    rows = lists.rows[hit]
    hits = np.bincount(rows, minlength=len(targets))
    gain = np.bincount(rows, discounts[lists.ranks[hit] - 1], len(targets))
    ideal = np.cumsum(discounts)[np.minimum(targets.lengths, top) - 1]
    return np.column_stack([gain / ideal, hits / targets.lengths, hits / top, hits > 0])


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """1 for the same partition, about 0 for unrelated ones (Hubert and Arabie, 1985)."""
    table = sparse.coo_array((np.ones(len(first)), (first, second))).tocsr()

    def pairs(sizes: np.ndarray) -> float:
        return float((sizes * (sizes - 1)).sum())

    both, left, right = pairs(table.data), pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    chance = left * right / max(len(first) * (len(first) - 1), 1)
    most = (left + right) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)
