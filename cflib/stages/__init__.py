"""The steps of the pipeline that run on Spark. None reads a file or changes a setting."""
