"""The entry point: parse, start Spark, carry out the job, and turn failures into an exit status."""

import logging
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cflib.cli.arguments import parse
from cflib.cli.display import Display
from cflib.cli.jobs import JOBS
from cflib.cli.secrets import Secrets
from cflib.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """0 when done, 2 for bad input or usage, 1 for anything else."""
    argv = sys.argv[1:] if argv is None else argv
    # A scheduler stops a job with SIGTERM; unwinding removes the half-built output and scratch.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    secrets = Secrets(argv)
    with secrets.kept_from_log():
        return _status_of(argv, secrets)


def _status_of(argv: Sequence[str], secrets: Secrets) -> int:
    settings: dict[str, Any] = {}
    try:
        name, settings = parse(argv)
        secrets.learn(settings)
        _carry_out(name, settings)
    except InputError as error:
        print(f"cflib: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("cflib: Stopped.", file=sys.stderr)
        return 1
    except Exception as error:
        said = traceback.format_exc() if settings.get("verbose") else f"cflib: {_failure(error)}"
        print(said, file=sys.stderr)
        return 1
    return 0


def _carry_out(name: str, settings: dict[str, Any]) -> None:
    if not JOBS[name].needs_spark:
        import_module(f"cflib.cli.{name}").main(settings)
        return
    from cflib.cli.context import Context
    from cflib.cli.session import spark_session
    from cflib.lake.reading.failures import input_faults

    # PySpark would log each failed query as JSON, stack trace and all, before raising it.
    for kind in ("SQL", "DataFrame"):
        logging.getLogger(f"{kind}QueryContextLogger").disabled = True
    with Display() as display, spark_session(name, settings) as spark, input_faults():
        # Spark's UI and event log then name each job after cflib's stage.
        display.on_start = spark.sparkContext.setJobDescription
        import_module(f"cflib.cli.{name}").main(Context(spark, name, settings, display))


def _failure(error: Exception) -> str:
    text = str(error)
    if "OutOfMemoryError" in text:
        return "Spark ran out of memory. Raise --memory, or on a cluster the executors' memory."
    gist = [line for line in text.splitlines() if line.strip() and not line.startswith("\t")]
    shown = "\n".join(gist if len(gist) <= 4 else [*gist[:2], "...", gist[-1]])
    return f"The job failed with {type(error).__name__}: {shown}\nAdd --verbose for the details."
