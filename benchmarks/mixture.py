"""The learned mixture: against the true weights, against Spark ML's LDA, and on real logs."""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

import cflib
from benchmarks import timing
from cflib.cli.session import spark_session
from cflib.data.arrays import csr, slices_within
from cflib.models.mixture.preferences import em_preferences
from cflib.options.planting import PlantOptions
from cflib.planted.dirichlet import mixture
from cflib.planted.instance import DENSE_CELLS, Instance

PICKS = 40
# `columns` replaces the genres by columns drawn from a Dirichlet with that parameter.
INSTANCES: tuple[dict[str, Any], ...] = (
    {"items": 1000, "clusters": 5},
    {"items": 5000, "clusters": 10, "genres": 8, "alpha": 0.5},
    {"items": 5000, "clusters": 20, "steepness": 0.5},
    {"items": 20_000, "clusters": 30},
    {"items": 2000, "clusters": 30, "genres": 10, "alpha": 0.3},
    {"items": 2000, "clusters": 5, "columns": 0.05},
    {"items": 2000, "clusters": 30, "columns": 0.05},
    {"items": 2000, "clusters": 15, "columns": 0.3},
    {"items": 2000, "clusters": 30, "columns": 0.3},
    {"items": 10_000, "clusters": 30, "columns": 0.1},
)
REAL_LOGS = ("msweb", "ml_latest_small", "movietweetings", "onlineretail", "jester", "gowalla")


@dataclass(frozen=True)
class Planted:
    options: PlantOptions
    instance: Instance
    preferences: np.ndarray
    picks: np.ndarray

    @classmethod
    def of(cls, columns: float | None = None, **settings: Any) -> Self:
        options = PlantOptions(**settings)
        instance, rng = mixture(options), np.random.default_rng([options.seed, 1])
        if columns is not None:
            weights = rng.dirichlet(np.full(options.items, columns), options.clusters).T
            instance = replace(instance, weights=sparse.csc_array(weights))
        preferences = instance.preferences(np.arange(options.users), rng)
        return cls(options, instance, preferences, instance.draw(preferences, PICKS, rng))

    def write(self, path: Path) -> str:
        users = np.repeat(np.arange(len(self.picks)), PICKS)
        events = pa.table({"user": users, "item": self.picks.ravel().astype(np.int64)})
        pq.write_table(events, path)
        return str(path)

    def earned(self, lists: Path) -> float:
        """The utility of lists of one item."""
        users, items = (pq.read_table(lists)[name].to_numpy() for name in ("user", "item"))
        return self.instance.utility(self.preferences[users], items).sum()

    def earned_with_true_weights(self) -> float:
        """By 100 steps of EM, smoothed with the true prior."""
        weights, starts = self.instance.weights.toarray(), np.arange(len(self.picks) + 1) * PICKS
        counts = csr(np.ones(self.picks.size), self.picks.ravel(), starts, len(weights))
        prior = np.full(self.options.clusters, self.options.alpha)
        cluster_model, by_cluster = (
            em_preferences(counts, weights, prior, 100),
            weights.T.astype("f4"),
        )
        parts = slices_within(np.full(len(cluster_model), len(weights)), DENSE_CELLS)
        items = np.concatenate(
            [(cluster_model[part] @ by_cluster).argmax(axis=1) for part in parts]
        )
        return self.instance.utility(self.preferences, items).sum()


def accuracy(args: argparse.Namespace, folder: Path) -> None:
    with spark_session("run", {"verbose": False, "memory": None}) as spark:
        for row, settings in enumerate(INSTANCES):
            planted = Planted.of(users=args.users or 20_000, seed=args.seed, **settings)
            events = spark.read.parquet(planted.write(folder / f"{row}.parquet"))
            model, lists = cflib.fit(events, "mixture"), folder / f"lists-{row}"
            model.recommend(events, 1, include_seen=True).write.parquet(str(lists))
            share = planted.earned(lists) / planted.earned_with_true_weights()
            print(
                f"{settings}: k = {model.findings['chosen']['clusters']}, {share:.2%}", flush=True
            )


def lda(args: argparse.Namespace, folder: Path) -> None:
    """Whole processes, on 5M events. Both are given the true k."""
    planted = Planted.of(users=args.users or 125_000, items=20_000, clusters=30, seed=args.seed)
    job = ["--input", planted.write(folder / "events.parquet"), "--clusters", "30"]
    commands = {"cflib": timing.cflib("run", *job, "--model=mixture", "--top=1", "--include-seen")}
    for count in args.iterations:
        commands[f"LDA, {count} iterations"] = timing.peer("spark_lda", *job, "--iterations", count)
    reference = planted.earned_with_true_weights()
    for number, (name, command) in enumerate(commands.items()):
        took = timing.timed([*command, "--output", str(folder / str(number))])
        share = planted.earned(folder / f"{number}/recommendations") / reference
        print(f"{name}: {took}; {share:.2%} of EM with the true weights", flush=True)


def real(args: argparse.Namespace, folder: Path) -> None:
    with spark_session("evaluate", {"verbose": False, "memory": None}) as spark:
        for name in args.logs:
            files = {path.stem: str(path) for path in (args.data / name).resolve().iterdir()}
            events = spark.read.parquet(files.get("events") or files["train"])
            test = spark.read.parquet(files["test"]) if "test" in files else None
            found = cflib.evaluate(events, test=test, models=args.models, top=20)
            print(f"{name}: {found}", flush=True)


def main() -> None:
    cases = {case.__name__: case for case in (accuracy, lda, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--users", type=int)
    parser.add_argument("--iterations", type=int, nargs="*", default=[20, 50])
    parser.add_argument("--data", type=Path, default=timing.ROOT / "../shared/data")
    parser.add_argument("--logs", nargs="*", default=REAL_LOGS)
    parser.add_argument("--models", default="mixture,clusters,popular")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases[args.case](args, Path(folder))


if __name__ == "__main__":
    main()
