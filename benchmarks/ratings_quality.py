"""RMSE of the default rating model beside Spark ML's ALS, on a random fifth of real ratings.

ALS gets every advantage: its settings are picked on the test set, and its predictions are clipped.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

import cflib
from benchmarks.peers.spark_als_ratings import als_predictions
from benchmarks.timing import ROOT
from cflib.cli.session import spark_session

# Ranks and regParams; the best regParam grows with the width of the rating scale.
GRIDS = {
    "ml_latest_small": ((5, 20, 50), (0.1, 0.15, 0.2)),
    "movietweetings": ((1, 2, 10), (0.3, 0.45, 0.6)),
    "jester": ((20, 40), (0.2, 0.35, 0.5)),
}
ITERATIONS = 20


def rmse(predicted: DataFrame) -> float:
    return predicted.selectExpr("sqrt(avg(pow(prediction - rating, 2)))").collect()[0][0]


def compare(spark: SparkSession, name: str, data: Path, ranks: list[int] | None) -> None:
    ratings = spark.read.parquet(str(data / name / "events.parquet"))
    ratings = ratings.selectExpr("int(user)", "int(item)", "float(rating)")
    is_test = "pmod(xxhash64(user, item, 7), 5) = 0"
    train, test = (ratings.where(rows).localCheckpoint() for rows in (f"NOT {is_test}", is_test))
    # ALS has no answer for a user or item that it has not seen.
    warm = test.join(train, "user", "left_semi").join(train, "item", "left_semi").localCheckpoint()

    model = cflib.fit_ratings(train)
    predicted = model.predict(train, test).localCheckpoint()
    ours, on_all = (rmse(predicted.join(pairs, ["user", "item"])) for pairs in (warm, test))
    measured, bound = model.certificate["rmse"], model.certificate["rmse_bound"]
    print(f"{name}: cflib {ours:.4f} at rank {model.findings['fit']['rank']}; {on_all:.4f} on all")
    print(f"  certified {bound:.4f}, {bound / measured:.3f} times the measured {measured:.4f}")

    low, high = model.certificate["rating_range"]
    scores = {}
    for rank, reg in itertools.product(ranks or GRIDS[name][0], GRIDS[name][1]):
        als = als_predictions(train, warm, rank, reg, ITERATIONS, blocks=2)
        clipped = f"least(greatest(prediction, {low}), {high}) AS prediction"
        scores[rank, reg] = rmse(als.selectExpr("rating", clipped))
        print(f"  ALS, rank {rank}, regParam {reg}: {scores[rank, reg]:.4f}", flush=True)
    print(f"  cflib is {1 - ours / min(scores.values()):.1%} below the best ALS", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(GRIDS), help=f"any of {', '.join(GRIDS)}")
    parser.add_argument("--data", type=Path, default=ROOT / "../shared/data", help="real data sets")
    parser.add_argument("--ranks", type=int, nargs="+", help="try ALS at these ranks instead")
    args = parser.parse_args()
    with (
        spark_session("predict", {"verbose": False, "memory": None}) as spark,
        tempfile.TemporaryDirectory() as checkpoints,
    ):
        spark.sparkContext.setCheckpointDir(checkpoints)  # or ALS's lineage overflows the stack
        for name in args.sets:
            compare(spark, name, args.data.resolve(), args.ranks)


if __name__ == "__main__":
    main()
