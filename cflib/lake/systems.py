"""File systems: Hadoop's, through Spark's JVM, or Arrow's where Spark Connect leaves no JVM."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyarrow import fs
from pyspark.sql import SparkSession


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def is_local(spark: SparkSession) -> bool:
    """Whether the executors are threads of the driver."""
    return not is_connect(spark) and str(spark.sparkContext.master).partition("[")[0] == "local"


class HadoopPath:
    def __init__(self, spark: SparkSession, path: str) -> None:
        self._spark = spark
        self._hadoop: Any = spark._jvm.org.apache.hadoop.fs  # type: ignore[union-attr]
        given = self._hadoop.Path(path)
        self._system = given.getFileSystem(spark._jsc.hadoopConfiguration())
        self._path = self._system.makeQualified(given)
        self.uri: str = self._path.toString()
        if self.uri.startswith("file:"):
            # The wrapper adds .crc files, and then refuses a file that another tool has touched.
            self._system = self._system.getRawFileSystem()

    def exists(self) -> bool:
        return self._system.exists(self._path)

    def is_folder(self) -> bool:
        return self._system.isDirectory(self._path)

    def names(self) -> list[str]:
        return [status.getPath().getName() for status in self._system.listStatus(self._path)]

    def matches(self) -> list[str]:
        return [status.getPath().toString() for status in self._system.globStatus(self._path) or []]

    def make_folder(self) -> None:
        with suppress(Py4JJavaError):
            self._system.mkdirs(self._path)

    def remove(self) -> None:
        self._system.delete(self._path, True)

    def move_to(self, uri: str) -> bool:
        if not self.uri.startswith("file:"):
            return self._system.rename(self._path, self._hadoop.Path(uri))
        # Where a local rename fails, Hadoop falls back on copying, which is not atomic.
        with suppress(OSError):
            os.rename(self.uri.removeprefix("file:"), uri.removeprefix("file:"))
            return True
        return False

    def upload(self, local: Path) -> None:
        HadoopPath(self._spark, f"file:{local}")._copy_to(self)

    def download(self, local: Path) -> None:
        self._copy_to(HadoopPath(self._spark, f"file:{local}"))

    def _copy_to(self, target: "HadoopPath") -> None:
        settings = self._spark._jsc.hadoopConfiguration()
        self._hadoop.FileUtil.copy(
            self._system, self._path, target._system, target._path, False, settings
        )


class ArrowPath:
    """The client reaches the path itself, with its own credentials."""

    def __init__(self, path: str) -> None:
        if "://" in path and not path.startswith("file:"):
            self.uri = path.rstrip("/")
            self._system, self._path = fs.FileSystem.from_uri(re.sub("^s3a:", "s3:", self.uri))
        else:
            self._system = fs.LocalFileSystem()
            self._path = os.path.abspath(re.sub("^file:(//)?", "", path))
            self.uri = f"file:{self._path}"

    def exists(self) -> bool:
        return self._system.get_file_info(self._path).type != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self._system.get_file_info(self._path).type == fs.FileType.Directory

    def names(self) -> list[str]:
        return [info.base_name for info in self._system.get_file_info(fs.FileSelector(self._path))]

    def matches(self) -> list[str]:
        return [self.uri] if self.exists() else []

    def make_folder(self) -> None:
        with suppress(OSError):
            self._system.create_dir(self._path)

    def remove(self) -> None:
        if self.exists():
            (self._system.delete_dir if self.is_folder() else self._system.delete_file)(self._path)

    def move_to(self, uri: str) -> bool:
        with suppress(OSError):
            self._system.move(self._path, ArrowPath(uri)._path)
            return True
        return False

    def upload(self, local: Path) -> None:
        ArrowPath(str(local))._copy_to(self)

    def download(self, local: Path) -> None:
        self._copy_to(ArrowPath(str(local)))

    def _copy_to(self, target: "ArrowPath") -> None:
        if self.is_folder():
            target.make_folder()
        fs.copy_files(self._path, target._path, self._system, target._system)
