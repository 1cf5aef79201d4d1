"""cflib as a library user calls it, on a session with none of cflib's settings."""

import argparse
import os
import sys

from pyspark.sql import SparkSession

import cflib

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--model", "--input", "--output"):
        parser.add_argument(name, required=True)
    args = parser.parse_args()
    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = (
        SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g").getOrCreate()
    )
    events = spark.read.parquet(args.input)
    cflib.fit(events, args.model).recommend(events).write.parquet(args.output)
