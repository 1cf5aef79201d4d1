"""The fastest peer on one machine: implicit's BM25 neighbours, Parquet to Parquet, on all cores."""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from implicit.nearest_neighbours import BM25Recommender
from scipy import sparse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--input", "--output"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--neighbours", type=int, default=20)
    parser.add_argument("--top", type=int, default=10)
    args = parser.parse_args()
    events = pq.read_table(args.input, columns=["user", "item"])
    users, items = (events[name].combine_chunks().dictionary_encode() for name in ("user", "item"))
    cells = users.indices.to_numpy(), items.indices.to_numpy()
    picks = sparse.csr_matrix((np.ones(len(events)), cells))
    model = BM25Recommender(K=args.neighbours)
    model.fit(picks, show_progress=False)

    found, scores = model.recommend(np.arange(picks.shape[0]), picks, N=args.top)
    rows, places = np.nonzero(found >= 0)
    lists = {
        "user": users.dictionary.take(rows),
        "item": items.dictionary.take(found[rows, places]),
    }
    lists |= {"rank": places + 1, "score": scores[rows, places]}
    args.output.mkdir()
    pq.write_table(pa.table(lists), args.output / "recommendations.parquet")


if __name__ == "__main__":
    main()
