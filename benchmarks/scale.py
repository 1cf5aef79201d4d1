"""Ten times the usual size, with each stage's time and the bytes that Spark shuffled and kept."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks import logs
from benchmarks.timing import GIGABYTE, cflib, timed


def measure(events: Path, model: str, folder: Path) -> None:
    log, output = folder / f"{model}-log", folder / f"{model}-output"
    log.mkdir()
    settings = {"enabled": "true", "dir": log, "compress": "false", "rolling.enabled": "false"}
    options = " ".join(f"--conf spark.eventLog.{name}={value}" for name, value in settings.items())
    os.environ["PYSPARK_SUBMIT_ARGS"] = f"{options} pyspark-shell"
    timing = timed(cflib("run", "--model", model, "--input", events, "--output", output))
    record = json.loads((output / "run.json").read_text())
    print(f"{model}, {record['counts']}: {timing}\n  {record['summary']}")
    shuffled = shuffled_bytes(next(log.glob("local-*")))
    for stage, seconds in record["seconds"].items():
        print(
            f"  {stage:<30}{seconds:7.1f} s{shuffled.get(stage, 0) / GIGABYTE:8.3f} GB shuffled",
            flush=True,
        )


def shuffled_bytes(event_log: Path) -> dict[str, int]:
    """By the job description, which the command line sets to the stage's name."""
    names: dict[int, str] = {}
    totals: dict[str, int] = {}
    for line in event_log.read_text().splitlines():
        event = json.loads(line)
        if event["Event"] == "SparkListenerJobStart":
            name = event["Properties"].get("spark.job.description", "")
            names = dict.fromkeys(event["Stage IDs"], name) | names
        elif event["Event"] == "SparkListenerTaskEnd" and "Task Metrics" in event:
            written = event["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            for name in (names[event["Stage ID"]], "total"):
                totals[name] = totals.get(name, 0) + written
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["events", "items"], help="200M events, or 2M items")
    parser.add_argument("--models", nargs="*", default=["clusters", "auto"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.case == "events":
            logs.write_planted(folder / "events", 200_000_000)
        else:
            logs.write_long_tail(folder / "events", 20_000_000, n_items=2_200_000)
        for model in args.models:
            measure(folder / "events", model, folder)


if __name__ == "__main__":
    main()
