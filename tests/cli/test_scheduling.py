"""What keeps an unwatched job from doing harm."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import lists_of, planted_rows, write_events

import cflib
from cflib.stages import counts


@pytest.fixture
def run(cflib_cli, tmp_path):
    def run(rows, *extra):
        events = write_events(tmp_path / "events.parquet", rows)
        job = ["run", "--model", "popular", "--input", events, "--output", tmp_path / "out"]
        status, said, log = cflib_cli(*job, "--overwrite", *extra)
        return status, said + log

    return run


def record(tmp_path):
    return json.loads((tmp_path / "out/run.json").read_text())


def test_a_half_loaded_input_replaces_nothing_unless_forced(run, tmp_path):
    rows = planted_rows()
    assert run(rows)[0] == 0
    for faulty, sign in [
        (rows[::3], "events fell from 4,800 to 1,600"),
        ([(user % 100, item) for user, item in rows], "users fell from 600 to 100"),
        (rows + [(None, 1)] * 5000, "5,000 of 9,800 rows were dropped"),
    ]:
        status, log = run(faulty)
        assert (status, sign in log, "cflib Recommend" in log) == (2, True, False)
        assert record(tmp_path)["counts"]["events"] == 4800
    assert run(rows[::3], "--force")[0] == 0
    assert record(tmp_path)["counts"]["events"] == 1600


def test_low_quality_keeps_the_last_lists(run, tmp_path):
    assert run(planted_rows(), "--min-quality", 0.05, "--top", 1)[0] == 0
    status, log = run(planted_rows(), "--min-quality", 0.9, "--scratch", tmp_path / "scratch")
    assert (status, "under --min-quality 0.9" in log) == (2, True)
    assert record(tmp_path)["settings"]["top"] == 1
    assert not list((tmp_path / "scratch").iterdir())


def test_the_change_from_the_last_run_is_recorded(run, tmp_path):
    run([(1, 7), (2, 8), (3, 8), (4, 9), (5, 9)], "--top", 1)
    _, said = run([(1, 7), (2, 8), (3, 9), (4, 9), (6, 9)], "--top", 1)
    assert "75% of the listed items are new" in said
    # Users 1 to 4 had 8, 9, 9, 8 and now have 9, 9, 7, 7.
    expected = {"users_compared": 4, "items_replaced": 0.75, "users_added": 0.2, "users_gone": 0.2}
    assert record(tmp_path)["change"] == expected


def test_lists_also_go_to_a_table_but_never_over_a_strangers(run, spark, tmp_path):
    for top in (1, 2):
        assert run(planted_rows(), "--output-table", "nightly", "--top", top)[0] == 0
    assert lists_of(spark.table("nightly")) == lists_of(tmp_path / "out/recommendations")
    spark.range(3).write.saveAsTable("theirs")
    for name, cause in [("theirs", "did not write"), ("no.such", "no database"), ("a;b", "Cannot")]:
        status, log = run(planted_rows(), "--output-table", name)
        assert (status, cause in log, "Count items" in log) == (2, True, False)
    assert spark.table("theirs").count() == 3


def test_too_many_items_are_refused(planted, monkeypatch):
    monkeypatch.setattr(counts, "MAX_ITEMS", 59)
    with pytest.raises(cflib.InputError, match="more than 59 distinct items"):
        cflib.fit(planted)


def test_a_bot_and_an_item_that_everyone_picked(cflib_cli, tmp_path):
    # The bot has seen 3,000 items of its own and all but one real item, and hammers item 19.
    bot = [item for item in range(3060) if item != 41] + [19] * 1_000_000
    rows = planted_rows() + [(user, 9999) for user in (-1, *range(600))]
    users, items = zip(*rows, strict=True)
    events = pa.table({"user": [*users, *[-1] * len(bot)], "item": [*items, *bot]})
    pq.write_table(events, tmp_path / "events.parquet")
    job = ["run", "--input", tmp_path / "events.parquet", "--output", tmp_path / "out"]
    assert cflib_cli(*job, "--top", 3)[0] == 0
    lists = lists_of(tmp_path / "out/recommendations")
    assert (lists.pop(-1), record(tmp_path)["bots"]) == ([41], 1)
    own = [item // 20 == user % 3 for user, items in lists.items() for item in items]
    assert sum(own) / len(own) > 0.98


def test_another_job_does_not_replace_the_lists(run, cflib_cli, tmp_path):
    run(planted_rows())
    job = ["evaluate", "--input", tmp_path / "events.parquet", "--output", tmp_path / "out"]
    status, _, log = cflib_cli(*job, "--overwrite")
    assert (status, "holds the result of `run`" in log, record(tmp_path)["job"]) == (2, True, "run")


def test_the_next_run_removes_a_killed_runs_scratch(run, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    with monkeypatch.context() as patch:
        patch.setattr(cflib.Workspace, "__exit__", lambda *_: 1 / 0)
        assert run(planted_rows(), "--scratch", scratch)[0] == 1
    assert list(scratch.glob("*/*"))
    assert run(planted_rows(), "--scratch", scratch)[0] == 0
    assert not list(scratch.iterdir())
    assert "lies inside the output" in run(planted_rows(), "--scratch", tmp_path / "out/tmp")[1]
