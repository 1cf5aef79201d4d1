"""The entry point: parse, start Spark, carry out the job, and turn failures into an exit status."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from cflib.cli.arguments import parse
from cflib.cli.display import Display
from cflib.cli.failures import status_and_message
from cflib.cli.jobs import JOBS, SparkOptions
from cflib.cli.secrets import Secrets
from cflib.cli.stopping import Stopping

# These take a second to load, which `--help` is spared and a job spends while Java starts.
lazy from cflib.cli.context import Context
lazy from cflib.cli.session import cancel_jobs, spark_session
lazy from cflib.cli.shipped import shipped_paths
lazy from cflib.lake.reading.failures import input_faults


def main(argv: Sequence[str] | None = None) -> int:
    """0 when done, 2 for bad input or usage, 1 for anything else."""
    argv = sys.argv[1:] if argv is None else argv
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ  # by spark-submit
    secrets, verbose = Secrets(argv), False
    with Stopping() as stopping, secrets.kept_from_log(), _only_our_logs():
        _report_to_script()
        try:
            name, settings = parse(argv)
            secrets.learn(settings)
            verbose = SparkOptions.pick(settings).verbose
            _carry_out(name, settings, stopping, submitted)
        except KeyboardInterrupt:
            print("cflib: Stopped.", file=sys.stderr)
            return 1
        except Exception as error:
            status, message = status_and_message(error, submitted)
            if verbose and status == 1:
                traceback.print_exc()
                message = message.removesuffix("\nAdd --verbose for the details.")
            print(f"cflib: {message}", file=sys.stderr)
            return status
    return 0


def _carry_out(name: str, settings: dict[str, Any], stopping: Stopping, submitted: bool) -> None:
    if SparkOptions not in JOBS[name].groups:
        import_module(f"cflib.cli.{name}").main(settings)
        return
    # PySpark would log each failed query as JSON, stack trace and all, before raising it.
    for kind in ("SQL", "DataFrame"):
        logging.getLogger(f"{kind}QueryContextLogger").disabled = True
    with Display() as display, spark_session(name, settings, submitted) as spark, input_faults():
        stopping.listen()
        stopping.cancel_work = lambda: cancel_jobs(spark)
        # Spark's UI and event log then name each job after cflib's stage.
        display.on_start = spark.sparkContext.setJobDescription
        found: Any = shipped_paths(spark, settings) if submitted else nullcontext({})
        with found as shipped:
            job = Context(spark, name, settings, display, shipped)
            import_module(f"cflib.cli.{name}").main(job)


def _report_to_script() -> None:
    """Spark merges the driver's errors into its output, and passes it no signal.

    So spark-submit.sh offers a folder with a pipe to its own standard error, and looks there for
    the process to stop.
    """
    if (folder := os.environ.pop("CFLIB_SCRIPT_FOLDER", None)) is None:
        return
    # A site may run the driver as another user, or in a container.
    with suppress(OSError):
        pipe = os.open(Path(folder, "errors"), os.O_WRONLY | os.O_NONBLOCK)
        os.set_blocking(pipe, True)
        os.dup2(pipe, 2)
        os.close(pipe)
        Path(folder, "driver").write_text(str(os.getpid()))


@contextmanager
def _only_our_logs() -> Iterator[None]:
    """Py4J logs a traceback for every call that is cut short, and then raises the same error."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    handler.addFilter(logging.Filter("cflib"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
