"""Every job and model through every interface, on a log with text ids, times and skew."""

import argparse
import math
import tempfile
from pathlib import Path

import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks import logs
from benchmarks.timing import INTERFACES, cflib, peer, timed, timed_job
from cflib.options.planting import PlantOptions

MODELS = ("auto", "clusters", "popular", "paper", "mixture")
JOBS = (*MODELS, "recommend", "evaluate", "predict", "simulate")
PEERS = ("spark_group", "spark_als", "spark_als_ratings")
# Of the events, the share whose ratings are asked for.
ASKED = 0.05


def arguments_of(name: str, folder: Path, events: int) -> list[object]:
    given = ["--input", folder / "events"]
    pairs = ["--pairs", folder / "pairs.parquet"]
    if name in MODELS:
        return ["run", "--model", name, *given]
    if name == "recommend" and not (folder / "fitted").exists():
        timed(cflib("run", *given, "--output", folder / "fitted"))
    others: dict[str, list[object]] = {
        "recommend": ["recommend", "--from", folder / "fitted", *given],
        "evaluate": ["evaluate", *given],
        "predict": ["predict", *given, *pairs],
        "simulate": ["simulate", "--users", events // PlantOptions.picks],
        "spark_als_ratings": [*given, *pairs],
    }
    return others.get(name, [*given])


def write_input(folder: Path, events: int) -> None:
    logs.write_shop(folder / "events", events)
    pairs = ds.dataset(folder / "events").head(int(ASKED * events), columns=["user", "item"])
    pq.write_table(pairs, folder / "pairs.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="*", default=[10_000, 1_000_000, 20_000_000])
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=JOBS)
    parser.add_argument("--interfaces", nargs="*", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--stop-after", type=float, default=math.inf, help="seconds, for a peer")
    args = parser.parse_args()
    for events in args.events:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_input(folder, events)
            for job in args.jobs:
                for interface in args.interfaces:
                    timing = timed_job(INTERFACES[interface](*arguments_of(job, folder, events)))
                    print(f"{events:,} events, {job}, {interface}: {timing}", flush=True)
            for rival in args.peers:
                command = peer(rival, *arguments_of(rival, folder, events))
                print(
                    f"{events:,} events, {rival}: {timed_job(command, args.stop_after)}", flush=True
                )


if __name__ == "__main__":
    main()
