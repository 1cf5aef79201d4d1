"""Places on a map: close where things are alike, yet with room for a label at each."""

import math

import numpy as np


def grid(k: int, columns: int) -> np.ndarray:
    """(k, 2) cell centres, in cells from the top left. Every other column is half a cell lower."""
    rows, across = np.divmod(np.arange(k), columns)
    return np.column_stack([across + 0.5, rows + 0.5 * (across % 2)])


def arranged(cells: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """A cell for each of k things, by swaps that lower the sum of pull × squared distance.

    cells: (k, 2).  pull: (k, k), symmetric.
    """
    pull = pull - np.diag(pull.diagonal())
    cells = cells.copy()
    for _ in range(math.comb(len(cells), 2)):
        distances = ((cells[:, None] - cells) ** 2).sum(axis=2)
        costs = pull @ distances  # of each thing, were it in each thing's cell
        moved = costs - costs.diagonal()[:, None]
        change = moved + moved.T + 2 * pull * distances
        a, b = np.unravel_index(change.argmin(), change.shape)
        if change[a, b] > -1e-9:
            break
        cells[[a, b]] = cells[[b, a]]
    return cells
