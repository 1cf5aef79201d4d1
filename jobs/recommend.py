"""The `recommend` job, for spark-submit."""

import sys

from cflib.cli.main import main

sys.exit(main(["recommend", *sys.argv[1:]]))
