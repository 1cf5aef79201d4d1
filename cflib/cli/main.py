"""The entry point: parse, start Spark, carry out the job, and turn failures into an exit status."""

import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cflib.cli.arguments import parse
from cflib.cli.display import Display
from cflib.cli.jobs import JOBS
from cflib.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """0 when done, 2 for bad input or usage, 1 for anything else."""
    settings: dict[str, Any] = {}
    # A scheduler stops a job with SIGTERM; unwinding removes the half-built output and scratch.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        name, settings = parse(sys.argv[1:] if argv is None else argv)
        _carry_out(name, settings)
    except InputError as error:
        print(f"cflib: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("cflib: Stopped.", file=sys.stderr)
        return 1
    except Exception as error:
        if settings.get("verbose"):
            raise
        print(f"cflib: {_failure(error)}", file=sys.stderr)
        return 1
    return 0


def _carry_out(name: str, settings: dict[str, Any]) -> None:
    if not JOBS[name].needs_spark:
        import_module(f"cflib.cli.{name}").main(settings)
        return
    from cflib.cli.context import Context
    from cflib.cli.session import spark_session

    with Display() as display, spark_session(name, settings) as spark:
        import_module(f"cflib.cli.{name}").main(Context(spark, name, settings, display))


def _failure(error: Exception) -> str:
    text = str(error)
    if "OutOfMemoryError" in text:
        return "Spark ran out of memory. Raise --memory, or on a cluster the executors' memory."
    gist = [line for line in text.splitlines() if line.strip() and not line.startswith("\t")]
    shown = "\n".join(gist if len(gist) <= 4 else [*gist[:2], "...", gist[-1]])
    return f"The job failed with {type(error).__name__}: {shown}\nAdd --verbose for the details."
