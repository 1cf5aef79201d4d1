"""The `bound` job, for spark-submit."""

import sys

from cflib.cli.main import main

sys.exit(main(["bound", *sys.argv[1:]]))
