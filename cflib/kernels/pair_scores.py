"""Scores of given (user, item) pairs from any scorer: those that the user's list would show."""

from collections.abc import Iterator

import numpy as np

from cflib.kernels.arrays import slices_within
from cflib.kernels.block import Block
from cflib.kernels.ranking import BATCH_CELLS, Scorer

# Setting a scorer up takes about as long as this many scores for each item of the catalogue.
SET_UP_CELLS = 8


def score_pairs(scorer: Scorer, block: Block, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    """(pairs,) float32. rows: rising positions in the block.  items: positions in the catalogue.

    A scorer may skip what cannot make a list. So a few users at a time are offered just the items
    asked about, and a list long enough for them all.
    """
    scores = np.empty(len(rows), np.float32)
    budget = max(BATCH_CELLS, SET_UP_CELLS * block.n_items)
    for tile in _tiles(rows, items, 0, len(rows), budget):
        users, user_of = np.unique(rows[tile], return_inverse=True)
        offered, item_of = np.unique(items[tile], return_inverse=True)
        scores[tile] = _table(scorer, block.take(users), offered)[user_of, item_of]
    return scores


def _tiles(
    rows: np.ndarray, items: np.ndarray, first: int, last: int, budget: int
) -> Iterator[slice]:
    """Halve the pairs until each part's users times its items fit the budget."""
    part = slice(first, last)
    if len(np.unique(rows[part])) * len(np.unique(items[part])) > budget:
        middle = (first + last) // 2
        yield from _tiles(rows, items, first, middle, budget)
        yield from _tiles(rows, items, middle, last, budget)
    elif first < last:
        yield part


def _table(scorer: Scorer, block: Block, offered: np.ndarray) -> np.ndarray:
    """The (users, offered) scores."""
    eligible = np.zeros(block.n_items, bool)
    eligible[offered] = True
    score = scorer.scoring(eligible, len(offered))
    table = np.empty((len(block), len(offered)), np.float32)
    for part in slices_within(scorer.width(block.lengths, len(offered)), BATCH_CELLS):
        scores = score(block.take(np.arange(part.start, part.stop)))[:, offered]
        table[part] = scores if isinstance(scores, np.ndarray) else scores.toarray()
    return table
