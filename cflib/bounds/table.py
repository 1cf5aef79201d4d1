"""Every count and uniform bound for one problem size, as plain data ready for printing or JSON."""

import math
from typing import Any

from cflib.bounds import counts
from cflib.bounds.checks import check_loss, matrix_shape, observed_entries
from cflib.bounds.planning import planning_answers
from cflib.bounds.uniform import covering_gap, theorem9_gap, uniform_gap, uniform_kl_bound

COIN_LOSS = 0.5

RANDOM_ENTRIES = (
    "The observed entries are a uniformly random set, or independent draws from one distribution; "
    "in the second case the bound is on a new entry drawn like them."
)
BOUNDED_ENTRIES = RANDOM_ENTRIES + " The loss is Lipschitz and every prediction is bounded."
FIXED_RANGE = RANDOM_ENTRIES + " Every rating lies in a range fixed beforehand."


def sign_bounds(
    users: int,
    items: int,
    rank: int,
    observed: int,
    delta: float,
    training_loss: float,
    parameters: int | None = None,
) -> list[dict[str, Any]]:
    """One row per bound on the sign loss. A bound that a coin would meet is vacuous."""
    check_loss("training_loss", training_loss)
    log_counts = counts.log_pattern_bounds(users, items, rank, parameters)
    gaps = {name: uniform_gap(count, observed, delta) for name, count in log_counts.items()}
    tightest = uniform_kl_bound(training_loss, min(log_counts.values()), observed, delta)
    gaps["smallest_count_kl"] = tightest - training_loss
    return [_row(name, gap, training_loss, COIN_LOSS, RANDOM_ENTRIES) for name, gap in gaps.items()]


def lipschitz_bounds(
    users: int,
    items: int,
    rank: int,
    observed: int,
    delta: float,
    training_loss: float,
    lipschitz: float,
    entry_bound: float,
    trivial_loss: float = 1.0,
) -> list[dict[str, Any]]:
    """Theorem 9, printed and sharpened. A bound of `trivial_loss` or more is vacuous."""
    check_loss("training_loss", training_loss)
    arguments = users, items, rank, observed, delta, lipschitz, entry_bound
    gaps = {"theorem_9": theorem9_gap(*arguments), "theorem_9_best_grid": covering_gap(*arguments)}
    return [
        _row(name, gap, training_loss, trivial_loss, BOUNDED_ENTRIES) for name, gap in gaps.items()
    ]


def error_pattern_bounds(
    users: int,
    items: int,
    rank: int,
    observed: int,
    delta: float,
    training_loss: float,
    parameters: int | None = None,
    trivial_loss: float = 1.0,
) -> list[dict[str, Any]]:
    """The bounds on a real-valued loss that need no Lipschitz constant and no entry bound."""
    log_count = counts.log_error_patterns(users, items, rank, parameters)
    tightest = uniform_kl_bound(training_loss, log_count, observed, delta)
    gaps = {
        "error_patterns": uniform_gap(log_count, observed, delta),
        "error_patterns_kl": tightest - training_loss,
    }
    return [_row(name, gap, training_loss, trivial_loss, FIXED_RANGE) for name, gap in gaps.items()]


def bound_table(
    users: int,
    items: int,
    rank: int,
    observed: int,
    delta: float = 0.05,
    *,
    training_loss: float = 0.0,
    lipschitz: float = 1.0,
    entry_bound: float = 1.0,
    epsilon: float = 0.125,
    target_gap: float = 0.1,
) -> dict[str, Any]:
    """Counts, bounds and both planning answers. A count that does not apply is left out."""
    n, m, k = matrix_shape(users, items, rank)
    observed = observed_entries(observed, n, m)
    problem = n, m, k, observed, delta, training_loss
    return {
        **planning_answers(n, m, k, observed, target_gap, delta),
        "training_loss": training_loss,
        "log_pattern_bounds": counts.log_pattern_bounds(n, m, k),
        "other_counts": _other_counts(n, m, k, entry_bound, epsilon),
        "sign": sign_bounds(*problem),
        "real": lipschitz_bounds(*problem, lipschitz, entry_bound) + error_pattern_bounds(*problem),
    }


def _other_counts(n: int, m: int, k: int, entry_bound: float, epsilon: float) -> dict[str, float]:
    found = {
        "lemma_2_ln": counts.log_patterns_fixed_factor(n, m, k),
        "lemma_6_log2": counts.log_threshold_patterns_rank_one(n, m) / math.log(2),
        "theorem_7_pseudodimension": counts.pseudodimension_rank_one(n, m),
        "lemma_8_ln": counts.log_net_size(n, m, k, entry_bound, epsilon),
        "rank_one_ln": counts.log_patterns_rank_one(n, m),
        "error_patterns_ln": counts.log_error_patterns(n, m, k),
    }
    if min(n, m) > 2:
        found["theorem_3_ln"] = counts.log_patterns_theorem3(n, m, k)
        found["equation_3_ln"] = counts.log_patterns_theorem1(n, m, k)
        found["equation_4_ln"] = counts.log_patterns_theorem1(m, n, k)
        found["ternary_ln"] = counts.log_patterns_ternary(n, m, k)
    if n > k * k:
        found["lemma_4_lower_ln"] = counts.log_patterns_lower(n, m, k)
    return found


def _row(name: str, gap: float, loss: float, trivial: float, assumption: str) -> dict[str, Any]:
    bound = min(1.0, loss + gap)
    return {
        "name": name,
        "gap": gap,
        "bound": bound,
        "vacuous": bool(bound >= trivial),
        "assumption": assumption,
    }
