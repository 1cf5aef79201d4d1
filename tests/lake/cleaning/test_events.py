import dataclasses
import datetime

import pytest
from helpers import counted_items

from cflib import InputError
from cflib.lake.cleaning.events import clean_events
from cflib.options.events import EventOptions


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
    counted = counted_items(cleaned(spark, rows, "user string, item string, count string"))
    assert counted.dropped == {
        "no user": 2,
        "no item": 1,
        "count is not a number": 3,
    }
    assert (counted.rows, counted.catalogue.ids.to_pylist(), *counted.counts) == (
        3,
        ["a", "b"],
        2,
        0,
    )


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
        ("user struct<id: int>, item int", {}, "ids must be integers or text"),
    ],
)
def test_unusable_columns_are_named(spark, schema, options, message):
    with pytest.raises(InputError, match=message):
        cleaned(spark, [], schema, **options)


@pytest.mark.parametrize(
    ("texts", "options", "numbers"),
    [
        (["3,5", "1.200", "1\u00a0234,5", "2"], {}, [3.5, 1200, 1234.5, 2]),
        (["3.5", "1,200", "1,234.5", "1e2"], {}, [3.5, 1200, 1234.5, 100]),
        (["1.500", " 2.000 "], {}, [1.5, 2]),
        (["1.500", "2", "0.25"], {}, [1.5, 2, 0.25]),
        (["(2)", "1.5-", "\u22123", "4"], {}, [-2, -1.5, -3, 4]),
        (["1,500"], {"decimal": "comma"}, [1.5]),
    ],
)
def test_either_decimal_mark(spark, texts, options, numbers):
    rows = [(1, 1, text) for text in texts]
    events = cleaned(spark, rows, "user int, item int, count string", **options)
    assert [row["count"] for row in events.collect()] == numbers


@pytest.mark.parametrize("text", ["1,200", "1.200"])
def test_a_mark_that_could_be_either_is_refused(spark, text):
    with pytest.raises(InputError, match=f"'{text}'.*--decimal"):
        cleaned(spark, [(1, 1, text), (1, 1, "3")], "user int, item int, count string")


def test_whole_floats_are_ids_unless_rounding_may_have_merged_them(spark):
    rows = [(1, item) for item in (17850.0, float("nan"), None, 1.5, 2.0**53, float("inf"))]
    counted = counted_items(cleaned(spark, rows, "user int, item double"))
    assert counted.catalogue.ids.cast("string").to_pylist() == ["17850"]
    assert list(counted.dropped.values()) == [2, 3]


def test_an_unreadable_rating_is_not_taken_for_a_good_one(spark):
    rows = [(1, 1, "bad"), (1, 2, "n/a"), (1, 3, "1,5")]
    events = cleaned(spark, rows, "user int, item int, rating string", min_rating=3)
    counted = counted_items(events)
    assert (list(counted.counts), counted.dropped) == ([1, 0], {"rating is not a finite number": 1})


def test_positions_and_until_do_not_carry_over_to_a_table_with_usual_names():
    fitted = EventOptions(user_col="2", item_col="1", time_col="3", until="2024-01-01", since="9d")
    assert fitted.within(["user", "item", "price"]) == EventOptions()
    assert fitted.within(["_c0", "_c1", "_c2"]) == dataclasses.replace(fitted, until=None)
