from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from pyspark.sql import types as T

from cflib.engine.distributed import Distributed
from cflib.engine.rows import CODEC, Rows
from cflib.lake.files import Location
from cflib.stages.lists import scored_items

SCHEMA = T.StructType().add("user", T.DecimalType(20, 0)).add("item", "string")
SCHEMA.add("rank", "integer").add("score", "float")
SCHEMA.add("because", scored_items("item", T.ByteType(), "contribution"))
REASONS = pa.list_(pa.struct({"item": pa.int8(), "contribution": pa.float32()}))


ROWS = [(Decimal(10**19 + n), f"é {n}", n, n / 4, [(-n, 0.5)] * (n % 3)) for n in range(8)]


def rows_of(spark, tasks):
    def batches(task):
        numbers = range(task * task, (task + 1) * (task + 1) - 1)  # the first task has none
        kinds = pa.decimal128(20, 0), pa.string(), pa.int32(), pa.float32(), REASONS
        columns = [pa.array([ROWS[n][c] for n in numbers], kind) for c, kind in enumerate(kinds)]
        is_odd = pa.array([n % 2 == 1 for n in numbers], pa.bool_())
        return [pa.record_batch([*columns, is_odd], [*SCHEMA.names, "is_odd"])]

    return Rows.of(Distributed.numbered(spark, tasks), batches, SCHEMA)


@pytest.fixture(params=["snappy", "zstd"])
def codec(request, spark):
    """Arrow writes the first, and Spark the second."""
    spark.conf.set(CODEC, request.param)
    yield request.param
    spark.conf.unset(CODEC)


def test_files_hold_the_rows_and_tallies_count_them(spark, tmp_path, codec):
    folder, rows = tmp_path / "a b%20#é", rows_of(spark, 3)
    target = Location(spark, str(folder))
    totals = rows.write(target, rows=len, odd=lambda batch: batch["is_odd"].true_count)

    assert totals == {"rows": 6, "odd": 3}
    expected = spark.createDataFrame([ROWS[n] for n in (1, 2, 4, 5, 6, 7)], SCHEMA)
    for found in (spark.read.parquet(target.uri), rows.frame()):
        assert_df_equality(found.orderBy("rank"), expected, ignore_nullable=True)
    last = pq.read_metadata(max(folder.glob("*.parquet")))
    assert last.row_group(0).column(0).compression == codec.upper()
    assert (folder / "_SUCCESS").exists()


@pytest.mark.parametrize("tasks", [0, 1])
def test_no_rows_still_make_a_table(spark, tmp_path, codec, tasks):
    target = Location(spark, str(tmp_path / "out"))
    assert rows_of(spark, tasks).write(target, rows=len) == {"rows": 0}
    written = spark.read.parquet(target.uri)
    assert (written.count(), written.schema.simpleString()) == (0, SCHEMA.simpleString())
