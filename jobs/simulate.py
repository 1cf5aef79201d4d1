"""The `simulate` job, for spark-submit."""

import sys

from cflib.cli.main import main

sys.exit(main(["simulate", *sys.argv[1:]]))
