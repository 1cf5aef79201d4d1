"""A result that tasks make in Arrow batches: a DataFrame for the library, or files for a job."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from cflib.data.arrays import tables_of
from cflib.engine.distributed import Batches, Distributed
from cflib.lake.files import Location
from cflib.lake.systems import is_local

# Counts some of a batch's rows.
Tally = Callable[[pa.RecordBatch], int]
# Their values seldom repeat, so a dictionary would only cost time.
VARIED = ("user", "score", "prediction")
CODEC = "spark.sql.parquet.compression.codec"
ROW_GROUP = 1_000_000


@dataclass(frozen=True)
class Rows:
    """A batch may have further columns after those of `schema`, which are only there to count."""

    batches: Distributed[pa.RecordBatch]
    schema: StructType

    @classmethod
    def of[T](
        cls, values: Distributed[T], function: Callable[[T], Batches], schema: StructType
    ) -> Self:
        def each(pairs: Iterable[tuple[int, T]]) -> Iterator[tuple[int, pa.RecordBatch]]:
            return ((key, batch) for key, value in pairs for batch in function(value))

        return cls(values.through(each), schema)

    def frame(self) -> DataFrame:
        return self.batches.to_rows(partial(_own_columns, self.schema.names), self.schema)

    def write(self, target: Location, **tallies: Tally) -> dict[str, int]:
        """Write Parquet files into a new folder, and return the totals of the tallies."""
        spark = target.spark
        totals: Any = spark.sparkContext.accumulator(0)

        def tallied(batch: pa.RecordBatch) -> pa.RecordBatch:
            totals.add(np.array([tally(batch) for tally in tallies.values()]))
            return batch

        rows = Rows(self.batches.map(tallied), self.schema)
        # Java takes several times as long for a row as Arrow does, but alone can reach any store.
        if is_local(spark) and target.local and spark.conf.get(CODEC) == "snappy":
            target.make_folder()
            rows._write_with_arrow(target.local)
        else:
            plain = {f"parquet.enable.dictionary#{name}": False for name in VARIED}
            rows.frame().write.options(**plain).parquet(target.uri)
        return dict(zip(tallies, np.resize(totals.value, len(tallies)).tolist(), strict=True))

    def _write_with_arrow(self, folder: Path) -> None:
        schema, write_id = to_arrow_schema(self.schema), uuid.uuid4()
        repeating = [name for name in schema.names if name not in VARIED]
        repeating.append("because.list.element.item")

        def part(number: int) -> pq.ParquetWriter:
            path = folder / f"part-{number:05}-{write_id}.snappy.parquet"
            return pq.ParquetWriter(path, schema, use_dictionary=repeating, store_schema=False)

        def write(pairs: Iterable[tuple[int, pa.RecordBatch]]) -> list[tuple[int, None]]:
            task: Any = TaskContext.get()
            with part(task.partitionId()) as writer:
                for table in tables_of((batch for _, batch in pairs), ROW_GROUP):
                    writer.write_table(table.select(schema.names).cast(schema))
            return []

        self.batches.through(write).collect()
        if not any(folder.iterdir()):  # no task had anything to read
            part(0).close()
        (folder / "_SUCCESS").touch()


def _own_columns(names: list[str], batch: pa.RecordBatch) -> Batches:
    return [batch.select(names)]
