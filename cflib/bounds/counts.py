"""How many behaviours low-rank matrices have. Every count is returned as its natural logarithm.

f(n, m, k) is the number of sign patterns of n × m matrices of rank at most k. Numbered lemmas,
theorems and equations are those of Srebro and Jaakkola's paper on low-rank generalisation bounds.
"""

import math

from cflib.bounds.checks import check_positive, matrix_shape, whole
from cflib.errors import InputError


def log_patterns_fixed_factor(users: int, items: int, rank: int) -> float:
    """Lemma 2: the patterns of UV for one fixed U. Not a bound on f by itself."""
    n, m, k = matrix_shape(users, items, rank)
    return m * (math.log(5) + (k - 1) * math.log(n))


def log_patterns_theorem3(users: int, items: int, rank: int) -> float:
    """Theorem 3's upper bound on ln f, in the orientation given."""
    n, m, k = _three_or_more(users, items, rank)
    return m * math.log(5) + (k * (k + 1) * n + (k - 1) * m) * math.log(n)


def log_patterns_theorem1(users: int, items: int, rank: int) -> float:
    """Equation (3), the upper bound on ln f behind Theorem 1. Swap the sides for equation (4)."""
    n, m, k = _three_or_more(users, items, rank)
    return k * ((k + 1) * n + m) * math.log(n)


def log_patterns_ternary(users: int, items: int, rank: int) -> float:
    """Theorem 3 for patterns that count zero apart from the two signs."""
    n, m, k = _three_or_more(users, items, rank)
    return m * math.log(2 * (k + 1)) + (k * (k + 1) * n + (k - 1) * m) * math.log(n)


def log_patterns_warren(users: int, items: int, rank: int, parameters: int | None = None) -> float:
    """Upper bound on ln f by Warren's theorem (Srebro, Alon and Jaakkola, 2004).

    `parameters` replaces rank × (users + items) for a family with fewer free numbers, as when two
    of the dimensions are biases.
    """
    n, m, k = matrix_shape(users, items, rank)
    q = parameter_count(n, m, k, parameters)
    if not n * m >= q > 2:
        raise InputError(
            f"The Warren count needs from 3 to users × items = {n * m:,} parameters, not {q:,}. "
            "Use log_pattern_bounds, which keeps only the counts that apply."
        )
    return q * math.log(8 * math.e * n * m / q)


def log_patterns_rank_one(users: int, items: int) -> float:
    """ln f(n, m, 1) exactly: 1 + (2ⁿ − 1)(2ᵐ − 1) + (3ⁿ − 2ⁿ⁺¹ + 1)(3ᵐ − 2ᵐ⁺¹ + 1)/2."""
    sides = whole("users", users), whole("items", items)
    terms = [0.0, sum(n * math.log(2) + math.log1p(-(0.5**n)) for n in sides)]
    if min(sides) > 1:
        both_signs = (n * math.log(3) + math.log1p((1 / 3) ** n - 2 * (2 / 3) ** n) for n in sides)
        terms.append(sum(both_signs) - math.log(2))
    largest = max(terms)
    return largest + math.log(sum(math.exp(term - largest) for term in terms))


def log_patterns_trivial(users: int, items: int) -> float:
    """Every sign matrix. Exact once the rank reaches the shorter side."""
    return whole("users", users) * whole("items", items) * math.log(2)


def log_patterns_lower(users: int, items: int, rank: int) -> float:
    """Lemma 4: a LOWER bound on ln f. It shows how tight the others are and certifies nothing."""
    n, m, k = matrix_shape(users, items, rank)
    if n <= k * k:
        raise InputError(
            f"Lemma 4 needs more than rank² = {k * k:,} users, not {n:,}. Lower the rank."
        )
    return (k - 1) * m * math.log(n) / 2


def log_threshold_patterns_rank_one(users: int, items: int) -> float:
    """Lemma 6: the sign patterns of X − P, X of rank 1 and P fixed, with the shorter side as n."""
    n, m = sorted((whole("users", users), whole("items", items)))
    return math.log(2) + (m + 1) * math.log(n + 1) + (n - 1) * math.log(m * n * n)


def pseudodimension_rank_one(users: int, items: int) -> float:
    """Theorem 7: an upper bound on the pseudodimension of rank-1 matrices (not a logarithm)."""
    sides = whole("users", users) + whole("items", items)
    return 2 * sides * math.log2(sides)


def log_net_size(users: int, items: int, rank: int, entry_bound: float, epsilon: float) -> float:
    """Lemma 8: an entrywise epsilon-net of the matrices with entries within ±entry_bound."""
    n, m, k = matrix_shape(users, items, rank)
    check_positive("entry_bound", entry_bound)
    check_positive("epsilon", epsilon)
    return k * (n + m) * math.log(math.ceil(2 * k * entry_bound / epsilon))


def log_error_patterns(users: int, items: int, rank: int, parameters: int | None = None) -> float:
    """The patterns of [|clip(X) − Y| > θ] over all X and θ, for real ratings Y in a fixed range.

    It plays the part of ln f for any loss in [0, 1] that grows with the clipped error, and needs
    neither a Lipschitz constant nor a bound on X. Where Warren's theorem does not apply, all 2^(nm)
    patterns are counted.
    """
    n, m, k = matrix_shape(users, items, rank)
    variables = parameter_count(n, m, k, parameters) + 1
    if variables > 2 * n * m:
        return log_patterns_trivial(n, m)
    return math.log(2 * n * m + 1) + variables * math.log(16 * math.e * n * m / variables)


def log_pattern_bounds(
    users: int, items: int, rank: int, parameters: int | None = None
) -> dict[str, float]:
    """Every upper bound on ln f that applies at these sizes, each in its better orientation.

    All bound the same number, so taking the smallest costs no confidence.
    """
    n, m, k = matrix_shape(users, items, rank)
    bounds = {}
    if min(n, m) > 2:
        bounds["theorem_1"] = min(log_patterns_theorem1(n, m, k), log_patterns_theorem1(m, n, k))
        bounds["theorem_3"] = min(log_patterns_theorem3(n, m, k), log_patterns_theorem3(m, n, k))
    if n * m >= parameter_count(n, m, k, parameters) > 2:
        bounds["warren"] = log_patterns_warren(n, m, k, parameters)
    if k == 1:
        bounds["rank_one_exact"] = log_patterns_rank_one(n, m)
    bounds["all_patterns"] = log_patterns_trivial(n, m)
    return bounds


def parameter_count(users: int, items: int, rank: int, parameters: int | None = None) -> int:
    """The free numbers in the two factors, unless the caller knows of fewer."""
    n, m, k = matrix_shape(users, items, rank)
    return k * (n + m) if parameters is None else whole("parameters", parameters)


def _three_or_more(users: int, items: int, rank: int) -> tuple[int, int, int]:
    n, m, k = matrix_shape(users, items, rank)
    if min(n, m) <= 2:
        raise InputError(
            f"This count needs at least 3 users and 3 items, not {n:,} and {m:,}. "
            "Use log_pattern_bounds, which keeps only the counts that apply."
        )
    return n, m, k
