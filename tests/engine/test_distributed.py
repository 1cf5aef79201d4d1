from itertools import pairwise

import numpy as np
import pytest
from pyspark import TaskContext
from pyspark.sql import functions as F

from cflib.data.sums import add_by_key, add_neighbours, add_up
from cflib.engine import distributed
from cflib.engine.distributed import Distributed
from cflib.models.low_rank.posterior import Evidence


@pytest.mark.parametrize("tasks", [3, 8])
def test_each_key_gets_its_own_task_and_its_pieces_in_order(spark, tasks):
    found = Distributed.numbered(spark, 3).exchange(
        lambda source: [(key, source) for key in range(tasks)],
        lambda key, pieces: (key, TaskContext.get().partitionId(), pieces),
        tasks,
    )
    assert found.collect() == [(key, key, [0, 1, 2]) for key in range(tasks)]


@pytest.mark.parametrize("tasks", [1, 2, 40, 400])
def test_keys_are_dealt_to_tasks_in_turn(spark, tasks):
    keys = spark.range(0, 2 * tasks, 1, 1).selectExpr("int(id) AS key")
    # This is how Spark's partitioner picks a task, without the cost of running so many.
    task = F.pmod(F.hash(F.expr(distributed._route(spark, tasks).format("key"))), F.lit(tasks))
    assert [row[0] for row in keys.select(task).collect()] == 2 * list(range(tasks))


def test_many_values_are_first_added_on_executors(spark, monkeypatch):
    monkeypatch.setattr(distributed, "MAX_PARTIAL_SUMS", 2)
    rows = np.random.default_rng(0).normal(size=(10, 50)).astype("f4")
    values = Distributed.numbered(spark, 10).map(lambda n: (n, {"rows": rows[n]}))
    total, nested = values.total()
    assert (total, nested["rows"].tolist()) == (45, add_up(rows).tolist())


@pytest.mark.parametrize("seed", range(20))
def test_a_sum_is_the_same_however_its_terms_are_dealt_to_tasks(seed):
    rng = np.random.default_rng(seed)
    keys = np.flatnonzero(rng.random(64) < 0.9).tolist()
    terms = list(zip(keys, rng.normal(size=(64, 100)).astype("f4"), strict=False))
    cuts = [0, *sorted(rng.integers(len(terms), size=seed % 7)), len(terms)]
    sums = [pair for a, b in pairwise(cuts) for pair in add_neighbours(terms[a:b])]
    assert len(sums) < len(terms)
    np.testing.assert_array_equal(add_by_key(sums[::-1]), add_by_key(terms))
    np.testing.assert_allclose(add_by_key(terms), sum(term for _, term in terms), atol=1e-5)


def test_a_total_is_the_same_whole_and_in_shards(spark):
    values = np.random.default_rng(0).normal(size=(4, 5, 3)).astype("f4")
    terms = Distributed.numbered(spark, 4).map(lambda n: {"x": Evidence(values[n], np.ones(2), n)})
    for value_bytes in (1, distributed.SUM_BYTES // 2):
        total = terms.total(value_bytes)["x"]
        np.testing.assert_array_equal(total.partners, add_up(values))
        assert (total.targets.tolist(), total.squares) == ([4, 4], 6)
