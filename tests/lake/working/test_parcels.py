import numpy as np
import pytest
from pyspark import TaskContext

from cflib.lake.working import parcels
from cflib.lake.working.parcels import Parcels


@pytest.mark.parametrize("tasks", [3, 8])
def test_each_key_gets_its_own_task_and_its_pieces_in_order(spark, tasks):
    found = Parcels.numbered(spark, 3).exchange(
        lambda source: [(key, source) for key in range(tasks)],
        lambda key, pieces: (key, TaskContext.get().partitionId(), pieces),
        tasks,
    )
    assert found.collect() == [(key, key, [0, 1, 2]) for key in range(tasks)]


def test_many_values_are_first_added_on_executors(spark, monkeypatch):
    monkeypatch.setattr(parcels, "MAX_PARTIAL_SUMS", 2)
    values = Parcels.numbered(spark, 10).map(lambda n: (n, {"powers": np.array([1, n * n])}))
    total, nested = values.total(10)
    assert (total, nested["powers"].tolist()) == (45, [10, 285])
