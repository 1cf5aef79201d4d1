"""Small helpers for writing SQL about the user's columns."""

from pyspark.sql import DataFrame

SAMPLE_ROWS = 1000
# How exports spell a time or a number that is missing.
MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "\\n", "-")


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def matches(text: str, pattern: str) -> str:
    return f"({text} RLIKE {literal(pattern)})"


def has_value(text: str) -> str:
    """Whether a text column holds something, be it readable or not."""
    return f"(lower(trim({text})) NOT IN ({', '.join(map(literal, MISSING))}))"


def sample_of(table: DataFrame, text: str) -> DataFrame:
    """Out: text; the first values that are not missing, from which to learn their spelling."""
    return table.where(has_value(text)).selectExpr(f"trim({text}) AS text").limit(SAMPLE_ROWS)


def examples_of(table: DataFrame, text: str, *patterns: str) -> list[str | None]:
    """For each pattern, the least value in the whole column that matches it. One scan."""
    least = (f"min(if({matches(text, pattern)}, {text}, NULL))" for pattern in patterns)
    return list(table.selectExpr(*least).collect()[0])
