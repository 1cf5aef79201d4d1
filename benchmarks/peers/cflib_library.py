"""cflib's jobs as a library user writes them, on a session with none of cflib's settings."""

import argparse
import os
import sys
from typing import Any

from pyspark.sql import SparkSession

import cflib
lazy from cflib.ml import Recommender

TABLES = ("items", "users", "allow")
OPTIONS = ("model", "target-event", "basket-col", "max-per")


def answer(spark: SparkSession, job: str, output: str, given: dict[str, Any]) -> None:
    events = spark.read.parquet(given.pop("input"))
    given |= {name: spark.read.parquet(given[name]) for name in TABLES if name in given}
    if job == "evaluate":
        print(cflib.evaluate(events))
    elif job == "ml":
        fitted = Recommender(implicitPrefs=True, ratingCol="").fit(events)
        fitted.recommendForAllUsers(10).write.parquet(output)
    elif job == "predict":
        pairs = spark.read.parquet(given["pairs"])
        cflib.fit_ratings(events).predict(events, pairs).write.parquet(output)
    elif job == "run":
        model = cflib.fit(events, **given)
        model.recommend(events).write.parquet(output)
        if "basket_col" in given:
            model.together().write.parquet(f"{output}/together")
    else:
        getattr(cflib.load(spark, given.pop("from")), job)(events, **given).write.parquet(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    jobs = "run", "recommend", "audience", "evaluate", "simulate", "predict", "ml"
    parser.add_argument("job", choices=jobs)
    for name in ("input", "pairs", "output", "from", *TABLES, *OPTIONS):
        parser.add_argument(f"--{name}")
    given = vars(parser.parse_args())
    job, output = given.pop("job"), given.pop("output")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g")
    spark = builder.getOrCreate()
    if job == "simulate":
        cflib.simulate(spark, users=int(given["users"])).events.write.parquet(output)
    else:
        answer(spark, job, output, given)


if __name__ == "__main__":
    main()
