"""Every option, declared once. Nothing here imports NumPy or Spark, so `--help` is instant.

Flags, job files, keyword arguments and the settings saved with a run all come from these classes.
"""
