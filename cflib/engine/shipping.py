"""How a function, with the arrays in its closure, reaches the executors, and rows reach it."""

import pickle
import re
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import SparkFiles, cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from cflib.lake.systems import is_connect

BatchFunction = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]
# Over Spark Connect a closure travels inside the request, which is capped at 128 MiB.
MAX_INLINE_BYTES = 16 * 2**20
BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_IN_PYTHON = re.compile("Python|Pandas|Arrow")
# `mapInArrow` warns as `pandas_udf` does, though nothing passes through pandas.
warnings.filterwarnings(
    "ignore", "PySpark does not yet fully support pandas", module="pyspark.sql.pandas.functions"
)


def map_batches(table: DataFrame, function: BatchFunction, schema: StructType | str) -> DataFrame:
    """`mapInArrow`, for closures of any size. Classic Spark broadcasts a large one by itself."""
    return table.mapInArrow(shippable(table.sparkSession, function), schema)


@contextmanager
def short_rows(table: DataFrame) -> Iterator[None]:
    """For this thread's actions, lift the limit on a batch's bytes, unless the session has set one.

    To keep to it Spark measures the batch after every row, which nearly doubles the time of a scan.
    A user's own Python step may have long rows, so a table that has one keeps the limit.
    """
    spark = table.sparkSession
    if is_connect(spark) or _IN_PYTHON.search(str(table._jdf.queryExecution().optimizedPlan())):
        yield
        return
    context = spark.sparkContext
    before: Any = context.getLocalProperty(BATCH_BYTES)
    context.setLocalProperty(BATCH_BYTES, str(2**31 - 1))
    try:
        yield
    finally:
        context.setLocalProperty(BATCH_BYTES, before)


def shippable[T, U](spark: SparkSession, function: Callable[[T], U]) -> Callable[[T], U]:
    """The same function of a task's batches, in a form that can be sent."""
    if not is_connect(spark) or len(pickled := cloudpickle.dumps(function)) <= MAX_INLINE_BYTES:
        return function
    name = f"cflib-{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(pickled)
        spark.addArtifacts(str(Path(folder, name)), file=True)

    def from_file(batches: T) -> U:
        return pickle.loads(Path(SparkFiles.get(name)).read_bytes())(batches)

    return from_file
