"""Delimited text as people save it. Spark parses; the first lines say how."""

import csv
import re
from collections.abc import Sequence
from functools import reduce
from operator import add, and_

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from cflib.columns import unnamed
from cflib.errors import InputError
from cflib.lake.reading.failures import refusal
from cflib.lake.reading.layout import NO_SEPARATOR, Layout, Row, find_layout, has_quoting
from cflib.lake.sql import SAMPLE_ROWS, quoted

# How files of other kinds begin, and what to do about them.
_SIGNATURES = {
    "PAR1": "is Parquet, not text. Give --format parquet",
    "ORC\n": "is ORC, not text. Give --format orc",
    "PK\x03\x04": "is a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    "\x1f\ufffd": "is compressed. End its name with .gz",
    '{"': "is JSON, not delimited text. Give --format json",
}


def read_delimited(
    spark: SparkSession,
    uri: str,
    shown: str,
    given: dict[str, str],
    named: Sequence[str],
    id_list: bool,
) -> DataFrame:
    """Every column as text, with no title, header or blank rows. `given` options win."""
    given = {key.lower(): value for key, value in given.items()}
    if given.get("encoding", "").lower().startswith(("utf-16", "utf-32")):
        given.setdefault("multiline", "true")  # Spark cannot split these into lines as bytes
    separator = given.pop("sep", given.pop("delimiter", "")).replace("\\t", "\t")
    has_header = {"true": True, "false": False}.get(given.pop("header", "").lower())
    drop_broken = given.pop("mode", "").upper() == "DROPMALFORMED"

    lines = _lines(spark, uri, given)
    head = [row.value for row in lines.take(SAMPLE_ROWS) if (row.value or "").strip()]
    _refuse_other_content(head, shown, id_list)
    try:
        layout = find_layout(head, named, separator, has_header, id_list)
    except csv.Error as error:
        raise InputError(f"{shown} is not delimited text ({error}). Check --format.") from error

    options = {
        "sep": layout.separator,
        "quote": '"' if has_quoting(layout.separator) else "",
        # Spark's own writer escapes a quote with a backslash; the others double it.
        "escape": "\\" if any(re.search(r'\\"\w', line) for line in head) else '"',
        "ignoreleadingwhitespace": "true",
        "ignoretrailingwhitespace": "true",
    } | given
    if "multiline" not in options and options["quote"] == '"':
        options |= _line_break_options(lines, shown, layout.separator, options["escape"])
    # The first spare column catches a field too many. While the second goes unused, Spark pads
    # short rows itself, and does not throw an exception for each.
    names = [unnamed(position) for position in range(layout.width + 2)]
    table = spark.read.options(**options).csv(uri, ", ".join(f"{name} string" for name in names))
    if options.get("multiline", "").lower() == "true":
        # Only Spark's line reader removes a byte-order mark.
        table = table.withColumn(names[0], F.regexp_replace(names[0], '^\ufeff"?(.*?)"?$', "$1"))
    rows = table.where(_is_data(layout, shown, drop_broken))
    return rows.select(*_named_columns(layout, partitions=table.columns[len(names) :]))


def _lines(spark: SparkSession, uri: str, given: dict[str, str]) -> DataFrame:
    """Out: value; one row a line."""
    reader = spark.read.options(**given)
    if "encoding" not in given:
        return reader.text(uri).select("value")
    return reader.csv(uri, "value string", sep=NO_SEPARATOR, quote="").select("value")


def _refuse_other_content(head: list[str], shown: str, id_list: bool) -> None:
    if not head:
        if id_list:
            return
        raise InputError(f"{shown} is empty. Check the path, and that the export finished.")
    is_binary = any("\0" in line for line in head)
    for start, problem in _SIGNATURES.items():
        if f"{head[0]}\n".startswith(start) and (is_binary or not start[:3].isalpha()):
            raise InputError(f"{shown} {problem}.")
    if re.search(r"[\0\x02-\x08\x0e-\x1a]", head[0].strip("\0")):
        raise InputError(
            f"{shown} is not UTF-8 text. Save it as UTF-8, or give its --format, or its encoding, "
            "as in --reader-option encoding=UTF-16."
        )


def _line_break_options(
    lines: DataFrame, shown: str, separator: str, escape: str
) -> dict[str, str]:
    """Options for fields that span lines, if any does: they keep Spark from splitting a file."""
    inside = r'(?:[^"]|"")*+' if escape == '"' else r'(?:[^"\\]|\\.)*+'
    gap = f"\\Q{separator}\\E"
    field = f' *+(?:"{inside}"|(?!"))(?:(?!{gap}).)*+'
    left_open = F.col("value").rlike(f'^(?:{field}{gap})*+ *+"{inside}$')
    found = lines.where(F.col("value").contains('"') & left_open).take(1)
    if not found:
        return {}
    unpaired = F.regexp_count("value", F.lit(r'"' if escape == '"' else r'(?<!\\)"')) % 2 == 1
    if len(lines.where(F.col("value").contains('"') & unpaired).take(2)) < 2:
        raise InputError(
            f"In {shown} a quote is never closed: {found[0].value[:80]!r}. Repair the line, or "
            "if quotes are part of the text, add --reader-option quote="
        )
    return {"multiline": "true", "unescapedquotehandling": "RAISE_ERROR"}


def _is_data(layout: Layout, shown: str, drop_broken: bool) -> Column:
    """False for titles, headers and blank rows; an error for a row that would be misread."""
    fields = [F.col(unnamed(position)) for position in range(layout.width + 1)]

    def equals(row: Row) -> Column:
        same = (
            F.lower(F.trim(field)) == value.lower() if value else F.nvl(field, F.lit("")) == ""
            for field, value in zip(fields, [*row, *[""] * len(fields)], strict=False)
        )
        return reduce(and_, same)

    def refused(problem: str, cure: str) -> Column:
        row = F.substring(F.concat_ws(layout.separator, *fields), 1, 80)
        return refusal(F.concat(F.lit(f"In {shown} the row '"), row, F.lit(f"' {problem}. {cure}")))

    kept = F.when(F.coalesce(*fields).isNull(), False)
    for row in layout.title if layout.header is None else [*layout.title, layout.header]:
        kept = kept.when(equals(row), False)
    if layout.header is not None and layout.width > 1:
        names = sorted({case for n in layout.header if n for case in (n, n.lower(), n.upper())})
        named = reduce(add, (F.when(field.isin(names), 1).otherwise(0) for field in fields))
        is_header = named > max(1, layout.width // 2)
        cure = "Give all files the same columns, in the same order."
        kept = kept.when(is_header, refused("is a header that differs from the first", cure))
    cure = (
        "Quote fields that hold the separator, or skip such rows of --input with "
        "--reader-option mode=DROPMALFORMED."
    )
    too_long = F.lit(False) if drop_broken else refused(f"has over {layout.width} fields", cure)
    return kept.when(fields[-1] != "", too_long).otherwise(True)


def _named_columns(layout: Layout, partitions: list[str]) -> list[Column]:
    columns: dict[str, Column] = {}
    for position in range(layout.width):
        field = F.col(unnamed(position))
        if layout.holds_whole_floats(position):
            field = F.regexp_replace(field, r"(?<=\d)\.0$", "")
        name = layout.header[position] if layout.header else ""
        if not name or name.lower() in map(str.lower, columns):
            name += unnamed(position)
        columns[name] = field.alias(name)
    taken = {name.lower() for name in columns}
    return [*columns.values(), *(F.col(quoted(p)) for p in partitions if p.lower() not in taken)]
