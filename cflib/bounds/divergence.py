"""The Bernoulli relative entropy and its inverse, which turn a count into a bound on a mean."""

import math
from collections.abc import Callable

from cflib.bounds.checks import check_loss, check_not_negative


def kl(a: float, b: float) -> float:
    """kl(a ‖ b) between coins of bias a and b, with 0·ln 0 = 0."""
    check_loss("a", a)
    check_loss("b", b)
    if a == b:
        return 0.0
    if b in (0, 1):
        return math.inf
    heads = a * math.log(a / b) if a > 0 else 0.0
    tails = (1 - a) * (math.log1p(-a) - math.log1p(-b)) if a < 1 else 0.0
    return heads + tails


def kl_inverse(loss: float, budget: float) -> float:
    """The largest b in [loss, 1] with kl(loss ‖ b) ≤ budget."""
    check_loss("loss", loss)
    check_not_negative("budget", budget)
    return largest_plausible(lambda b: kl(loss, b) <= budget, loss)


def largest_plausible(is_plausible: Callable[[float], bool], start: float) -> float:
    """Where a test that holds at `start` stops holding on the way to 1, rounded up to stay safe."""
    low, high = start, 1.0
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if is_plausible(middle) else (low, middle)
    return high
