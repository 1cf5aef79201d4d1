"""Spark ML's implicit ALS, Parquet to Parquet: the job that cflib replaces."""

import argparse

from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from benchmarks.peers.spark import Numbering, session


def als_lists(events: DataFrame, rank: int, top: int) -> DataFrame:
    """In: user, item (32-bit integers). Out: user, item, rank, score; seen items left out."""
    picks = events.groupBy("user", "item").count().cache()
    model = ALS(
        rank=rank,
        implicitPrefs=True,
        ratingCol="count",
        alpha=10,
        regParam=0.1,
        maxIter=10,
        numUserBlocks=4,
        numItemBlocks=4,
        seed=0,
    ).fit(picks)
    candidates = model.recommendForAllUsers(3 * top).selectExpr("user", "inline(recommendations)")
    best_first = Window.partitionBy("user").orderBy(F.desc("rating"), "item")
    return (
        candidates.join(picks, ["user", "item"], "left_anti")
        .withColumn("rank", F.row_number().over(best_first))
        .where(F.col("rank") <= top)
        .select("user", "item", "rank", F.col("rating").alias("score"))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--rank", type=int, default=10)
    parser.add_argument("--top", type=int, default=10)
    args = parser.parse_args()
    spark = session()
    events = spark.read.parquet(args.input)
    numbering = Numbering(events)
    lists = numbering.to_ids(als_lists(numbering.to_numbers(events), args.rank, args.top))
    lists.write.parquet(f"{args.output}/recommendations")


if __name__ == "__main__":
    main()
