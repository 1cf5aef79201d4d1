"""The command line: options, the Spark session, progress and exit status."""
