"""Comparing models, on held-out events or on planted truth."""
