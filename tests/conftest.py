import os
import sys
from pathlib import Path

import pytest
from helpers import ROOT, planted_rows
from pyspark.sql import SparkSession

from cflib.cli.main import main
from cflib.cli.session import local_settings


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    settings = local_settings() | {
        "spark.driver.memory": "2g",
        # As in the sessions that library users bring, and with batches that split a history.
        "spark.sql.adaptive.enabled": "true",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "997",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.log.level": "OFF",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def planted(spark):
    """600 users who each keep to one of three clusters; item i is in cluster i // 20."""
    return spark.createDataFrame(planted_rows(), "user long, item long").localCheckpoint()


@pytest.fixture
def cflib_cli(spark, capsys):
    """Run a command in this process, on the shared session. Returns (status, stdout, stderr)."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def real_data():
    folder = Path(ROOT, "../shared/data").resolve()
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder
