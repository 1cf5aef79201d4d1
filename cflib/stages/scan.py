"""The one scan of a log: its events as packs of arrays, and its rows counted by item."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from cflib.data.arrays import encoded, narrowed, tables_of
from cflib.engine.distributed import Batches, Distributed
from cflib.engine.tasks import width
from cflib.engine.workspace import Workspace

PACK_EVENTS = 1_000_000
# Event columns that a block keeps, where the events have them: its name and type for each, and a
# narrower type that often holds the values exactly.
CARRIED: dict[str, tuple[str, Any, Any]] = {
    "count": ("counts", np.float32, np.uint8),
    "time": ("times", np.float64, np.uint32),
    "rating": ("ratings", np.float32, np.uint8),
    "grade": ("grades", np.float32, np.uint8),
    "kind": ("kinds", np.int8, np.int8),
    "held_out": ("held_out", np.bool_, np.bool_),
}
TOTALS = {"rows": "sum", "picks": "sum", "largest": "max"}
OF_PACKS, OF_TOTALS = 0, 1
TOTALS_PER_ROW = 100_000


@dataclass(frozen=True)
class Pack:
    """Usable events as they were read. Each id is held once, however long it is."""

    users: pa.Array
    items: pa.Array
    rows: np.ndarray  # (events,) positions in `users`
    codes: np.ndarray  # (events,) positions in `items`
    columns: dict[str, np.ndarray]  # (events,) each, by their name in CARRIED

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        (users, rows), (items, codes) = encoded(table["user"]), encoded(table["item"])
        columns = {
            name: narrowed(table[name].to_numpy(), narrow)
            for name, (*_, narrow) in CARRIED.items()
            if name in table.column_names
        }
        return cls(users, items, rows, codes.astype(np.min_scalar_type(len(items))), columns)

    def totals(self) -> pa.Table:
        rows = np.bincount(self.codes)
        picks, largest = rows.astype(np.float64), np.ones(len(rows))
        if (counts := self.columns.get("count")) is not None:
            picks, largest = np.bincount(self.codes, counts.clip(min=0)), np.zeros(len(rows))
            np.maximum.at(largest, self.codes, counts.astype(np.float64))
        problems = np.zeros(len(rows), np.int8)
        return pa.table([self.items, problems, rows, picks, largest], ["item", "problem", *TOTALS])


def packs_of(events: DataFrame) -> Distributed[Pack]:
    """Lazily, so that each use reads the source."""

    def packs(batches: Batches) -> Iterator[tuple[int, Pack]]:
        return ((OF_PACKS, Pack.of(table)) for table in tables_of(batches, PACK_EVENTS))

    return Distributed(_needed(events.where("problem = 0")), width(events.sparkSession), 1, packs)


@dataclass(frozen=True)
class Scan:
    kept: Distributed  # the packs, and each task's totals, under their own keys
    item_type: T.DataType

    @classmethod
    def of(cls, events: DataFrame, workspace: Workspace) -> Self:
        read = Distributed(_needed(events, "problem"), width(events.sparkSession), 2, _scan)
        return cls(read.checkpointed(workspace, bulky=True), events.schema["item"].dataType)

    @property
    def packs(self) -> Distributed[Pack]:
        return self.kept.keys_below(OF_TOTALS)

    @property
    def totals(self) -> DataFrame:
        """Out: item (null with a problem), problem, rows, picks, largest (count); to add up."""
        schema = T.StructType().add("item", self.item_type).add("problem", "byte")
        schema.add("rows", "long").add("picks", "double").add("largest", "double")
        tables = replace(self.kept, frame=self.kept.frame.where(f"key = {OF_TOTALS}"))
        return tables.to_rows(lambda batch: [batch], schema)


def _needed(events: DataFrame, *small: str) -> DataFrame:
    # Rows that were added to the events have no kind.
    carried = (
        "nvl(kind, 0Y) AS kind" if n == "kind" else n for n in CARRIED if n in events.columns
    )
    return events.selectExpr("user", "item", *carried, *(f"tinyint({n}) AS {n}" for n in small))


def _scan(batches: Batches) -> Iterator[tuple[int, Pack | pa.RecordBatch]]:
    totals, names = [], ["item", "problem", *TOTALS]
    for table in tables_of(batches, PACK_EVENTS):
        by_problem = np.bincount(table["problem"].to_numpy())
        if len(by_problem) > 1:
            kinds = [table["item"].type, pa.int8(), pa.int64(), pa.float64(), pa.float64()]
            dropped = [
                {"problem": n, "rows": rows} for n, rows in enumerate(by_problem) if n and rows
            ]
            totals.append(pa.Table.from_pylist(dropped, pa.schema(zip(names, kinds, strict=True))))
            table = table.filter(pc.field("problem") == 0)
        if len(table):
            pack = Pack.of(table)
            totals.append(pack.totals())
            yield OF_PACKS, pack
    if totals:
        grouped = pa.concat_tables(totals).group_by(names[:2], use_threads=False)
        summed = grouped.aggregate(list(TOTALS.items())).rename_columns(names)
        # Small rows spare the heap. Uncopied, a slice would be pickled with its whole buffer.
        for batch in summed.to_batches(TOTALS_PER_ROW):
            yield OF_TOTALS, batch.take(np.arange(len(batch)))
