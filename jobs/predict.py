"""The `predict` job, for spark-submit."""

import sys

from cflib.cli.main import main

sys.exit(main(["predict", *sys.argv[1:]]))
