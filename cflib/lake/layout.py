"""How a delimited file is laid out, judged from its first lines. Nothing here needs Spark."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cflib.columns import SPELLINGS, is_position, plain

# A tie goes to the earlier: commas and bars are common inside fields, and the others are not.
SEPARATORS = ("\t", "\x01", "::", ";", ",", "|")
# Never occurs in text, so that a line stays one field.
NO_SEPARATOR = "\x1f"
MAX_TITLE_ROWS = 50
# Names that only a list of ids has above it.
LIST_HEADERS = ("id", "ids", "users", "items", "userids", "itemids")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    title: list[Row]  # the rows above the table
    header: Row | None
    rows: list[Row]  # the first rows of data

    @property
    def width(self) -> int:
        if self.header is not None:
            return len(self.header)
        return _usual_width(self.rows)[0]

    def holds_whole_floats(self, position: int) -> bool:
        """Whether the column is all 17850.0 and the like, as pandas writes ids that have gaps."""
        values = [row[position] for row in self.rows if position < len(row) and row[position]]
        return bool(values) and all(re.fullmatch(r"-?\d+\.0", value) for value in values)


def find_layout(
    lines: list[str],
    named: Sequence[str] = (),
    separator: str | None = None,
    has_header: bool | None = None,
    id_list: bool = False,
) -> Layout:
    """`named` are the columns that the user asked for; an `id_list` may be one id a line."""
    known = {plain(name) for name in named if not is_position(name)}
    known.update(*SPELLINGS.values(), LIST_HEADERS if id_list else ())
    separator = separator or _separator(lines, id_list)
    rows = _split(lines, separator)
    if separator == NO_SEPARATOR or not rows:
        return _one_column(rows, known)
    scores = [len(known.intersection(map(plain, row))) for row in rows[:MAX_TITLE_ROWS]]
    width = _usual_width(rows)[0]
    start = next((i for i, row in enumerate(rows) if len(row) >= width and any(row[1:])), 0)
    best = scores.index(max(scores))
    # One usual name could be a value, as in `7,12,product`.
    if has_header is not False and scores[best] > 1:
        start, has_header = best, True
    elif has_header is None:
        has_header = _is_header(rows[start], rows[start + 1 :], known)
        if id_list and rows[start][0] and known.isdisjoint(map(plain, rows[start])):
            has_header = False
    if not has_header:
        return Layout(separator, rows[:start], None, rows[start:])
    data = [row for row in rows[start + 1 :] if row != rows[start]]
    return Layout(separator, rows[:start], rows[start], data)


def _separator(lines: list[str], id_list: bool) -> str:
    """The one that gives the most lines the same number of fields.

    csv.Sniffer cannot do this: it knows no `::`, and a title or a decimal comma misleads it.
    """
    if lines and (told := re.fullmatch(r'"?sep=(.)"?', lines[0])):
        return told[1]
    agreeing = {one: _usual_width(_split(lines, one))[1] for one in (*SEPARATORS, " ")}
    best = max(SEPARATORS, key=agreeing.__getitem__)
    if id_list:
        return best if agreeing[best] >= max(len(lines) / 2, 1) else NO_SEPARATOR
    if agreeing[best] < min(2, len(lines)) and agreeing[" "]:
        return " "
    return best if agreeing[best] else NO_SEPARATOR


def _split(lines: list[str], separator: str) -> list[Row]:
    # The csv module takes a separator of one character.
    mark = separator if len(separator) == 1 else NO_SEPARATOR
    parsed = csv.reader(
        (line.replace(separator, mark) + "\n" for line in lines),
        delimiter=mark,
        quoting=csv.QUOTE_MINIMAL if has_quoting(separator) else csv.QUOTE_NONE,
        skipinitialspace=mark != " ",
    )
    rows = ([field.strip() for field in row] for row in parsed)
    return [row for row in rows if any(row)]


def has_quoting(separator: str) -> bool:
    """In MovieLens' and Hive's formats a quote is part of the text."""
    return separator not in ("::", "\x01")


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of fields above 1, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


def _is_header(top: Row, below: list[Row], known: set[str]) -> bool:
    """A row with few usual names is a header unless a field looks like the values under it."""
    for position, field in enumerate(top):
        column = (row[position] for row in below if position < len(row) and row != top)
        if field and plain(field) not in known and _shape(field) in {"9", *map(_shape, column)}:
            return False
    return True


def _shape(value: str) -> str:
    return re.sub(r"[-+]?\d[\d.,]*", "9", value)


def _one_column(rows: list[Row], known: set[str]) -> Layout:
    """Only a usual or a chosen name makes a header, so that no id is lost as one."""
    for position, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if plain(row[0]) in known:
            return Layout(NO_SEPARATOR, rows[:position], row, rows[position + 1 :])
        is_title = " " in row[0] or not plain(row[0])
        if not is_title:
            break
    return Layout(NO_SEPARATOR, [], None, rows)
