"""Timing a whole process, with the peak memory of everything that it starts."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
GIGABYTE = 2**30


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float  # resident memory of the JVM, the Python driver and the Python workers
    driver_gb: float  # of the first process alone

    def __str__(self) -> str:
        memory = f"peak {self.peak_gb:.1f} GB, Python driver {self.driver_gb:.2f} GB"
        return f"{self.seconds:.1f} s, {memory}"


def cflib(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "cflib", *map(str, arguments)]


def peer(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.peers.{name}", *map(str, arguments)]


INTERFACES: dict[str, Callable[..., list[str]]] = {
    "command": cflib,
    "spark-submit": lambda *arguments: [str(ROOT / "spark-submit.sh"), *map(str, arguments)],
    "library": partial(peer, "cflib_library"),
}


def timed_job(command: list[str]) -> Timing:
    """Time a command that takes --output, and throw that output away."""
    with tempfile.TemporaryDirectory() as folder:
        return timed([*command, "--output", f"{folder}/out"])


def timed(command: list[str], expected: int = 0) -> Timing:
    """Run a command, which must exit with the expected status."""
    with tempfile.TemporaryFile("w+") as log:
        started, peak, driver = time.perf_counter(), 0, 0
        process = psutil.Popen(command, stdout=log, stderr=log)
        family: list[psutil.Process] = []
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                sizes = [member.memory_info().rss for member in family]
                peak, driver = max(peak, sum(sizes)), max(driver, sizes[0])
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds, status = time.perf_counter() - started, process.poll()
        # A JVM outlives its driver briefly, and must not slow whatever is timed next.
        psutil.wait_procs(family, timeout=30)
        if status != expected:
            log.seek(0)
            print(log.read()[-3000:], file=sys.stderr)
            raise subprocess.CalledProcessError(status, command)
    return Timing(seconds, peak / GIGABYTE, driver / GIGABYTE)
