"""What keeps an unwatched job from doing harm."""

import json
import shutil
import uuid
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, lists_of, planted_rows, write_events
from pyspark.sql import SparkSession

import cflib
from cflib.stages import counts


@pytest.fixture
def run(cflib_cli, tmp_path):
    def run(rows, *extra, output="out"):
        events = write_events(
            tmp_path / "events.parquet", rows, ("user", "item", "time")[: len(rows[0])]
        )
        job = ["run", "--model", "popular", "--input", events, "--output", tmp_path / output]
        status, said, log = cflib_cli(*job, "--overwrite", *extra)
        return status, said + log

    return run


def record(tmp_path, output="out"):
    return json.loads((tmp_path / output / "run.json").read_text())


def hourly(rows):
    return [(*row, datetime(2024, 1, 1) + timedelta(hours=n)) for n, row in enumerate(rows)]


def test_a_half_loaded_input_replaces_nothing_unless_forced(run, tmp_path):
    rows = planted_rows()
    assert run(rows)[0] == 0
    for faulty, sign in [
        (rows[::3], "events fell from 4,800 to 1,600"),
        ([(user % 100, item) for user, item in rows], "users fell from 600 to 100"),
        (rows + [(None, 1)] * 5000, "5,000 of 9,800 rows were dropped"),
        ([(user, 0) for user, _ in rows], "items fell from 60 to 1"),
    ]:
        status, log = run(faulty)
        assert (status, sign in log, "cflib Recommend" in log) == (2, True, False)
        assert record(tmp_path)["counts"]["events"] == 4800
    assert run(rows[::3], "--force")[0] == 0
    assert record(tmp_path)["counts"]["events"] == 1600


def test_a_first_run_is_judged_by_the_users_who_really_get_a_list(run, tmp_path):
    status, log = run(
        [(user, 0) for user in range(20)] + [(0, 1), (20, 1)], "--deny", deny(tmp_path, 1)
    )
    assert (status, "1 of 21 users would get a list" in log) == (2, True)
    assert not list(tmp_path.glob("*out*"))
    (tmp_path / "users.txt").write_text("1\n2\n3\n4\n")
    rows = [(1, 7), (1, 8), (2, 7), (3, 9)]
    _, said = run(rows, "--users", tmp_path / "users.txt", "--deny", deny(tmp_path, 9))
    assert "for 3 users" in said and "1 more got no list" in said and "No time column" in said
    counted = {"users": 3, "users_without_history": 1, "rows": 5, "users_asked": 4}
    spread = {"eligible_items": 2, "items": 2, "coverage": 1, "commonest_item_share": 1}
    assert record(tmp_path)["lists"] == counted | spread
    similar = lists_of(tmp_path / "out/similar", "item", "similar")
    assert similar == {7: [8], 8: [7], 9: [7, 8]}
    model = cflib.load(SparkSession.active(), tmp_path / "out")
    assert lists_of(model.similar(allow=[8, 9], deny=[9]), "item", "similar") == {7: [8], 9: [8]}


def deny(tmp_path, item):
    (tmp_path / "deny.txt").write_text(f"{item}\n")
    return tmp_path / "deny.txt"


def test_dated_folders_are_compared_with_the_previous_one(run, cflib_cli, tmp_path):
    rows, monday = hourly(planted_rows(60)), tmp_path / "recs [1]/day=1 03:00"
    status, log = run(rows, "--previous", monday)
    assert (status, "on the first night leave" in log, "Count items" in log) == (2, True, False)
    stray = (0, 0, datetime(2025, 1, 1))
    _, said = run([*rows, stray], output=monday)
    assert "Columns: user, item, time.\nThe events run from 2024-01-01 to 2025-01-01" in said
    before = {path: path.stat().st_mtime_ns for path in monday.rglob("*")}
    status, log = run(rows[:-24], "--previous", monday)
    assert (status, "the newest event is from 2024-01-19T23" in log) == (2, True)
    job = ["recommend", "--from", monday, "--previous", monday, "--output", tmp_path / "out"]
    alike = [(user, 0, time) for user, _, time in rows]
    write_events(tmp_path / "alike.parquet", alike, ("user", "item", "time"))
    assert (
        "items in use fell from 60 to 1"
        in cflib_cli(*job, "--input", tmp_path / "alike.parquet")[2]
    )
    assert run(rows, "--previous", monday)[0] == 0
    assert record(tmp_path)["change"]["users_compared"] == 60
    assert before == {path: path.stat().st_mtime_ns for path in monday.rglob("*")}


def test_a_folder_of_version_0_2_is_guarded_and_replaced(run, tmp_path):
    rows, out = hourly(planted_rows(60)), tmp_path / "out"
    shutil.copytree(ROOT / "tests/cli/run_of_0_2", out)
    another_write = f"part-00001-{uuid.UUID(int=2**128 - 1)}-c000.snappy.parquet"
    for theirs in ("model/notes.parquet", "clusters/a.txt", f"recommendations/{another_write}"):
        (out / theirs).touch()
        assert f"did not write {out / theirs}" in run(rows)[1]
        (out / theirs).unlink()
    assert "users with events in use fell from 60 to 3" in run(rows, "--since", "2024-01-20")[1]
    (tmp_path / "allow.txt").write_text("19\n")
    assert "rows written fell from 600 to" in run(rows, "--allow", tmp_path / "allow.txt")[1]
    keys = set(record(tmp_path))
    assert run(rows)[0] == 0
    assert keys < set(record(tmp_path)) and record(tmp_path)["change"]["items_replaced"] < 0.1


def test_predict_is_guarded_before_it_fits(cflib_cli, tmp_path):
    rows = [(None if user else 0, item, 1 + item % 5) for user, item in planted_rows(20)]
    ratings = write_events(tmp_path / "r.parquet", rows, ("user", "item", "rating"))
    status, _, log = cflib_cli("predict", "--input", ratings, "--output", tmp_path / "out")
    assert (status, "152 of 160 rows were dropped" in log, "Fit" in log) == (2, True, False)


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
    odd = "o[u]t* {a,b} 5%25:c"
    for top in (1, 2):
        assert run(planted_rows(), "--output-table", "nightly", "--top", top, output=odd)[0] == 0
    assert lists_of(spark.table("nightly")) == lists_of(tmp_path / odd / "recommendations")
    spark.range(3).write.saveAsTable("theirs")
    for name, cause in [("theirs", "did not write"), ("no.such", "no database"), ("a;b", "Cannot")]:
        status, log = run(planted_rows(), "--output-table", name)
        assert (status, cause in log, "Count items" in log) == (2, True, False)
    assert spark.table("theirs").count() == 3


def test_too_many_items_are_refused(planted, monkeypatch):
    monkeypatch.setattr(counts, "MAX_ITEMS", 59)
    with pytest.raises(cflib.InputError, match="more than 59 distinct items"):
        cflib.fit(planted)


@pytest.mark.full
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
