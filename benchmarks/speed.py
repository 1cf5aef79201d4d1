"""cflib beside its peers: whole processes, Parquet to Parquet, taking turns, with peak memory."""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import logs
from benchmarks.timing import INTERFACES, ROOT, Timing, cflib, peer, timed, timed_job

SIZES = {"10k": 10_000, "1M": 1_000_000, "20M": 20_000_000}
FITTING = (*INTERFACES, "ml", "implicit", "ALS")
LISTING = ("recommend", "group")


def commands(events: Path, run: Path, args: argparse.Namespace) -> dict[str, list[str]]:
    given = "--input", events
    found = {name: interface("run", *given) for name, interface in INTERFACES.items()}
    return found | {
        "ml": peer("cflib_library", "ml", *given),
        "implicit": [args.implicit_python, *peer("implicit_bm25", *given)[1:]],
        "ALS": peer("spark_als", *given, "--rank", 64 if args.log == "gowalla" else 10),
        "recommend": cflib("recommend", "--from", run, *given),
        "group": peer("spark_group", *given),
    }


def race(contenders: dict[str, list[str]], rounds: int) -> None:
    timings = defaultdict[str, list[Timing]](list)
    for _ in range(rounds):
        for name, command in contenders.items():
            timings[name].append(timed_job(command))
            print(f"  {name}: {timings[name][-1]}", flush=True)
    medians = {name: statistics.median(t.seconds for t in own) for name, own in timings.items()}
    for name, seconds in medians.items():
        ratio = f", {medians['ALS'] / seconds:.1f}x ALS" if "ALS" in medians else ""
        print(f"{name}: {seconds:.1f} s{ratio}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help=f"{', '.join(SIZES)}, gowalla, or the path of some events")
    parser.add_argument("--only", nargs="*", choices=(*FITTING, *LISTING), default=FITTING)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--data", type=Path, default=ROOT / "../shared/data", help="real data sets")
    parser.add_argument("--implicit-python", default=sys.executable, help="one that has implicit")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        events, run = Path(args.log), Path(folder, "run")
        if args.log == "gowalla":
            events = args.data.resolve() / "gowalla/train.parquet"
        elif args.log in SIZES:
            logs.write_shop(events := Path(folder, "events"), SIZES[args.log])
        if "recommend" in args.only:
            timed(cflib("run", "--input", events, "--output", run))
        known = commands(events, run, args)
        race({name: known[name] for name in args.only}, args.rounds)


if __name__ == "__main__":
    main()
