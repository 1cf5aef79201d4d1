"""The `run` job, for spark-submit."""

import sys

from cflib.cli.main import main

sys.exit(main(["run", *sys.argv[1:]]))
