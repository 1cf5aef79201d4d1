"""The window of time that `since` and `until` set."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from cflib.errors import InputError
from cflib.lake.cleaning.numbers import PLAIN
from cflib.lake.cleaning.times import Times
from cflib.lake.sql import quoted

SPAN_UNITS = {"h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
# Seconds since 1970 for the years 1973 to 2286. Finer units are these times 1,000, and so on.
_EPOCH_RANGE = (1e8, 1e10)


def before(table: DataFrame, times: Times, until: str) -> DataFrame:
    """The rows before `until`, and those with no time.

    The column itself is compared where its type allows, so that Spark skips files and row groups.
    """
    end = _moment(table, times, "--until", until)
    kind, column = table.schema[times.name].dataType, quoted(times.name)
    if isinstance(kind, T.TimestampType):
        limit = f"timestamp_micros({round(end * 1e6)})"
    elif isinstance(kind, T.TimestampNTZType):
        limit = f"TIMESTAMP_NTZ '{datetime(1970, 1, 1) + timedelta(seconds=end)}'"
    elif isinstance(kind, T.DateType):
        limit = f"date_from_unix_date({math.ceil(end / SPAN_UNITS['d'])})"
    elif isinstance(kind, T.IntegralType) and not times.dated:
        limit = str(math.ceil(end))
    else:
        column, limit = times.sql, f"{end!r}D"
    return table.where(f"{column} < {limit} OR {column} IS NULL")


def is_older(table: DataFrame, times: Times, since: str) -> str:
    """SQL: the row is from before `since`. A span counts back from the newest event."""
    span = re.fullmatch(rf"(\d+(?:\.\d+)?) ?([{''.join(SPAN_UNITS)}])", since.lower())
    if span is None:
        return f"{times.sql} < {_moment(table, times, '--since', since)!r}D"
    unit = _unit(table, times) or _refuse_own_unit(times, "--since")
    # One stray date far in the future must not push every other event out of the window.
    horizon = (datetime.now(UTC) + timedelta(days=1)).timestamp() * unit
    plausible = f"max(if({times.sql} < {horizon!r}D, {times.sql}, NULL))"
    newest = _value(table, f"coalesce({plausible}, max({times.sql}), 0D)")
    return f"{times.sql} < {newest - float(span[1]) * SPAN_UNITS[span[2]] * unit!r}D"


def _moment(table: DataFrame, times: Times, flag: str, given: str) -> float:
    """A date or a number, in the unit of `times`."""
    is_number, seconds = re.match(PLAIN, given), _seconds(given)
    if seconds is not None and (unit := _unit(table, times)):
        return seconds * unit
    if is_number and math.isfinite(float(given)) and not times.dated:
        return float(given)
    if seconds is not None:
        _refuse_own_unit(times, flag)
    if is_number and 0 <= float(given) < _EPOCH_RANGE[1]:
        return float(given)
    span = ", or a span such as 90d (h, d, w or y)" if flag == "--since" else ""
    raise InputError(
        f"{flag} must be a date such as 2024-03-01 or 2024-03-01T12:00+01:00{span}, not {given!r}."
    )


def _seconds(given: str) -> float | None:
    # Python would read some longer runs of digits as a date and a time.
    if len(given) == len("20240301") or not re.match(PLAIN, given):
        with suppress(ValueError):
            moment = datetime.fromisoformat(given)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _unit(table: DataFrame, times: Times) -> float | None:
    """Steps of `times` in a second; None if they do not look like steps since 1970."""
    if times.dated:
        return 1
    typical = _value(table, f"coalesce(percentile_approx({times.sql}, 0.5, 100), 1e9D)")
    low, high = _EPOCH_RANGE
    return next((unit for unit in (1, 1e3, 1e6, 1e9) if low <= typical / unit < high), None)


def _value(table: DataFrame, aggregate: str) -> float:
    return table.selectExpr(aggregate).collect()[0][0]


def _refuse_own_unit(times: Times, flag: str) -> NoReturn:
    raise InputError(
        f"Column {times.name!r} holds numbers that are not epoch times, so give {flag} as a number "
        "in the same unit. If they are dates such as 20240301, add --time-format yyyyMMdd."
    )
