"""Real Spark servers on loopback, for the tests that need them."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyspark

from cflib.cli.session import QUICK_COMPILER

BIN = Path(sys.executable).parent
SPARK_BIN = Path(pyspark.__file__).parent / "bin"
# These JVMs live too briefly to gain from Java's optimising compiler.
BRIEF_JVM = {"JAVA_TOOL_OPTIONS": QUICK_COMPILER}


def clean_environment(**changed):
    """The environment of a user's shell, without what the test session has set."""
    ours = ("PYSPARK", "PYTHON", "SPARK", "_PYSPARK")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return kept | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1"} | changed


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.2)
    raise TimeoutError(f"Still waiting after {seconds} s")


@contextmanager
def running(command, log, **environment):
    """A process group that is killed on leaving."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            cwd=log.parent,
            env=clean_environment(**BRIEF_JVM, **environment),
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def connect_server(folder, settings):
    """Yields the server's URL."""
    port = free_port()
    settings = settings | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    options = [part for name, value in settings.items() for part in ("--conf", f"{name}={value}")]
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    command = [SPARK_BIN / "spark-submit", "--master", "local[2]", *options, "--class", server]
    environment = {"PYSPARK_PYTHON": sys.executable, "PYTHONPATH": os.environ["PYTHONPATH"]}
    with running([*command, "spark-internal"], folder / "connect.log", **environment):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port))).close()
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def standalone_cluster(folder):
    """A master and two one-core workers. Yields the master's URL, and its workers' processes."""
    port, page = free_port(), free_port()
    url = f"spark://127.0.0.1:{port}"

    def daemon(kind, name, *options):
        main = f"org.apache.spark.deploy.{kind.lower()}.{kind}"
        command = [SPARK_BIN / "spark-class", main, "--host", "127.0.0.1", *options]
        light = "-XX:+UseSerialGC"
        return running(command, folder / f"{name}.log", SPARK_DAEMON_JAVA_OPTS=light)

    def workers_alive():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{page}/json/") as reply, suppress(ValueError):
            return json.load(reply)["aliveworkers"] == 2
        return False

    with ExitStack() as stack:
        stack.enter_context(daemon("Master", "master", "--port", port, "--webui-port", page))
        wait_until(lambda: socket.create_connection(("127.0.0.1", port))).close()
        sizes = ["--cores", 1, "--memory", "2g", "--webui-port", 0]
        workers = [
            stack.enter_context(daemon("Worker", name, *sizes, "--work-dir", folder / name, url))
            for name in ("first", "second")
        ]
        wait_until(workers_alive)
        yield url, workers
