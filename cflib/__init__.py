"""Collaborative filtering on Spark."""
