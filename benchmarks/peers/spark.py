"""What the peers that run on Spark share."""

import os
import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType


def session(partitions: int = 8) -> SparkSession:
    """With the heap that ALS needs, and far fewer partitions than Spark's slow default of 200."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    return (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.memory", "8g")
        .config("spark.sql.shuffle.partitions", partitions)
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )


class Numbering:
    """Spark ML takes only 32-bit ids, so text ids are swapped for numbers and back."""

    def __init__(self, table: DataFrame) -> None:
        number = "row_number() OVER (ORDER BY id) AS number"
        self._tables = {
            name: table.selectExpr(f"{name} AS id").distinct().selectExpr("id", number).cache()
            for name in ("user", "item")
            if table.schema[name].dataType == StringType()
        }

    def to_numbers(self, table: DataFrame) -> DataFrame:
        return self._swapped(table, "id", "number")

    def to_ids(self, table: DataFrame) -> DataFrame:
        return self._swapped(table, "number", "id")

    def _swapped(self, table: DataFrame, old: str, new: str) -> DataFrame:
        for name, pairs in self._tables.items():
            joined = table.join(pairs.withColumnRenamed(old, name).hint("broadcast"), name, "inner")
            table = joined.drop(name).withColumnRenamed(new, name)
        return table
