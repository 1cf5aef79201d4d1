"""Timings and quality comparisons. Run each from the project root, with `python -m`."""
