"""Spark ML's online LDA as a recommender, Parquet to Parquet: each user's likeliest next item."""

import argparse
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.clustering import LDA, LocalLDAModel
from pyspark.ml.feature import CountVectorizer
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.peers.spark import session

# Only each topic's heaviest items are scored, so that ranking costs this peer next to nothing.
CANDIDATES = 30
# The best of eight settings tried on a smaller log of the kind that the benchmark plants.
TUNED: dict[str, Any] = {
    "learningOffset": 1.0,
    "docConcentration": [0.3],
    "optimizeDocConcentration": False,
}


def lda_lists(events: DataFrame, topics: int, iterations: int) -> DataFrame:
    """In: user, item (integers). Out: user, item; one row a user."""
    histories = events.groupBy("user").agg(F.expr("collect_list(string(item)) AS items")).cache()
    counter = CountVectorizer(inputCol="items", outputCol="features").fit(histories)
    documents = counter.transform(histories).select("user", "features").cache()
    model = LDA(k=topics, maxIter=iterations, optimizer="online", seed=0, **TUNED).fit(documents)
    assert isinstance(model, LocalLDAModel)
    weights = model.topicsMatrix().toArray()
    weights = weights / weights.sum(axis=0)
    candidates = np.unique(np.argsort(-weights, axis=0)[:CANDIDATES])
    ids, weights = np.array(counter.vocabulary, np.int64)[candidates], weights[candidates]

    def best(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            scores = batch["tastes"].flatten().to_numpy().reshape(-1, topics) @ weights.T
            yield pa.record_batch({"user": batch["user"], "item": ids[scores.argmax(axis=1)]})

    tastes = vector_to_array(F.col("topicDistribution")).alias("tastes")
    return model.transform(documents).select("user", tastes).mapInArrow(best, events.schema)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--input", "--output"):
        parser.add_argument(name, required=True)
    for name in ("--clusters", "--iterations"):
        parser.add_argument(name, type=int, required=True)
    args = parser.parse_args()
    spark = session(len(os.sched_getaffinity(0)))
    lists = lda_lists(spark.read.parquet(args.input), args.clusters, args.iterations)
    lists.write.parquet(f"{args.output}/recommendations")


if __name__ == "__main__":
    main()
