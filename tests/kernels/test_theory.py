import itertools
import math

import numpy as np
import pytest
from scipy import sparse

from cflib.errors import InputError
from cflib.kernels.theory import (
    PublishedConstants,
    count_thresholds,
    indistinguishable_pairs,
    known_mixture_picks,
    overlap_instance,
    popularity_guarantee,
    weight_ratio_instance,
)

DEFAULTS = PublishedConstants(gamma=0.1, clusters=10, weight_ratio=2)


def test_published_constants():
    assert DEFAULTS.epsilon == pytest.approx(1 / 60)
    assert DEFAULTS.phi == pytest.approx(1 / 4800)
    assert f"{DEFAULTS.beta:.5e}" == "3.01408e-26"
    assert f"{DEFAULTS.tau:.5e}" == "2.83897e-55"
    assert f"{DEFAULTS.tau**-2:.2e}" == "1.24e+109"
    assert f"{DEFAULTS.picks_per_user():.4e}" == "4.9669e+09"
    assert DEFAULTS.picks_per_user(kappa=3) == pytest.approx(3 * DEFAULTS.picks_per_user())
    assert f"{math.exp(DEFAULTS.log_users_needed(1000)):.2e}" == "4.77e+209"


def test_logarithms_survive_where_floats_fail():
    constants = PublishedConstants(gamma=1e-20, clusters=10**6, weight_ratio=10**6)
    exact_inverse_beta = (400 * 10**36 * 10**12 * (6 * 10**20) ** 2) ** 2
    assert constants.tau == 0
    assert constants.log_tau == pytest.approx(-math.log(32 * 10**12 * exact_inverse_beta**2))
    assert math.log(1e308) < constants.log_users_needed(10**6) < math.inf
    assert constants.count_thresholds(10**9, 10**6).least_counts() == (1, 1, 1)


def test_count_thresholds_are_rounded_up_to_whole_counts():
    assert count_thresholds(math.log(0.5), 102_400, 2).least_counts() == (12_800, 1600, 100)
    assert count_thresholds(math.log(0.5), 102_401, 2).least_counts() == (12_801, 1601, 101)
    heavy = math.exp(DEFAULTS.count_thresholds(10**6, 100).log_heavy)
    assert heavy / DEFAULTS.beta == pytest.approx(100)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (PublishedConstants, (0, 10, 2), "gamma is 0"),
        (PublishedConstants, (math.nan, 10, 2), "gamma is nan"),
        (PublishedConstants, (0.1, 0, 2), "clusters is 0"),
        (PublishedConstants, (0.1, 10, 0.5), "ratio is 0.5"),
        (weight_ratio_instance, (3, 1, 1, 2), "small cluster is 1"),
        (overlap_instance, (3, 3, 10, 2), "above the 3 clusters"),
        (popularity_guarantee, (1, 1, 1, 1, 1, 0), "delta is 0"),
    ],
)
def test_values_out_of_range_are_refused(function, arguments, cause):
    with pytest.raises(InputError, match=cause):
        function(*arguments)


def test_popularity_guarantee():
    allowance = 1152 * math.sqrt(2 * math.log(2 * 5 / 0.05) / (1152 * 2))
    assert popularity_guarantee(504, 2, 1152, 5, 2, 0.05) == pytest.approx(252 - allowance)
    assert popularity_guarantee(1, 2, 1152, 5, 2, 0.05) == 0


def test_picks_for_a_known_mixture():
    assert known_mixture_picks(0.1, 2, 1, 1, 0.05) == 14023


@pytest.mark.parametrize(
    ("parameters", "sizes", "best", "single"),
    [
        ((3, 10, 2, 2), (1020, 2400, 6), 3.051600, 2.36),
        ((4, 20, 1, 2), (8060, 9200, 4), 1.421106, 1.1425),
    ],
)
def test_weight_ratio_instance(parameters, sizes, best, single):
    instance = weight_ratio_instance(*parameters)
    assert (instance.items, instance.users, instance.opt) == sizes
    assert instance.best == pytest.approx(best, abs=5e-7)
    assert instance.best_single_item == pytest.approx(single)


@pytest.mark.parametrize(
    ("clusters", "rarity", "picks", "items", "share"),
    [(3, 10, 2, 93, 0.460000), (4, 50, 4, 2454, 0.308224)],
)
def test_overlap_instance(clusters, rarity, picks, items, share):
    instance = overlap_instance(clusters, rarity, 1000, picks)
    assert (instance.items, instance.opt) == (items, 1000 / rarity)
    assert instance.best / instance.opt == pytest.approx(share, abs=5e-7)


def assert_matches_enumeration(instance, chances, users, picks):
    """chances: (kinds of user, items). The best rule gives each history its likeliest item."""
    histories = itertools.product(range(chances.shape[1]), repeat=picks)
    best = sum(((users * chances[:, h].prod(axis=1)) @ chances).max() for h in histories)
    assert instance.best == pytest.approx(best)
    assert instance.opt == pytest.approx(users @ chances.max(axis=1))
    assert instance.best_single_item == pytest.approx((users @ chances).max())


def test_weight_ratio_instance_against_every_history():
    sizes = np.array([3, 3, 27])
    preferences = np.array([[1, 0, 2], [0, 1, 2], [0, 0, 3]]) / 3
    chances = np.repeat(preferences / sizes, sizes, axis=1)
    assert_matches_enumeration(weight_ratio_instance(3, 3, 1, 2), chances, np.array([9, 9, 27]), 2)


def test_overlap_instance_against_every_history():
    chances = np.hstack([np.eye(3) / 4, np.full((3, 12), 1 / 16)])
    assert_matches_enumeration(overlap_instance(3, 4, 30, 2), chances, np.full(3, 10), 2)


@pytest.mark.parametrize("as_table", [np.array, sparse.csr_array])
def test_the_worked_example_has_cosine_three_fifths(as_table):
    pooled = as_table([[720, 432], [432, 720]])
    assert indistinguishable_pairs(pooled, 0.39) == []
    assert indistinguishable_pairs(pooled, 0.4) == [(0, 1, pytest.approx(0.6))]


def test_close_pairs_come_closest_first_and_empty_clusters_are_left_out():
    preferences = np.array([[3, 1, 2, 0, 0], [1, 0, 0, 9, 0], [4, 2, 4, 1, 0]])
    cosine = 11 / math.sqrt(26 * 5)
    assert indistinguishable_pairs(preferences.T @ preferences, 0.1) == [
        (1, 2, 1),
        (0, 1, pytest.approx(cosine)),
        (0, 2, pytest.approx(cosine)),
    ]
    assert indistinguishable_pairs(np.array([[0, 3], [3, 8]]), 0.5) == []
