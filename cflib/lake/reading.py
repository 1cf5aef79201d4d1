"""Opening a table from a path."""

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from cflib.errors import InputError
from cflib.lake.files import Location, first_line


def read_table(spark: SparkSession, path: str) -> DataFrame:
    """Read Parquet, or CSV with every column as text."""
    location = Location(spark, path)
    if not location.matches():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        if path.endswith(".csv"):
            return spark.read.csv(location.uri, header=True, escape='"')
        return spark.read.parquet(location.uri)
    except PySparkException as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}.") from error
