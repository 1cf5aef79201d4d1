import math

import numpy as np
import pytest

from cflib.models.paper.theory import PublishedConstants
from cflib.models.paper.thresholds import Thresholds
from cflib.options.models import ModelOptions

FIRST_TWO = np.array([9000, 6000, 3000, 1500, 500])


def scaled(strongest, first_two=FIRST_TWO, **given):
    return Thresholds.scaled(ModelOptions(**given), 10_000, first_two, np.array(strongest))


@pytest.mark.parametrize(
    ("strongest", "counts"),
    [
        ([900, 900, 400, 120, 119], (1500, 120, 60)),
        ([21, 21, 19, 5, 1], (6000, 20, 10)),
        ([0, 0, 0, 0, 0], (1, 20, 10)),
    ],
    ids=["large counts", "small counts", "no pairs"],
)
def test_scaled_thresholds_follow_the_counts(strongest, counts):
    found = scaled(strongest)
    assert (found.heavy_count, found.edge_count, found.witness_count) == counts
    assert math.log1p(found.tau) == pytest.approx(4 / math.sqrt(found.witness_count))


def test_a_few_linkable_items_do_not_make_all_others_light():
    assert scaled([20, 20] + [3] * 98, first_two=np.arange(250, 150, -1)).heavy_count == 1


def test_given_thresholds_win_in_both_modes():
    given = {"heavy_count": 7, "edge_count": 5, "witness_count": 3, "tau": 0.0}
    published = Thresholds.published(ModelOptions(**given), PublishedConstants(0.1, 10, 2), 99, 5)
    assert scaled([900] * 5, **given) == published == Thresholds(**given)


def test_the_other_scaled_thresholds_follow_a_given_witness_count():
    found = scaled([900, 900, 400, 120, 119], witness_count=100)
    assert found == Thresholds(3000, 200, 100, pytest.approx(math.expm1(0.4)))
