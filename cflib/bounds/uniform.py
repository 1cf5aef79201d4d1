"""Bounds that hold for all low-rank matrices at once, so they need no held-out entries.

A gap is how far the mean loss over the whole matrix can exceed the mean over the observed entries.
"""

import math

from cflib.bounds.checks import (
    check_delta,
    check_not_negative,
    check_positive,
    matrix_shape,
    whole,
)
from cflib.bounds.counts import log_pattern_bounds
from cflib.bounds.divergence import kl_inverse


def uniform_gap(log_count: float, observed: int, delta: float) -> float:
    """Hoeffding's gap for a family with at most exp(log_count) behaviours."""
    return math.sqrt(_budget(log_count, observed, delta) / 2)


def uniform_kl_bound(loss: float, log_count: float, observed: int, delta: float) -> float:
    """Bound on the true loss itself; never above loss + `uniform_gap`."""
    return kl_inverse(loss, _budget(log_count, observed, delta))


def sign_gap(users: int, items: int, rank: int, observed: int, delta: float) -> float:
    """The gap in sign loss, by the smallest count that applies."""
    return uniform_gap(min(log_pattern_bounds(users, items, rank).values()), observed, delta)


def theorem9_gap(
    users: int,
    items: int,
    rank: int,
    observed: int,
    delta: float,
    lipschitz: float = 1.0,
    entry_bound: float = 1.0,
) -> float:
    """Theorem 9 as printed, for a Lipschitz loss in [0, 1] and entries within ±entry_bound.

    The proof needs the printed logarithm to be at least 1, so a smaller one is raised to 1, which
    is the theorem for a larger entry bound.
    """
    n, m, k = matrix_shape(users, items, rank)
    reach = _reach(lipschitz, entry_bound)
    logarithm = math.log(14 * reach * math.sqrt(k * whole("observed", observed) / (n + m)))
    return math.sqrt(_budget(k * (n + m) * max(logarithm, 1.0), observed, delta))


def covering_gap(
    users: int,
    items: int,
    rank: int,
    observed: int,
    delta: float,
    lipschitz: float = 1.0,
    entry_bound: float = 1.0,
) -> float:
    """Theorem 9's argument with the best grid: the gap over the net, plus the cost of rounding."""
    n, m, k = matrix_shape(users, items, rank)
    rounding = 4 * k * _reach(lipschitz, entry_bound)

    def gap_at(grid_points: int) -> float:
        over_net = uniform_gap(k * (n + m) * math.log(grid_points), observed, delta)
        return over_net + rounding / grid_points

    # From 2 points on the gap falls and then rises for good; 1 point can be a separate minimum.
    low, high = 2, 4
    while gap_at(high) < gap_at(high // 2):
        high *= 2
    while high - low > 2:
        third = (high - low) // 3
        if gap_at(low + third) < gap_at(high - third):
            high -= third
        else:
            low += third
    return min(gap_at(points) for points in (1, *range(low, high + 1)))


def entry_bound_after_fitting(largest_entry: float, delta: float) -> tuple[float, float]:
    """An entry bound and the delta to use with it, when the bound was read off the fitted model.

    It is rounded up to 2^j with j ≥ 1, and pays delta/(j(j + 1)); those shares add up to delta.
    """
    check_not_negative("largest_entry", largest_entry)
    check_delta(delta)
    j = math.ceil(math.log2(max(largest_entry, 2.0)))
    return 2.0**j, delta / (j * (j + 1))


def _budget(log_count: float, observed: int, delta: float) -> float:
    check_not_negative("log_count", log_count)
    check_delta(delta)
    return (log_count - math.log(delta)) / whole("observed", observed)


def _reach(lipschitz: float, entry_bound: float) -> float:
    check_positive("lipschitz", lipschitz)
    check_positive("entry_bound", entry_bound)
    return lipschitz * entry_bound
