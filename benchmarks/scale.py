"""One run, step by step: its seconds, the bytes that it shuffled, and its time on more cores.

The figures for other numbers of cores are projected from Spark's event log, not measured.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import logs
from benchmarks.event_log import busy_seconds, logged, replayed
from benchmarks.timing import GIGABYTE, cflib, timed
from cflib.stages.counts import MAX_ITEMS

LOGS: dict[str, Callable[[Path], object]] = {
    "20M": partial(logs.write_shop, events=20_000_000),
    "200M": partial(logs.write_shop, events=200_000_000),
    "items": partial(logs.write_long_tail, events=20_000_000, n_items=MAX_ITEMS, every_item=True),
}


def measure(events: Path, folder: Path, args: argparse.Namespace) -> None:
    output = folder / "output"
    command = cflib("run", "--model", args.model, "--input", events, "--output", output)
    timing, stages = logged(command, folder / "log", args.parallelism)
    record = json.loads((output / "run.json").read_text())
    print(f"{record['counts']}: {timing}\n{record['summary']}")
    print(f"{'':<26}seconds  GB shuffled", *(f"{f'on {cores}':>8}" for cores in args.cores))
    for step, seconds in (record["seconds"] | {"total": timing.seconds}).items():
        own = [stage for stage in stages if step in (stage.step, "total")]
        shuffled = sum(stage.shuffled for stage in own) / GIGABYTE
        projected = (f"{replayed(own, seconds, cores):8.1f}" for cores in args.cores)
        print(f"{step:<26}{seconds:7.1f}{shuffled:13.2f}", *projected)
    print(f"Outside Spark's stages: {timing.seconds - busy_seconds(stages):.1f} s")


def refusal(folder: Path) -> None:
    """One item too many, with a small heap."""
    logs.write_long_tail(folder / "events", 20_000_000, MAX_ITEMS + 1, every_item=True)
    files = "--input", folder / "events", "--output", folder / "output"
    print(f"Refused after {timed(cflib('run', '--memory', '1g', *files), expected=2)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help=f"{', '.join(LOGS)}, refusal, or the path of some events")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--parallelism", type=int, help="spark.default.parallelism")
    parser.add_argument("--cores", type=int, nargs="*", default=[1, 2, 8, 64])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.log == "refusal":
            return refusal(Path(name))
        events = Path(name, "events") if args.log in LOGS else Path(args.log)
        if args.log in LOGS:
            LOGS[args.log](events)
        return measure(events, Path(name), args)


if __name__ == "__main__":
    main()
