"""Kleinberg and Sandler's algorithm, with scaled thresholds or its published constants."""
