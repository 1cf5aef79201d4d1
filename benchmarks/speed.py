"""cflib beside Spark ML's ALS: whole processes, Parquet to Parquet, with peak memory."""

import argparse
import math
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import logs
from benchmarks.timing import ROOT, cflib, peer, timed, timed_job


def race(events: Path, models: list[str], rank: int, stop_at_ratio: float = math.inf) -> None:
    """Time each model, then ALS; ALS is stopped once it is `stop_at_ratio` times the slowest."""
    ours = {model: timed_job(cflib("run", "--model", model, "--input", events)) for model in models}
    for model, timing in ours.items():
        print(f"  cflib {model}: {timing}", flush=True)
    limit = stop_at_ratio * max(timing.seconds for timing in ours.values())
    als = timed_job(peer("spark_als", "--input", events, "--rank", rank), limit)
    print(f"  Spark ML ALS, rank {rank}: {als}")
    for model, timing in ours.items():
        more = "" if als.finished else "more than "
        print(f"  {model} is {more}{als.seconds / timing.seconds:.1f}x as fast", flush=True)


def planted(folder: Path, data: Path) -> None:
    logs.write_planted(folder, 20_000_000)
    race(folder, ["clusters", "auto"], rank=10)


def scaling(folder: Path, data: Path) -> None:
    for events in (5_000_000, 20_000_000, 50_000_000):
        logs.write_planted(folder / str(events), events)
        timing = timed_job(cflib("run", "--model", "clusters", "--input", folder / str(events)))
        print(f"  clusters, {events:,} events: {timing}", flush=True)


def gowalla(folder: Path, data: Path) -> None:
    race(data / "gowalla/train.parquet", ["auto"], rank=64)


def long_tail(folder: Path, data: Path) -> None:
    logs.write_long_tail(folder, 20_000_000)
    race(folder, ["auto"], rank=10, stop_at_ratio=5.1)


def instant(folder: Path, data: Path) -> None:
    sizes = "--users 100000 --items 10000 --rank 10 --observed 10000000"
    for arguments in ("--help", "run --help", f"bound {sizes}"):
        print(f"  cflib {arguments}: {timed(cflib(*arguments.split()))}", flush=True)


CASES: dict[str, Callable[[Path, Path], None]] = {
    case.__name__: case for case in (planted, scaling, gowalla, long_tail, instant)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["planted"], help=f"any of {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, default=ROOT / "../shared/data", help="real data sets")
    args = parser.parse_args()
    for name in args.cases:
        print(name, flush=True)
        folder = Path(tempfile.mkdtemp())
        try:
            CASES[name](folder, args.data.resolve())
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
