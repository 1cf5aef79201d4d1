"""`cflib predict` beside Spark ML's ALS on 20M planted ratings: whole processes, same rank."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import cflib, peer, timed
from cflib.planted.low_rank import LowRank

# The shape of MovieLens 20M, with a further million ratings to test on.
MATRIX = LowRank(users=138_000, items=27_000, rank=10, picks=153, noise=0.8, seed=0)
FITTED = 20_000_000
FILES = 4


def write_ratings(folder: Path) -> pa.Table:
    """Write the ratings, in random order, and the pairs. Returns the pairs with their ratings."""
    chunks = (range(first, first + 6000) for first in range(0, MATRIX.users, 6000))
    table = pa.concat_tables(pa.table(MATRIX.ratings(users)) for users in chunks).combine_chunks()
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    (folder / "ratings").mkdir()
    for part in range(FILES):
        rows = table.slice(part * FITTED // FILES, FITTED // FILES)
        pq.write_table(rows, folder / f"ratings/{part}.parquet")
    test = table.slice(FITTED)
    pq.write_table(test.select(["user", "item"]), folder / "pairs.parquet")
    return test


def race(name: str, command: list[str], folder: Path, test: pa.Table) -> float:
    files = ["--input", f"{folder}/ratings", "--pairs", f"{folder}/pairs.parquet"]
    with tempfile.TemporaryDirectory() as output:
        timing = timed([*command, *files, "--output", f"{output}/out"])
        predicted = pq.read_table(f"{output}/out/predictions")
    types = pa.schema({"user": pa.int64(), "item": pa.int64(), "prediction": pa.float64()})
    both = predicted.cast(types).join(test, ["user", "item"])
    rmse = np.sqrt(np.mean((both["prediction"].to_numpy() - both["rating"].to_numpy()) ** 2))
    print(f"{name}: {timing}; RMSE {rmse:.4f} on {len(both):,} pairs", flush=True)
    return timing.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, nargs="*", default=[10], help="of ALS")
    parser.add_argument("--reg", type=float, default=0.015, help="ALS's regParam")
    parser.add_argument("--chosen-rank", action="store_true", help="also time cflib with no --rank")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        test = write_ratings(folder)
        ours = race("cflib", cflib("predict", "--rank", MATRIX.rank), folder, test)
        if args.chosen_rank:
            race("cflib, rank chosen", cflib("predict"), folder, test)
        for iterations in args.iterations:
            settings = "--rank", MATRIX.rank, "--reg", args.reg, "--iterations", iterations
            als = peer("spark_als_ratings", *settings)
            seconds = race(f"Spark ML ALS, {iterations} iterations", als, folder, test)
            print(f"  cflib is {seconds / ours:.1f}x as fast", flush=True)


if __name__ == "__main__":
    main()
