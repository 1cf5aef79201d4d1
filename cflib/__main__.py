import sys

from cflib.cli.main import main

sys.exit(main())
