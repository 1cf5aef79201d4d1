"""Progress on standard error: one line a stage, redrawn on a terminal and plain in a log."""

import logging
import sys
import time
from collections.abc import Callable
from typing import Self

from cflib import progress


class Display(logging.Handler):
    """Shows the stages, and keeps their seconds for run.json."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = {}
        self._started = time.monotonic()
        self._terminal = sys.stderr.isatty()
        self.on_start: Callable[[str], object] = lambda stage: None

    def __enter__(self) -> Self:
        progress.log.addHandler(self)
        progress.log.setLevel(logging.INFO)
        return self

    def __exit__(self, *error: object) -> None:
        progress.log.removeHandler(self)
        if self._terminal:
            self._write("\r\033[K")

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def emit(self, record: logging.LogRecord) -> None:
        name, seconds = getattr(record, "stage", ""), getattr(record, "seconds", None)
        if seconds is None:
            self.on_start(name)
        else:
            self.seconds[name] = round(self.seconds.get(name, 0) + seconds, 2)
        if not self._terminal:
            self._write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} cflib {record.getMessage()}\n")
        elif seconds is None:
            self._write(f"\r\033[K  {name} ...")
        else:
            self._write(f"\r\033[K  {name:<30}{seconds:6.1f} s\n")

    def _write(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
