import numpy as np
import pyarrow as pa
import pytest

from cflib.engine import shipping
from cflib.engine.distributed import Distributed
from cflib.lake.systems import is_connect


def test_a_large_closure_reaches_the_executors(spark):
    large = np.random.default_rng(0).integers(0, 256, 2 * shipping.MAX_INLINE_BYTES, np.uint8)
    sums = Distributed.numbered(spark, 2).map(lambda half: int(large[half::2].sum()))
    assert sums.total() == large.sum()


def test_the_limit_on_a_batch_is_lifted_only_for_a_while(spark):
    if is_connect(spark):
        pytest.skip("Connect has no properties of a thread")

    table = spark.range(0, 80, 1, 1).selectExpr("repeat(string(id % 10), 1 << 20) AS megabyte")

    def batches():
        return table.mapInArrow(
            lambda batches: (pa.record_batch({"rows": [len(batch)]}) for batch in batches),
            "rows long",
        ).count()

    own = spark.conf.get(shipping.BATCH_BYTES)
    try:
        spark.conf.set(shipping.BATCH_BYTES, "32m")
        with shipping.short_rows(table):
            assert batches() == 3
        spark.conf.unset(shipping.BATCH_BYTES)
        with shipping.short_rows(table):
            assert batches() == 1
        assert batches() == 2
        with shipping.short_rows(table.mapInArrow(lambda rows: rows, table.schema)):
            assert batches() == 2
    finally:
        spark.conf.set(shipping.BATCH_BYTES, own)
