import calendar
from datetime import UTC, date, datetime

import pytest
from helpers import counted_items

from cflib import InputError
from cflib.lake.cleaning.events import PROBLEMS, clean_events
from cflib.options.events import EventOptions

DAY = 86_400
# New York's clocks skipped from 02:00 to 03:00 on this day.
MIDNIGHT = calendar.timegm((2024, 3, 10, 0, 0, 0))
SKIPPED = MIDNIGHT + 9000


@pytest.fixture(autouse=True)
def in_new_york(spark):
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    yield
    spark.conf.set("spark.sql.session.timeZone", zone)


def events_at(spark, values, kind="string", **options):
    rows = [(1, item, value) for item, value in enumerate(values)]
    table = spark.createDataFrame(rows, f"user int, item int, time {kind}")
    return clean_events(table.coalesce(1), EventOptions(**options))


def column(events, name):
    return [row[name] for row in events.collect()]


def test_spellings_of_a_time(spark):
    spellings = {
        "2024-03-10 02:30:00": SKIPPED,
        "2024-03-10T02:30:00.25": SKIPPED + 0.25,
        "2024-03-10T02:30:00Z": SKIPPED,
        "2024-03-10 04:30:00+02:00": SKIPPED,
        "2024-03-09 21:30:00 -0500": SKIPPED,
        "2024-03-10 02:30:00 UTC": SKIPPED,
        "2024-03-10": MIDNIGHT,
        "2024/03/10 2:30": SKIPPED,
        "10-MAR-2024 02:30:00.5": SKIPPED + 0.5,
        "March 10, 2024 2:30 PM": SKIPPED + DAY / 2,
        "10.03.2024 02:30": SKIPPED,
        "13/03/2024": MIDNIGHT + 3 * DAY,
        str(SKIPPED): SKIPPED,
        "NULL": None,
    }
    events = events_at(spark, spellings)
    assert dict(zip(spellings, column(events, "time"), strict=True)) == spellings


@pytest.mark.parametrize(
    ("kind", "value", "options", "seconds"),
    [
        ("timestamp_ntz", datetime(2024, 3, 10, 2, 30), {}, SKIPPED),
        ("date", date(2024, 3, 10), {}, MIDNIGHT),
        ("string", "3/10/2024", {"date_order": "month-first"}, MIDNIGHT),
        ("string", "10/3/24 2:30", {"time_format": "d/M/yy H:mm"}, SKIPPED),
        ("int", 20240310, {"time_format": "yyyyMMdd"}, MIDNIGHT),
    ],
)
def test_no_zone_means_utc(spark, kind, value, options, seconds):
    assert column(events_at(spark, [value], kind, **options), "time") == [seconds]


def test_one_late_date_settles_the_order_for_all(spark):
    times = column(events_at(spark, ["3/10/2024"] * 1500 + ["3/13/2024"]), "time")
    assert set(times) == {MIDNIGHT, MIDNIGHT + 3 * DAY}


def test_a_few_unreadable_times_are_counted(spark):
    counted = counted_items(events_at(spark, ["2024-03-10"] * 9 + ["2024-02-30", "soon", "", None]))
    assert (counted.rows, counted.dropped) == (11, {"time cannot be read": 2})


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["01/02/2024"], {}, "'01/02/2024'.* day and month is ambiguous.*--date-order"),
        (["13/02/2024", "02/13/2024"], {}, "both '13/02/2024' and '02/13/2024'"),
        (["08:26:00"], {}, "'08:26:00', which cannot be read.*--time-format.*--time-col none"),
        (["1"], {"time_format": "{"}, "cannot use --time-format"),
        (["2024-03-10"], {"until": "last week"}, "--until must be a date"),
        (["1", "2"], {"since": "90d"}, "not epoch times"),
    ],
)
def test_doubt_gets_a_message(spark, values, options, message):
    with pytest.raises(InputError, match=message):
        events_at(spark, values, **options)


def test_times_can_be_ignored(spark):
    assert "time" not in events_at(spark, ["morning"], time_col="none").columns


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("timestamp", lambda time: time),
        ("timestamp_ntz", lambda time: time.replace(tzinfo=None)),
        ("date", lambda time: time.date()),
        ("string", lambda time: f"{time:%Y-%m-%d}"),
        ("long", lambda time: int(time.timestamp()) * 1000),
    ],
)
def test_until_cuts_and_since_leaves_older_events_seen(spark, kind, spell):
    days = [spell(datetime(2024, 3, day, tzinfo=UTC)) for day in (1, 2, 3, 4)]
    for since in ("2024-03-02", "1d"):
        events = events_at(spark, [*days, None], kind, since=since, until="2024-03-04")
        found = [(row.item, row["count"], PROBLEMS[row.problem]) for row in events.collect()]
        assert found[:3] == [(0, 0, ""), (1, 1, ""), (2, 1, "")]
        assert found[3:] == [(4, 1, "no time to compare with --until")]


@pytest.mark.parametrize("strays", [[400], [130, 200, 400], [125] * 5])
def test_a_span_does_not_follow_a_trickle_past_the_log(spark, strays):
    days = [*range(100)] * 10 + strays
    table = spark.createDataFrame([(1, 1, day) for day in days], "user int, item int, day int")
    table = table.selectExpr("user", "item", "date_add('2020-01-01', day) AS time")
    with pytest.raises(InputError, match="in the 20d up to 2020-04-09"):
        clean_events(table, EventOptions(since="20d"))
    forced = clean_events(table, EventOptions(since="20d", force=True))
    assert sum(column(forced, "count")) == strays.count(max(strays))


def test_a_span_ignores_a_stray_date_in_the_future(spark):
    events = events_at(spark, ["2020-01-01", "2024-03-10", "9999-12-31"], since="90d")
    assert column(events, "count") == [0, 1, 1]


def test_a_window_in_the_columns_own_unit(spark):
    assert column(events_at(spark, [1, 2, 3], "int", since=2, until=3), "count") == [0, 1]
