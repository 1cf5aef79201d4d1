"""Every job, model and option through every interface, on a log with text ids, times and skew."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import logs
from benchmarks.side_files import write_orders, write_side_files
from benchmarks.timing import INTERFACES, cflib, timed, timed_job
from cflib.options.planting import PlantOptions

SAVED = "--from {0}/fitted --input {0}/events"
# In these, {0} is the folder of the input, and {1} the users that give as many events.
JOBS = {
    model: f"run --model {model} --input {{0}}/events"
    for model in ("auto", "clusters", "popular", "paper", "mixture")
} | {
    "types": "run --input {0}/orders --target-event buy",
    "features": "run --input {0}/events --items {0}/items.parquet",
    "together": "run --model popular --input {0}/orders --basket-col order_id",
    "recommend": f"recommend {SAVED}",
    "rules": f"recommend {SAVED} --users {{0}}/users.parquet --allow {{0}}/stock.parquet "
    "--items {0}/items.parquet --max-per category=2",
    "audience": f"audience {SAVED} --allow {{0}}/campaign.parquet",
    "evaluate": "evaluate --input {0}/events",
    "predict": "predict --input {0}/events --pairs {0}/pairs.parquet",
    "simulate": "simulate --users {1}",
}


def write_input(folder: Path, events: int) -> None:
    logs.write_shop(folder / "events", events)
    timed(cflib("run", "--input", folder / "events", "--output", folder / "fitted"))
    write_side_files(folder, folder / "events", folder / "fitted")
    write_orders(folder / "orders", folder / "events")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=int)
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=JOBS)
    parser.add_argument("--interfaces", nargs="*", choices=INTERFACES, default=INTERFACES)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_input(Path(folder), args.events)
        for job in args.jobs:
            users = args.events // PlantOptions.picks
            arguments = [word.format(folder, users) for word in JOBS[job].split()]
            for interface in args.interfaces:
                timing = timed_job(INTERFACES[interface](*arguments))
                print(f"{args.events:,} events, {job}, {interface}: {timing}", flush=True)


if __name__ == "__main__":
    main()
