"""Item counts, and the rows that are dropped."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cflib.columns import IGNORED
from cflib.data.catalogue import Catalogue
from cflib.data.descriptions import Descriptions
from cflib.data.span import mixed_units
from cflib.data.statistics import Statistics
from cflib.engine.distributed import collect_table
from cflib.engine.shipping import short_rows
from cflib.engine.workspace import Workspace
from cflib.errors import InputError
from cflib.lake.cleaning.events import PROBLEMS, columns_used, has_dates, in_units, unused_types
from cflib.stages.scan import TOTALS, Scan

# The driver and every worker hold a few arrays with a value for each item.
MAX_ITEMS = 5_000_000


@dataclass(frozen=True)
class CountedEvents:
    """Clean events, and what one scan of them finds."""

    events: DataFrame  # with counts in units of `count_unit`
    scan: Scan | None  # of just these events
    catalogue: Catalogue
    counts: np.ndarray  # (items,) float64 selections, before any refund
    rows: int  # usable rows
    dropped: dict[str, int]  # the other rows, by reason
    # The count that is one whole pick: 1, or the largest in a log that has only smaller ones.
    count_unit: float = 1.0
    other_types: list[str] = field(default_factory=list)  # of event, as `with_kinds` numbers them
    described: tuple[Catalogue, Descriptions] | None = None  # with the items that have no events

    @property
    def listable(self) -> Catalogue:
        return self.catalogue if self.described is None else self.described[0]


def item_counts(totals: DataFrame) -> DataFrame:
    """In and out: item, problem, rows, picks, largest. Out has one row an item and problem."""
    sums = (F.expr(f"{join}({name}) AS {name}") for name, join in TOTALS.items())
    return totals.groupBy("item", "problem").agg(*sums)


def count_items(events: DataFrame, workspace: Workspace) -> CountedEvents:
    """Count items and dropped rows. The driver receives one row an item."""
    with short_rows(events):
        scan, most_rows = Scan.of(events, workspace), MAX_ITEMS + len(PROBLEMS)
        table = collect_table(item_counts(scan.totals).limit(most_rows))
    if table is None:
        raise no_usable_rows({})
    by_problem = table.group_by("problem").aggregate([("rows", "sum")]).to_pylist()
    rows, dropped = _usable_and_dropped({row["problem"]: row["rows_sum"] for row in by_problem})
    if not rows:
        raise no_usable_rows(dropped)
    if len(table) - len(dropped) > MAX_ITEMS:
        raise InputError(
            f"The input has more than {MAX_ITEMS:,} distinct items, which is cflib's limit. "
            "Check --item-col, or leave out the rarest items."
        )
    table = table.filter(pc.field("problem") == 0)
    table = table.take(pc.sort_indices(table["item"].cast(pa.string())))
    catalogue = Catalogue(table["item"].combine_chunks(), events.schema["item"].dataType)
    largest = pc.max(table["largest"]).as_py()
    unit = largest if 0 < largest < 1 else 1.0
    counts = table["picks"].to_numpy()
    if unit != 1:  # the scan holds the counts as they came
        workspace.release(scan.kept.frame)
    kept = scan if unit == 1 else None
    return CountedEvents(in_units(events, unit), kept, catalogue, counts, rows, dropped, unit)


def described(events: DataFrame, statistics: Statistics) -> dict[str, Any]:
    """For run.json: the columns that these clean events came from, and the times that they span."""
    columns = columns_used(events)
    if examples := mixed_units(statistics.times):
        raise InputError(
            f"Column {columns['time']!r} holds epoch times in different units, such as "
            f"{examples[0]:.0f} and {examples[1]:.0f}. Convert them to one, or do without times: "
            f"--time-col {IGNORED}."
        )
    found: dict[str, Any] = {
        "columns": columns,
        "span": statistics.span.recorded(has_dates(events)),
    }
    if statistics.has_times and not statistics.has_clock:
        found["times_are_an_order"] = True
    if types := unused_types(events):
        found["unused_event_column"] = types
    return found


def count_rows(events: DataFrame, scan: Scan | None = None) -> tuple[int, dict[str, int]]:
    """The usable rows, and the others by reason."""
    totals = scan.totals if scan else events.selectExpr("problem", "1 AS rows")
    by_problem = totals.groupBy("problem").sum("rows").collect()  # one row a reason
    return _usable_and_dropped({row[0]: row[1] for row in by_problem})


def no_usable_rows(dropped: dict[str, int]) -> InputError:
    if not dropped:
        return InputError(
            "The input has no rows. Check the path, that the log was loaded, "
            "and any --where or --until."
        )
    return InputError(
        f"The input has no usable rows ({reasons_for(dropped)}). Check the column options."
    )


def reasons_for(dropped: dict[str, int]) -> str:
    return ", ".join(f"{why}: {rows:,}" for why, rows in dropped.items())


def dropped_line(dropped: dict[str, int], rows: str = "rows") -> str:
    return f"Dropped {sum(dropped.values()):,} {rows} ({reasons_for(dropped)})."


def _usable_and_dropped(rows: dict[int, int]) -> tuple[int, dict[str, int]]:
    return rows.get(0, 0), {PROBLEMS[problem]: rows[problem] for problem in sorted(rows) if problem}
