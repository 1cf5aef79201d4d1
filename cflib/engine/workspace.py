"""Where a job keeps the tables that it reads more than once."""

import uuid
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Self

from pyspark import StorageLevel
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from cflib.errors import InputError
from cflib.lake.files import Location
from cflib.lake.systems import is_connect


class Workspace:
    """Materialises tables and cuts their plans; leaving the `with` block frees them all.

    With `scratch`, tables are Parquet files in a new folder under it, and outlive the loss of an
    executor. Without, they are kept in the executors' memory and local disks, which is faster.
    """

    def __init__(self, spark: SparkSession, scratch: str | None = None) -> None:
        self.spark = spark
        self._folder = None
        if scratch is not None:
            self._folder = Location(spark, scratch) / f"cflib-{uuid.uuid4().hex}"
            self._folder.make_folder()
        self._kept: list[tuple[DataFrame, Callable[[], object]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        # What broke the job may break the tidying too, and the first failure is the one to report.
        with suppress(Exception) if failure else nullcontext():
            for table, _ in list(self._kept):
                self.release(table)
            if self._folder is not None:
                self._folder.remove()

    def checkpoint(self, table: DataFrame, bulky: bool = False) -> DataFrame:
        """The same rows, computed once, with no lineage. The next action may do the computing.

        A `bulky` table goes straight to local disks, and leaves the heap to the others.
        """
        level = StorageLevel.DISK_ONLY if bulky else None
        if self._folder is None and is_connect(self.spark):
            kept = self._connect_checkpoint(table, level)
            # The server frees it when the last reference goes.
            self._kept.append((kept, lambda: None))
        elif self._folder is None:
            kept = table.localCheckpoint(eager=False, storageLevel=level)
            # A checkpoint ignores `DataFrame.unpersist`; only its RDD can free it.
            rdd = kept._jdf.queryExecution().logical().rdd()
            self._kept.append((kept, lambda: rdd.unpersist(False)))
        else:
            files = self._folder / uuid.uuid4().hex
            kept = self._through_files(table, files)
            self._kept.append((kept, files.remove))
        return kept

    def release(self, table: DataFrame) -> None:
        """Free a table that `checkpoint` returned."""
        position = next(i for i, (kept, _) in enumerate(self._kept) if kept is table)
        self._kept.pop(position)[1]()

    def _through_files(self, table: DataFrame, files: Location) -> DataFrame:
        """Files that the driver cannot see would otherwise read as fewer rows, with no error."""
        written = Observation()
        table.observe(written, F.expr("count(*) AS rows")).write.parquet(files.uri)
        kept = files.read_parquet(table.schema)
        if (found := kept.count()) < written.get["rows"]:
            raise InputError(
                f"{written.get['rows']:,} rows were written to {files}, and {found:,} are there. "
                "Put the output and --scratch on storage that all executors and the driver share."
            )
        return kept

    def _connect_checkpoint(self, table: DataFrame, level: StorageLevel | None) -> DataFrame:
        try:
            return table.localCheckpoint(eager=False, storageLevel=level)
        except NotImplementedError as error:
            raise InputError(
                "This Spark Connect session cannot keep working tables in memory. Give `scratch`: "
                "a folder that both the client and the executors can reach."
            ) from error
