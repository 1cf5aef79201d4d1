"""Models that version 0.1.0 saved. Never regenerate them: every later release must open them."""

import json
from pathlib import Path

import pytest

import cflib

FIXTURES = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("name", ["auto", "clusters", "paper", "mixture", "low-rank"])
def test_a_model_of_format_1_gives_the_lists_it_gave(spark, name):
    recorded = json.loads((FIXTURES / "lists.json").read_text())
    events = spark.createDataFrame(recorded["events"], "user long, item long, rating double")
    rows = (
        cflib.load(spark, FIXTURES / name).recommend(events, top=3).sort("user", "rank").collect()
    )
    assert [[row.user, row.item] for row in rows] == [row[:2] for row in recorded[name]]
    assert [row.score for row in rows] == pytest.approx(
        [row[2] for row in recorded[name]], rel=1e-4
    )
