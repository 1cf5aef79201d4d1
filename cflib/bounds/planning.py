"""The uniform bounds read backwards: how much data a rank needs, and what rank the data allows."""

import math
from bisect import bisect_right
from typing import Any

from cflib.bounds.checks import check_delta, observed_entries
from cflib.bounds.counts import log_error_patterns, log_pattern_bounds, log_patterns_trivial
from cflib.bounds.uniform import uniform_gap
from cflib.errors import InputError

LOSSES = ("sign", "real")


def ratings_needed(
    users: int, items: int, rank: int, gap: float, delta: float, loss: str = "sign"
) -> int:
    """The fewest observed entries that bring the uniform gap down to `gap`.

    `loss` is "sign", or "real" for any loss in [0, 1] that grows with the error. An answer above
    users × items means that not even the full matrix would do.
    """
    _check_gap(gap)
    check_delta(delta)
    return math.ceil((_log_count(users, items, rank, loss) - math.log(delta)) / (2 * gap**2))


def largest_rank(
    users: int, items: int, observed: int, gap: float, delta: float, loss: str = "sign"
) -> int:
    """The largest rank whose uniform gap is at most `gap`, or 0 when even rank 1 exceeds it."""
    _check_gap(gap)
    observed_entries(observed, users, items)

    def gap_at(rank: int) -> float:
        return uniform_gap(_log_count(users, items, rank, loss), observed, delta)

    return bisect_right(range(1, min(users, items) + 1), gap, key=gap_at)


def planning_answers(
    users: int, items: int, rank: int | None, observed: int | None, gap: float, delta: float
) -> dict[str, Any]:
    """The question, and under each loss whichever answers `rank` and `observed` allow."""
    answers: dict[str, Any] = {"users": users, "items": items, "delta": delta, "target_gap": gap}
    if rank is not None:
        needed = {loss: ratings_needed(users, items, rank, gap, delta, loss) for loss in LOSSES}
        answers |= {"rank": rank, "ratings_needed": needed}
    if observed is not None:
        ranks = {loss: largest_rank(users, items, observed, gap, delta, loss) for loss in LOSSES}
        answers |= {"observed": observed, "largest_rank": ranks}
    return answers


def _log_count(users: int, items: int, rank: int, loss: str) -> float:
    if loss == "sign":
        return min(log_pattern_bounds(users, items, rank).values())
    if loss == "real":
        return min(log_error_patterns(users, items, rank), log_patterns_trivial(users, items))
    raise InputError(f"loss is {loss!r}. Give 'sign' for likes and dislikes or 'real' for ratings.")


def _check_gap(gap: float) -> None:
    if not 1e-100 < gap <= 1:
        raise InputError(
            f"gap is {gap!r}, but it is a difference of two losses in [0, 1]. "
            "Give a number above 0 and at most 1, such as 0.1."
        )
