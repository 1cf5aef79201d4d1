"""Kleinberg and Sandler's ideal system: a model's clusters, with no sampling noise.

What it loses against OPT is the cost of wrong clusters. What the model loses against it is the
cost of estimating weights and preferences from a few picks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from pyspark.sql import DataFrame
from scipy import sparse

from cflib.data.arrays import changes, one_hot, slices_within
from cflib.data.sums import add_up
from cflib.engine.distributed import Batches, Distributed
from cflib.ranking.scorer import BATCH_CELLS


@dataclass(frozen=True)
class IdealSystem:
    """Row c of each is about the top item of fitted cluster c, by true cluster."""

    believed: sparse.csr_array  # times a user's preferences, the item's w* · p*
    earned: sparse.csr_array  # the item's true weights

    @classmethod
    def of(cls, labels: np.ndarray, weights: sparse.csr_array, demand: np.ndarray) -> Self:
        """labels: (items,) fitted.  weights: the true ones.  demand: all preferences, summed."""
        expected = weights @ demand
        order = np.lexsort((-expected, labels))
        order = order[labels[order] >= 0]
        tops = order[changes(labels[order])]
        pooled = one_hot(labels, labels.max() + 1).T.tocsr()[labels[tops]] @ weights
        top_weights = expected[tops] / np.maximum(pooled @ demand, 1e-300)
        return cls(sparse.csr_array(pooled * top_weights[:, None]), weights[tops])

    def utility(self, preferences: np.ndarray) -> float:
        """The true utility of its recommendations to these (users, true clusters) preferences."""
        total = 0.0
        for part in slices_within(np.full(len(preferences), self.earned.shape[0]), BATCH_CELLS):
            chosen = (self.believed @ preferences[part].T).argmax(axis=0)
            total += (self.earned[chosen] * preferences[part]).sum()
        return total


def ideal_utilities(
    labels: dict[str, np.ndarray], weights: sparse.csr_array, users: DataFrame
) -> dict[str, float]:
    """For each clustering, its ideal system's utility summed over `users`, who have preferences."""
    demand = _summed(users, lambda preferences: preferences.sum(axis=0, dtype=np.float64))
    weights = sparse.csr_array(weights, copy=True)
    weights.resize(weights.shape[0], len(demand))
    systems = [IdealSystem.of(one, weights, demand) for one in labels.values()]
    totals = _summed(users, lambda p: np.array([system.utility(p) for system in systems]))
    return dict(zip(labels, totals.tolist(), strict=True))


def _summed(users: DataFrame, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    def partial_sum(batches: Batches) -> Iterator[tuple[int, np.ndarray]]:
        tables = (b["preferences"].flatten().to_numpy().reshape(len(b), -1) for b in batches)
        if parts := [function(table) for table in tables]:
            yield 0, add_up(parts)

    sums = Distributed(users.select("preferences"), 1, 1, partial_sum)
    return add_up(sums.collect())  # one a partition
