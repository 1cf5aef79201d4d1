"""cflib's jobs as a library user writes them, on a session with none of cflib's settings."""

import argparse
import os
import sys

from pyspark.sql import SparkSession

import cflib


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "job", choices=["run", "recommend", "evaluate", "simulate", "predict", "ml"]
    )
    parser.add_argument("--model", default="auto")
    for name in ("--input", "--pairs", "--output"):
        parser.add_argument(name)
    parser.add_argument("--from", dest="fitted")
    parser.add_argument("--users", type=int)
    args = parser.parse_args()
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g")
    spark = builder.getOrCreate()
    if args.job == "simulate":
        cflib.simulate(spark, users=args.users).events.write.parquet(args.output)
        return
    events = spark.read.parquet(args.input)
    if args.job == "evaluate":
        print(cflib.evaluate(events))
    elif args.job == "ml":
        from cflib.ml import Recommender

        fitted = Recommender(implicitPrefs=True, ratingCol="").fit(events)
        fitted.recommendForAllUsers(10).write.parquet(args.output)
    elif args.job == "predict":
        pairs = spark.read.parquet(args.pairs)
        cflib.fit_ratings(events).predict(events, pairs).write.parquet(args.output)
    else:
        model = cflib.load(spark, args.fitted) if args.fitted else cflib.fit(events, args.model)
        model.recommend(events).write.parquet(args.output)


if __name__ == "__main__":
    main()
