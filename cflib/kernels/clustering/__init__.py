"""Refining taste clusters on a table of pair multiplicities."""
