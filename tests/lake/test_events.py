import datetime

import pytest

from cflib import InputError
from cflib.lake.events import clean_events
from cflib.options.events import EventOptions
from cflib.stages.counts import take_census


def cleaned(spark, rows, schema, **options):
    return clean_events(spark.createDataFrame(rows, schema), EventOptions(**options))


@pytest.mark.parametrize("names", [("USER", "Item"), ("user_id", "item_id"), ("userId", "movieId")])
def test_usual_spellings_need_no_option(spark, names):
    events = cleaned(spark, [(1, "a")], f"{names[0]} int, {names[1]} string")
    assert events.first().asDict() == {"user": 1, "item": "a", "problem": 0}


def test_odd_names_stay_text(spark):
    table = spark.createDataFrame([(1, 2)], ["a.b c", "x`); --"])
    options = EventOptions(user_col="A.B c", item_col="x`); --")
    assert tuple(clean_events(table, options).first()) == (1, 2, 0)


def test_dropped_rows_are_counted_by_reason(spark):
    rows = [("u", "a", "2"), (None, "a", "1"), (" ", "a", "1"), ("u", None, "1")]
    rows += [("u", "b", count) for count in ("0", "-3", "many", "NaN", None)]
    census = take_census(cleaned(spark, rows, "user string, item string, count string"))
    assert census.dropped == {
        "no user": 2,
        "no item": 1,
        "count is not a number": 3,
        "count is 0 or less": 2,
    }
    assert (census.rows, census.catalogue.ids.to_pylist(), census.counts[0]) == (1, ["a"], 2)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("timestamp", datetime.datetime(1970, 1, 2, tzinfo=datetime.UTC)),
        ("date", datetime.date(1970, 1, 2)),
        ("long", 86_400),
        ("string", "1970-01-02T00:00:00Z"),
        ("string", "86400"),
    ],
)
def test_times_become_seconds(spark, kind, value):
    events = cleaned(spark, [(1, 2, value)], f"user int, item int, timestamp {kind}")
    assert events.first().time == 86_400


def test_a_low_rating_is_seen_but_not_liked(spark):
    rows = [(1, 1, 3.6), (1, 2, 3.7), (1, 3, None)]
    events = cleaned(spark, rows, "user int, item int, rating float", min_rating=3.7)
    assert [(row["count"], row.problem) for row in events.collect()] == [(0, 0), (1, 0), (1, 0)]


@pytest.mark.parametrize(
    ("schema", "options", "message"),
    [
        ("who int, item int", {}, "no user column; the columns are 'who', 'item'.*--user-col"),
        ("user int, item int", {"time_col": "when"}, "no column 'when'"),
        ("user int, item int", {"min_rating": 3}, "no rating column"),
        ("user_id int, userId int, item int", {}, "'user_id', 'userId' could each be"),
        ("user array<int>, item int", {}, "ids must be integers or text"),
    ],
)
def test_unusable_columns_are_named(spark, schema, options, message):
    with pytest.raises(InputError, match=message):
        cleaned(spark, [], schema, **options)
