"""Utility over OPT as users and picks grow, with and without repetition: a table and its plot."""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from pyspark.sql import SparkSession

import cflib
from benchmarks.timing import ROOT
from cflib.cli.session import spark_session

PLANTING = {"items": 200, "clusters": 4, "alpha": 0.3}
# Each sweep holds the other size at the value in FIXED.
SWEEPS = {"users": (100, 1000, 10_000, 100_000), "picks": (2, 8, 32)}
FIXED = {"users": 100_000, "picks": 32}
STYLES: dict[str, dict[str, Any]] = {
    "Bayes ceiling": {"color": "black", "linestyle": ":", "zorder": 3},
    "clusters": {"color": "#0072B2", "marker": "o"},
    "mixture": {"color": "#009E73", "marker": "x", "linestyle": "--"},
    "paper, scaled": {"color": "#D55E00", "marker": "s"},
    "paper, published": {"color": "#E69F00", "marker": "^"},
    "popular": {"color": "grey", "marker": "v"},
}


def shares_of_opt(spark: SparkSession, seed: int, no_repeats: bool, **sizes: int) -> dict:
    planted = cflib.simulate(spark, seed=seed, no_repeats=no_repeats, **PLANTING, **sizes)
    compare = partial(cflib.evaluate, planted.events, truth=planted.truth)
    rows = compare(models="clusters,mixture,paper,popular").models
    rows["paper, scaled"] = rows.pop("paper")
    rows["paper, published"] = compare(models="paper", published_constants=True).models["paper"]
    shares = {name: row["of_opt"] for name, row in rows.items()}
    shares["Bayes ceiling"] = shares["popular"] / rows["popular"]["of_ceiling"]
    cells = ["no" if no_repeats else "yes", *(f"{sizes[size]:,}" for size in FIXED)]
    print("|", " | ".join([*cells, *(f"{shares[name]:.3f}" for name in STYLES)]), "|", flush=True)
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=ROOT / "docs/convergence.png")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    grid = figure.subplots(2, len(SWEEPS), sharey=True)
    print("|", " | ".join(["repeats", *FIXED, *STYLES]), "|")
    with spark_session("evaluate", {"verbose": False, "memory": None}) as spark:
        measure = cache(partial(shares_of_opt, spark, args.seed))
        for no_repeats, row in zip((False, True), grid, strict=True):
            for (size, values), axes in zip(SWEEPS.items(), row, strict=True):
                points = [measure(no_repeats, **FIXED | {size: value}) for value in values]
                for name, style in STYLES.items():
                    axes.plot(values, [point[name] for point in points], label=name, **style)
                held = ", ".join(f"{n:,} {name}" for name, n in FIXED.items() if name != size)
                title = f"{'Without' if no_repeats else 'With'} repetition, {held}"
                axes.set(title=title, xlabel=size, xscale="log", ylim=(0, 1.03))
                axes.set_xticks(values, [f"{value:,}" for value in values])
                axes.minorticks_off()
                axes.grid(alpha=0.3)
            row[0].set_ylabel("utility / OPT")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(STYLES))
    args.plot.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.plot, dpi=100)


if __name__ == "__main__":
    main()
