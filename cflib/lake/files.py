"""Files and folders on any file system that Spark can reach."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from cflib.errors import InputError


class Location:
    """A path or URI, resolved as Spark would resolve it."""

    def __init__(self, spark: SparkSession, path: str | Path) -> None:
        self.spark = spark
        self.shown = str(path)
        self._hadoop: Any = spark._jvm.org.apache.hadoop.fs  # type: ignore[union-attr]
        try:
            given = self._hadoop.Path(str(path))
            self._system = given.getFileSystem(spark._jsc.hadoopConfiguration())
        except Exception as error:
            raise InputError(
                f"Cannot reach {path}: {first_line(error)}. Check the path."
            ) from error
        self._path = self._system.makeQualified(given)
        self.uri: str = self._path.toString()
        if self.uri.startswith("file:"):
            # The wrapper adds .crc files, and then refuses a file that another tool has touched.
            self._system = self._system.getRawFileSystem()

    def __truediv__(self, name: str) -> "Location":
        return Location(self.spark, f"{self.shown.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.shown

    @property
    def name(self) -> str:
        return self._path.getName()

    def sibling(self, name: str) -> "Location":
        return Location(self.spark, f"{self.uri.rpartition('/')[0]}/{name}")

    def exists(self) -> bool:
        return self._system.exists(self._path)

    def is_folder(self) -> bool:
        return self._system.isDirectory(self._path)

    def names(self) -> list[str]:
        """What a folder holds."""
        return sorted(status.getPath().getName() for status in self._system.listStatus(self._path))

    def matches(self) -> list["Location"]:
        """The existing paths that this glob stands for."""
        found = self._system.globStatus(self._path) or []
        return [Location(self.spark, status.getPath().toString()) for status in found]

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this path or lies under it, through symbolic links too."""
        return f"{other._resolved()}/".startswith(f"{self._resolved().rstrip('/')}/")

    def _resolved(self) -> str:
        local = self.uri.removeprefix("file:")
        return self.uri if local == self.uri else str(Path(local).resolve())

    def make_folder(self) -> None:
        try:
            made = self._system.mkdirs(self._path)
        except Py4JJavaError:
            made = False
        if not made:
            raise InputError(f"Cannot create the folder {self}. Choose a place you may write to.")

    def remove(self) -> None:
        self._system.delete(self._path, True)

    def move_to(self, target: "Location") -> None:
        # Hadoop would move this folder inside a target that exists.
        if target.exists() or not self._system.rename(self._path, target._path):
            raise OSError(f"Could not move {self} to {target}.")

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A local path to write a file or folder at, which is then copied here."""
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, "content")
            yield local
            source = Location(self.spark, f"file:{local}")
            source._copy_to(self)

    @contextmanager
    def reading(self) -> Iterator[Path]:
        """A local copy of this file or folder."""
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, "content")
            self._copy_to(Location(self.spark, f"file:{local}"))
            yield local

    def _copy_to(self, target: "Location") -> None:
        settings = self.spark._jsc.hadoopConfiguration()
        self._hadoop.FileUtil.copy(
            self._system, self._path, target._system, target._path, False, settings
        )

    def write_json(self, content: Any) -> None:
        with self.writing() as local:
            local.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")

    def read_json(self) -> Any:
        with self.reading() as local:
            return json.loads(local.read_bytes())


def first_line(error: Exception) -> str:
    """The gist of an error from the JVM, without its stack trace."""
    cause = getattr(error, "java_exception", None)
    return str(error if cause is None else cause.getMessage()).strip().split("\n")[0].rstrip(".")
