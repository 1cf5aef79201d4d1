"""From the user's table to events with fixed columns. Inner stages trust the result."""

from collections.abc import Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from cflib.columns import find_column, require_column
from cflib.errors import InputError
from cflib.options.events import EventOptions

# Why a row is dropped. The `problem` column holds a position in this list, and 0 for none.
PROBLEMS = (
    "",
    "no user",
    "no item",
    "count is not a number",
    "count is 0 or less",
    "rating is not a finite number",
)
# Sums of counts stay far inside float32.
MAX_COUNT = 1e12


def clean_events(
    table: DataFrame,
    options: EventOptions,
    more_columns: Mapping[str, str] | None = None,
    more_problems: Mapping[str, str] | None = None,
) -> DataFrame:
    """Rename and cast. No row is dropped yet, so that one scan can count both items and problems.

    Out: user, item, problem; time (seconds, or the user's own unit) and count where the input
    has them. A rating under `min_rating` makes the count 0.
    """
    user, item = (_id(table, _column(table, role, options, True)) for role in ("user", "item"))
    time, count = (_column(table, role, options) for role in ("time", "count"))
    columns = {"user": user, "item": item}
    problems = {"no user": f"{user} IS NULL", "no item": f"{item} IS NULL"}
    if time:
        columns["time"] = _time(table, time)
    if count:
        number = number_in(table, count)
        problems["count is not a number"] = f"{number} IS NULL"
        problems["count is 0 or less"] = f"{number} <= 0"
        columns["count"] = f"float(least({number}, {MAX_COUNT}))"
    if options.min_rating is not None:
        rating = number_in(table, _column(table, "rating", options, True))
        disliked = f"float({rating}) < float({options.min_rating!r}D)"
        columns["count"] = f"float(if({disliked}, 0, {columns.get('count', 1)}))"
    columns |= more_columns or {}
    problems |= more_problems or {}
    cases = " ".join(f"WHEN {test} THEN {PROBLEMS.index(why)}" for why, test in problems.items())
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


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _column(table: DataFrame, role: str, options: EventOptions, required: bool = False) -> str:
    """The column's name, or "" for an optional one that is absent."""
    chosen = getattr(options, f"{role}_col")
    if required or chosen is not None:
        return require_column(role, table.columns, chosen)
    return find_column(role, table.columns) or ""


def _id(table: DataFrame, name: str) -> str:
    kind, column = table.schema[name].dataType, quoted(name)
    if isinstance(kind, T.StringType):
        return f"if(trim({column}) = '', NULL, {column})"
    if isinstance(kind, T.IntegralType) or (isinstance(kind, T.DecimalType) and kind.scale == 0):
        return column
    raise InputError(
        f"Column {name!r} holds {kind.simpleString()} values, and ids must be integers or text. "
        "Cast it, or name another column."
    )


def number_in(table: DataFrame, name: str, decimal: str | None = None) -> str:
    """SQL for the column as a finite double, else null."""
    kind = table.schema[name].dataType
    if not isinstance(kind, T.NumericType | T.StringType):
        raise InputError(
            f"Column {name!r} holds {kind.simpleString()} values, not numbers. "
            "Cast it, or name another column."
        )
    number = f"try_cast({quoted(name)} AS double)"
    return f"if(abs({number}) < double('inf'), {number}, NULL)"


def _time(table: DataFrame, name: str) -> str:
    kind = table.schema[name].dataType
    seconds = f"double(try_cast({quoted(name)} AS timestamp))"
    if isinstance(kind, T.TimestampType | T.TimestampNTZType | T.DateType):
        return seconds
    if isinstance(kind, T.StringType):
        return f"coalesce({number_in(table, name)}, {seconds})"
    return number_in(table, name)
