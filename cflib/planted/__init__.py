"""Generators of events whose truth is known."""
