"""The algorithm's four thresholds: scaled to the sampling noise, or as published."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cflib.models.paper.theory import PublishedConstants, count_thresholds
from cflib.options.models import ModelOptions

# Ratios may differ by this many standard errors. More lets false edges through, and one of those
# merges two clusters; a lost true edge costs nothing while another path joins its ends.
STANDARD_ERRORS = 2
# Items with less of the picks than this miss whole clusters, so the rest must not join theirs.
LEAST_HEAVY_SHARE = 0.1


@dataclass(frozen=True)
class Thresholds:
    heavy_count: int
    edge_count: int
    witness_count: int
    tau: float

    @classmethod
    def published(
        cls, given: ModelOptions, constants: PublishedConstants, users: int, items: int
    ) -> Self:
        heavy_count, edge_count, witness_count = count_thresholds(constants.beta, users, items)
        return cls(
            given.heavy_count or heavy_count,
            given.edge_count or edge_count,
            given.witness_count or witness_count,
            constants.tau if given.tau is None else given.tau,
        )

    @classmethod
    def scaled(
        cls, given: ModelOptions, users: int, first_two: np.ndarray, strongest: np.ndarray
    ) -> Self:
        """Thresholds that tighten as the counts grow, as Theorem 1.1's do, at the noise's scale.

        first_two: (items,) how often each item is among a user's first two picks.
        strongest: (items,) its largest pair count with another item.
        """
        witness_count = given.witness_count or _witness_count(users, first_two, strongest)
        # Then both clusters of a false edge have a witness to refute it.
        edge_count = given.edge_count or 2 * witness_count
        # Of the logarithm of a cross ratio, whose four counts are all at least witness_count.
        standard_error = math.sqrt(4 / witness_count)
        return cls(
            given.heavy_count or _heavy_count(first_two, int((strongest >= edge_count).sum())),
            edge_count,
            witness_count,
            math.expm1(STANDARD_ERRORS * standard_error) if given.tau is None else given.tau,
        )


def _witness_count(users: int, first_two: np.ndarray, strongest: np.ndarray) -> int:
    """It grows more slowly than the counts, so every item joins the test in the end."""
    order = np.argsort(strongest)
    reached = np.cumsum(first_two[order])
    typical = int(strongest[order[np.searchsorted(reached, reached[-1] / 2)]])
    # Large counts afford a sharper test, as long as the typical item can still have an edge.
    affordable = min(math.isqrt(4 * typical), typical // 2)
    return max(1, math.ceil(users ** (1 / 4)), affordable)


def _heavy_count(first_two: np.ndarray, linkable: int) -> int:
    """The count that makes as many items heavy as can have an edge.

    A heavy item with no edge is a cluster of weight 1, which outbids the top of its true cluster.
    """
    heaviest = np.sort(first_two)[::-1][:linkable]
    if heaviest.sum() <= LEAST_HEAVY_SHARE * first_two.sum():
        return 1
    return int(heaviest[-1])
