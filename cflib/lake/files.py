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
from cflib.lake.systems import ArrowPath, HadoopPath, is_connect


class Location:
    """A path or URI, resolved as Spark would resolve it."""

    def __init__(self, spark: SparkSession, path: str | Path) -> None:
        self.spark = spark
        self.shown = str(path)
        try:
            self._path = ArrowPath(str(path)) if is_connect(spark) else HadoopPath(spark, str(path))
        except Exception as error:
            cause = first_line(error)
            raise InputError(f"Cannot reach {path}: {cause}. Check the path.") from error
        self.uri = self._path.uri

    def __truediv__(self, name: str) -> "Location":
        return Location(self.spark, f"{self.shown.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.shown

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.spark, self.uri.rpartition("/")[0] + "/")

    def exists(self) -> bool:
        return self._path.exists()

    def is_folder(self) -> bool:
        return self._path.is_folder()

    def names(self) -> list[str]:
        """What a folder holds."""
        return sorted(self._path.names())

    def matches(self) -> list["Location"]:
        """The existing paths that this glob stands for."""
        return [Location(self.spark, uri) for uri in self._path.matches()]

    def resolved(self) -> "Location":
        """The same place, with local symbolic links followed."""
        local = self.uri.removeprefix("file:")
        return self if local == self.uri else Location(self.spark, f"file:{Path(local).resolve()}")

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this path or lies under it."""
        return f"{other.resolved().uri}/".startswith(f"{self.resolved().uri.rstrip('/')}/")

    def make_folder(self) -> None:
        self._path.make_folder()
        if not self.is_folder():
            raise InputError(f"Cannot create the folder {self}. Choose a place you may write to.")

    def remove(self) -> None:
        self._path.remove()

    def move_to(self, target: "Location") -> bool:
        """Rename, unless the target exists or this path no longer does."""
        if target.exists() or not self.exists() or not self._path.move_to(target.uri):
            return False
        # If the target appeared meanwhile, Hadoop has moved this folder inside it.
        strayed = target / self.name
        return not (strayed.exists() and strayed._path.move_to(self.uri))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A local path to write a file or folder at, which is then copied here."""
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, "content")
            yield local
            self._path.upload(local)

    @contextmanager
    def reading(self) -> Iterator[Path]:
        """A local copy of this file or folder."""
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, "content")
            try:
                self._path.download(local)
            except Py4JJavaError as error:
                if "ChecksumException" not in str(error):
                    raise
                cause = first_line(error)
                raise InputError(f"{self} is damaged: {cause}. Restore it from a copy.") from error
            yield local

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
