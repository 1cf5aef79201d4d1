"""Spark ML's explicit ALS, Parquet to Parquet: the job that `cflib predict` replaces."""

import argparse

from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame

from benchmarks.peers.spark import Numbering, session


def als_predictions(
    ratings: DataFrame, pairs: DataFrame, rank: int, reg: float, iterations: int, blocks: int = 4
) -> DataFrame:
    """In: user, item (32-bit integers), rating. Out: pairs with prediction, NaN for a cold one."""
    als = ALS(
        rank=rank,
        regParam=reg,
        maxIter=iterations,
        numUserBlocks=blocks,
        numItemBlocks=blocks,
        seed=0,
    )
    return als.fit(ratings).transform(pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("input", "pairs", "output"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--rank", type=int, default=10)
    parser.add_argument("--reg", type=float, default=0.1)
    parser.add_argument("--iterations", type=int, default=10)
    args = parser.parse_args()
    spark = session()
    ratings, pairs = spark.read.parquet(args.input), spark.read.parquet(args.pairs)
    numbering = Numbering(ratings)
    ratings, pairs = numbering.to_numbers(ratings), numbering.to_numbers(pairs)
    predicted = als_predictions(ratings, pairs, args.rank, args.reg, args.iterations)
    predicted = numbering.to_ids(predicted)
    predicted.select("user", "item", "prediction").write.parquet(f"{args.output}/predictions")


if __name__ == "__main__":
    main()
