"""From the user's table to events with fixed columns. Inner stages trust the result."""

from collections.abc import Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from cflib.columns import IGNORED, find_column, require_column
from cflib.errors import InputError
from cflib.lake.cleaning.numbers import number_in
from cflib.lake.cleaning.times import read_times
from cflib.lake.cleaning.window import before, is_older
from cflib.lake.sql import has_value, quoted
from cflib.options.events import EventOptions

# Why a row is dropped. The `problem` column holds a position in this list, and 0 for none.
PROBLEMS = (
    "",
    "no user",
    "no item",
    "count is not a number",
    "count is 0 or less",
    "rating is not a finite number",
    "time cannot be read",
    "id is not a whole number that a float holds exactly",
    "id is not UTF-8 text",
)
# Sums of counts stay far inside float32.
MAX_COUNT = 1e12
# From here on a float may be a rounded id, which different users or items then share.
_EXACT_BELOW = {T.FloatType(): 2**24, T.DoubleType(): 2**53}


def clean_events(
    table: DataFrame,
    options: EventOptions,
    more_columns: Mapping[str, str] | None = None,
    more_problems: Mapping[str, str] | None = None,
) -> DataFrame:
    """Rename and cast. No row is dropped yet, so that one scan can count both items and problems.

    Out: user, item, problem; time (seconds, or the user's own unit) and count where the input
    has them. A rating under `min_rating`, or a time before `since`, makes the count 0. Rows from
    `until` on are not read.
    """
    ids = {role: _column(table, role, options, True) for role in ("user", "item")}
    if ids["user"] == ids["item"]:
        raise InputError(
            f"Column {ids['user']!r} cannot be both user and item. Check --user-col and --item-col."
        )
    columns = {role: _id(table, name) for role, name in ids.items()}
    problems = [problem for name in ids.values() for problem in _id_problems(table, name)]
    problems += [(f"no {role}", f"{columns[role]} IS NULL") for role in ids]
    only_seen = []
    if time := _column(table, "time", options, bool(options.since or options.until)):
        times = read_times(table, time, options)
        columns["time"] = times.sql
        if times.unreadable:
            problems.append(("time cannot be read", times.unreadable))
        if options.until:
            table = before(table, times, options.until)
        if options.since:
            only_seen.append(is_older(table, times, options.since))
    if count := _column(table, "count", options):
        number = number_in(table, count, options.decimal)
        problems.append(("count is not a number", f"{number} IS NULL"))
        problems.append(("count is 0 or less", f"{number} <= 0"))
        columns["count"] = f"float(least({number}, {MAX_COUNT}))"
    if options.min_rating is not None:
        name = _column(table, "rating", options, True)
        rating = number_in(table, name, options.decimal)
        only_seen.append(f"float({rating}) < float({options.min_rating!r}D)")
        unreadable = f"{rating} IS NULL AND {has_value(f'string({quoted(name)})')}"
        problems.append(("rating is not a finite number", unreadable))
    if only_seen:
        columns["count"] = f"float(if({' OR '.join(only_seen)}, 0, {columns.get('count', 1)}))"
    columns |= more_columns or {}
    problems += (more_problems or {}).items()
    cases = " ".join(f"WHEN {test} THEN {PROBLEMS.index(why)}" for why, test in problems)
    columns["problem"] = f"CASE {cases} ELSE 0 END"
    return table.selectExpr(*(f"{sql} AS `{name}`" for name, sql in columns.items()))


def ids_as(table: DataFrame, name: str, id_type: T.DataType) -> str:
    """SQL for a column of ids in another type, by way of their text; null where they do not fit."""
    if table.schema[name].dataType == id_type:
        return _id(table, name)
    return f"try_cast(string({_id(table, name)}) AS {id_type.simpleString()})"


def with_id_type(events: DataFrame, name: str, id_type: T.DataType) -> DataFrame:
    if events.schema[name].dataType == id_type:
        return events
    return events.withColumn(name, F.expr(ids_as(events, name, id_type)))


def _column(table: DataFrame, role: str, options: EventOptions, required: bool = False) -> str:
    """The column's name, or "" for an optional one that is absent."""
    chosen = getattr(options, f"{role}_col")
    if chosen == IGNORED and not required:
        return ""
    if required or chosen is not None:
        return require_column(role, table.columns, chosen)
    return find_column(role, table.columns) or ""


def _id(table: DataFrame, name: str) -> str:
    """Whole floats become integers: pandas turns a column of ids with one gap into floats."""
    kind, column = table.schema[name].dataType, quoted(name)
    if isinstance(kind, T.StringType):
        return f"if(trim({column}) = '', NULL, {column})"
    if isinstance(kind, T.IntegralType) or (isinstance(kind, T.DecimalType) and kind.scale == 0):
        return column
    if isinstance(kind, T.DecimalType):
        return f"if({column} % 1 = 0, cast({column} AS decimal({kind.precision}, 0)), NULL)"
    if isinstance(kind, T.FloatType | T.DoubleType):
        exact = f"{column} % 1 = 0 AND abs({column}) < {_EXACT_BELOW[kind]}"
        return f"if({exact}, try_cast({column} AS bigint), NULL)"
    raise InputError(
        f"Column {name!r} holds {kind.simpleString()} values, and ids must be integers or text. "
        "Cast it, or name another column."
    )


def _id_problems(table: DataFrame, name: str) -> list[tuple[str, str]]:
    """Ids that were damaged on their way here, and so may no longer be distinct."""
    kind, column = table.schema[name].dataType, quoted(name)
    if isinstance(kind, T.StringType):
        return [("id is not UTF-8 text", f"contains({column}, '\ufffd')")]
    if isinstance(kind, T.FractionalType):
        inexact = f"{_id(table, name)} IS NULL AND {column} IS NOT NULL AND NOT isnan({column})"
        return [("id is not a whole number that a float holds exactly", inexact)]
    return []
