"""Arithmetic in NumPy and SciPy. Nothing here knows of Spark."""
