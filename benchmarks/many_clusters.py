"""How many items are rightly grouped among thousands of clusters, by each part of the method."""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

import cflib
from benchmarks import logs
from cflib.cli.session import spark_session
from cflib.models.clusters import fit
from cflib.stages.histories import Histories


def rightly_grouped(labels: np.ndarray, truth: np.ndarray) -> str:
    """An item is, if it is with most of its true cluster, and that is most of its group."""
    labels = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
    (found, true), sizes = np.unique(np.stack([labels, truth]), axis=1, return_counts=True)
    is_right = (2 * sizes > np.bincount(labels)[found]) & (2 * sizes > np.bincount(truth)[true])
    return f"{sizes[is_right].sum() / len(labels):.2%} in {len(np.unique(labels)):,} groups"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clusters", type=int)
    parser.add_argument("--without-steps", action="store_true", help="also fit with no components")
    args = parser.parse_args()
    steps, components = fit.correlated_groups, []

    def watched(histories: Histories, share: float) -> np.ndarray:
        components.append(steps(histories, share))
        return components[-1]

    with tempfile.TemporaryDirectory() as folder, spark_session("run", {}) as spark:
        truth = logs.write_many_clusters(Path(folder), args.clusters)
        forms = {"whole": watched}
        if args.without_steps:
            forms["without the steps"] = lambda histories, share: np.full(len(truth), -1)
        for name, form in forms.items():
            with patch.object(fit, "correlated_groups", form):
                table = cflib.fit(spark.read.parquet(folder), "clusters").cluster_table()
            ordered = truth[table["item"].to_numpy()]
            print(f"{name}: {rightly_grouped(table['cluster'].to_numpy(), ordered)}", flush=True)
        print(f"the steps alone: {rightly_grouped(components[0], ordered)}")


if __name__ == "__main__":
    main()
