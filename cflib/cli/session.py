"""Starting Spark: on this machine with cflib's settings, or as spark-submit set it up."""

import os
import re
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from threading import Thread
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from cflib.cli.jobs import PublishOptions, SparkOptions
from cflib.errors import InputError
from cflib.options.events import ReaderOptions
from cflib.progress import stage

# On less input than this, Java's optimising compiler takes more time than it saves.
SMALL_BYTES = 10 << 20
# Bounds the listing that finds the size.
SMALL_FILES = 1000
# Spark wants 450 MB of heap, not counting what Java's collector keeps free.
MIN_MEGABYTES = 512
# The first flag alone would also shrink the cache of compiled code to a fifth.
QUICK_COMPILER = " -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m"
_JAVA_FLAGS = "spark.driver.extraJavaOptions"


@contextmanager
def spark_session(
    job: str, settings: dict[str, Any], submitted: bool = False
) -> Iterator[SparkSession]:
    # A job such as `simulate` has no input.
    options, source = SparkOptions.pick(settings), settings.get("input", "")
    if not options.verbose:
        warnings.simplefilter("ignore")
    running = SparkSession.getActiveSession()
    if running is not None:
        yield running
        return
    # Starting Spark keeps one core busy; imports on the driver, then on workers, use another.
    Thread(target=import_module, args=[f"cflib.cli.{job}"], daemon=True).start()
    with stage("Start Spark"):
        builder = SparkSession.builder.appName(f"cflib {job}")
        uses_catalog = (
            PublishOptions.pick(settings).output_table
            or ReaderOptions.pick(settings).format == "table"
            or (_may_be_table(source) and (submitted or Path("metastore_db").is_dir()))
        )
        if uses_catalog and not (submitted and _site_chose_a_catalog()):
            # Spark's default catalog forgets its tables when the job ends.
            builder = builder.enableHiveSupport()
        spark = builder.getOrCreate() if submitted else _start_locally(builder, options, source)
    # This server's thread would print a traceback when the JVM dies, which the job reports itself.
    accumulators: Any = spark.sparkContext._accumulatorServer
    accumulators.handle_error = lambda *request: None
    Thread(target=_start_workers, args=[spark], daemon=True).start()
    try:
        yield spark
    finally:
        # A local JVM ends with this process and cleans up by itself; waiting for it takes a second.
        if submitted:
            spark.stop()


def cancel_jobs(spark: SparkSession) -> None:
    """Returns once no task is left that could write a file."""
    tracker, quiet_checks = spark.sparkContext._jsc.sc().statusTracker(), 0
    # A query that Spark is still planning starts its tasks a moment later.
    while quiet_checks < 10:
        busy = any(executor.numRunningTasks() for executor in tracker.getExecutorInfos())
        quiet_checks = 0 if busy or len(tracker.getActiveJobIds()) else quiet_checks + 1
        spark.sparkContext.cancelAllJobs()
        time.sleep(0.1)


def _may_be_table(source: str) -> bool:
    return bool(re.fullmatch(r"[\w.`]+", source)) and not Path(source).exists()


def _site_chose_a_catalog() -> bool:
    # Only a SparkConf made after connecting to the JVM sees what spark-submit was given.
    SparkContext._ensure_initialized()
    return SparkConf().contains("spark.sql.catalogImplementation")


def _start_workers(spark: SparkSession) -> None:
    def load(batches: Iterator[Any]) -> Iterator[Any]:
        import_module("cflib.api")
        return batches

    # The job's own first task meets any failure again, and reports it.
    with suppress(Exception):
        spark.range(0, 2, 1, 2).mapInArrow(load, "id long").collect()


def local_settings() -> dict[str, str]:
    lines = Path(__file__).with_name("local.conf").read_text().splitlines()
    pairs = (line.split(None, 1) for line in lines if line.strip() and not line.startswith("#"))
    return {name: value.strip() for name, value in pairs}


def _start_locally(
    builder: SparkSession.Builder, options: SparkOptions, source: str
) -> SparkSession:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=home and os.path.join(home, "bin")):
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise InputError(
            f"Spark needs Java 17 or later, and there is none {where}: install it (for example "
            "`apt install openjdk-17-jre-headless` or `brew install openjdk@17`) or set JAVA_HOME."
        )
    config = local_settings()
    memory = options.memory or config["spark.driver.memory"]
    if _megabytes(memory) < 1024:
        # The fixed young generation would be most of this heap.
        config[_JAVA_FLAGS] = re.sub(r" -Xmn\w+", "", config[_JAVA_FLAGS])
    if source and _is_small(Path(source)):
        config[_JAVA_FLAGS] += QUICK_COMPILER
    config["spark.driver.memory"] = memory
    config["spark.python.daemon.module"] = "cflib.cli.workers"
    config["spark.log.level"] = "WARN" if options.verbose else "OFF"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    # In local mode this JVM is the executor, so it needs the executors' environment itself.
    for name, value in config.items():
        if name.startswith("spark.executorEnv."):
            os.environ.setdefault(name.rpartition(".")[2], value)
    with tempfile.TemporaryFile() as log:
        try:
            with nullcontext() if options.verbose else _errors_to(log.fileno()):
                return builder.config(map=dict(config)).master("local[*]").getOrCreate()
        except PySparkRuntimeError as error:
            log.seek(0)
            said = " ".join(log.read().decode(errors="replace").split())[-400:]
            raise InputError(
                f"Java did not start: {said} Spark needs Java 17 or later, and --memory to spare."
            ) from error


def _megabytes(memory: str) -> int:
    if not re.fullmatch(r"[1-9]\d*[mg]", memory.lower()):
        raise InputError(f"--memory must be a size such as 8g or 1500m, not {memory!r}.")
    megabytes = int(memory[:-1]) * (1024 if memory[-1] in "gG" else 1)
    if megabytes < MIN_MEGABYTES:
        raise InputError(
            f"--memory {memory} is too little for Spark to start. Give {MIN_MEGABYTES}m or more, "
            "or leave it out for 4g."
        )
    return megabytes


def _is_small(source: Path) -> bool:
    """False for whatever is not a local file or folder."""
    with suppress(OSError, ValueError):
        files = list(islice(source.rglob("*"), SMALL_FILES)) if source.is_dir() else [source]
        return len(files) < SMALL_FILES and sum(f.stat().st_size for f in files) < SMALL_BYTES
    return False


@contextmanager
def _errors_to(descriptor: int) -> Iterator[None]:
    """Processes started meanwhile keep this as their standard error for life."""
    original = os.dup(2)
    os.dup2(descriptor, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
