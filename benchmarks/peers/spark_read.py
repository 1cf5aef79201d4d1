"""Spark's own floor: start, read every user and item once, and keep nothing."""

import argparse

from benchmarks.peers.spark import session

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--input", "--output"):
        parser.add_argument(name, required=True)
    events = session().read.parquet(parser.parse_args().input)
    events.select("user", "item").write.format("noop").mode("overwrite").save()
