"""Legal logs with next to nothing in them, through the default model with reasons."""

import numpy as np
import pytest
from helpers import lists_of

import cflib

RNG = np.random.default_rng(0)
LOGS = {
    "a large catalogue with no shared item": [(n // 3, n, 1.0, 0.0) for n in range(21_000)],
    "a large catalogue with one pick each": [(n, n % 4500, 1.0, float(n)) for n in range(9000)],
    "short histories with large counts": [(n // 5, n * 7 % 90, 150.0, 0.0) for n in range(20_000)],
    "noise with huge and tiny counts, and few times": [
        (int(user), int(item), float(10.0**power), float(user) if power > 5 else None)
        for user, item, power in RNG.integers([0, 0, -3], [400, 50, 10], (3000, 3))
    ],
}


@pytest.mark.parametrize("name", LOGS)
def test_everyone_gets_a_full_list_with_finite_scores(spark, name):
    rows = LOGS[name]
    events = spark.createDataFrame(rows, "user int, item int, count double, time double")
    found = cflib.fit(events).recommend(events, top=3, explain=True)
    lists = lists_of(found)
    assert {user: len(set(items)) for user, items in lists.items()} == {row[0]: 3 for row in rows}
    assert not any(item in lists[user] for user, item, *_ in rows)
    assert found.where("isnan(score) OR abs(score) > 1e30").isEmpty()
