"""The `evaluate` job, for spark-submit."""

import sys

from cflib.cli.main import main

sys.exit(main(["evaluate", *sys.argv[1:]]))
