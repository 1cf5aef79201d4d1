import itertools
import math

import numpy as np
import pytest

from cflib import bounds
from cflib.errors import InputError

SIZES = [(1000, 1000, 1), (943, 1682, 2), (6040, 3706, 10)]
REFERENCE = {
    "lemma_2_ln": (1609.44, 14227.20, 296349.81),
    "theorem_3_ln": (15424.95, 52979.22, 6080722.05),
    "equation_3_ln": (20723.27, 61792.28, 6107022.50),
    "equation_4_ln": (20723.27, 88969.46, 3846380.60),
    "warren": (18588.10, 46148.88, 829980.27),
    "lemma_4_lower_ln": (0, 5760.06, 145192.62),
    "rank_one_ln": (2196.53, 2883.16, 10706.38),
    "lemma_6_log2": (39845.65, 45343.94, 206009.69),
    "theorem_7_pseudodimension": (43863.14, 59630.03, 258280.59),
    "lemma_8_ln": (5545.18, 18195.11, 494626.44),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_counts_match_the_reference_values(name):
    for size, expected in zip(SIZES, REFERENCE[name], strict=True):
        table = bounds.bound_table(*size, observed=1000)
        found = table["other_counts"] | table["log_pattern_bounds"]
        assert found[name] == pytest.approx(expected, abs=0.005)


def rank_one_patterns(users, items):
    left, right = (np.array(list(itertools.product((-1, 0, 1), repeat=n))) for n in (users, items))
    signs = np.einsum("an,bm->abnm", left, right) >= 0
    return len(np.unique(signs.reshape(-1, users * items) @ 2 ** np.arange(users * items)))


@pytest.mark.parametrize(
    ("users", "items", "patterns"),
    [
        *[(1, 1, 2), (1, 4, 16), (2, 2, 12), (2, 3, 34), (2, 4, 96)],
        *[(3, 3, 122), (3, 4, 406), (4, 4, 1476), (2, 7, 2314)],
    ],
)
def test_rank_one_count_is_exact_and_no_upper_bound_is_below_it(users, items, patterns):
    assert rank_one_patterns(users, items) == patterns
    assert math.exp(bounds.log_patterns_rank_one(users, items)) == pytest.approx(patterns)
    assert min(bounds.log_pattern_bounds(users, items, 1).values()) >= math.log(patterns) - 1e-9


def test_ternary_count_by_hand():
    assert bounds.log_patterns_ternary(3, 4, 2) == pytest.approx(math.log(6**4 * 3**22))


@pytest.mark.parametrize("size", SIZES)
def test_upper_bounds_are_symmetric_and_above_the_lower_bound(size):
    users, items, rank = size
    upper = bounds.log_pattern_bounds(users, items, rank)
    assert upper == pytest.approx(bounds.log_pattern_bounds(items, users, rank))
    assert min(upper.values()) > bounds.log_patterns_lower(users, items, rank)


def test_counts_that_do_not_apply_are_left_out():
    assert set(bounds.log_pattern_bounds(2, 7, 3)) == {"all_patterns"}
    assert bounds.log_error_patterns(2, 2, 2) == pytest.approx(4 * math.log(2))


def test_numpy_sizes_do_not_overflow():
    side = np.int32(2_000_000_000)
    assert bounds.log_pattern_bounds(side, side, 1) == bounds.log_pattern_bounds(
        int(side), int(side), 1
    )


@pytest.mark.parametrize(
    ("count", "size", "message"),
    [
        (bounds.log_patterns_theorem1, (2, 7, 1), "at least 3 users"),
        (bounds.log_patterns_warren, (3, 3, 2), "Warren count needs"),
        (bounds.log_patterns_lower, (9, 9, 3), "Lower the rank"),
        (bounds.log_pattern_bounds, (10, 10, 0), "rank is 0"),
        (bounds.log_pattern_bounds, (10.5, 10, 1), "users is 10.5"),
    ],
)
def test_a_count_refuses_sizes_it_does_not_cover(count, size, message):
    with pytest.raises(InputError, match=message):
        count(*size)
