"""Spark's own floor for lists: read the events, group them by user, and write ten rows for each."""

import argparse

from pyspark.sql import functions as F

from benchmarks.peers.spark import session

ROWS = """inline(transform(sequence(1, 10), rank -> struct(
    items[rank % size(items)] AS item, rank, float(hash(user, rank)) AS score
)))"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--input", "--output"):
        parser.add_argument(name, required=True)
    args = parser.parse_args()
    events = session().read.parquet(args.input)
    histories = events.groupBy("user").agg(F.collect_list("item").alias("items"))
    histories.selectExpr("user", ROWS).write.parquet(args.output)
