"""spark-submit.sh against a real standalone master and two workers."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tarfile

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, lists_of, ring_rows, write_events
from manual import code_blocks
from servers import running, standalone_cluster, wait_until

import cflib
from cflib.models.auto.item_blocks import ONE_BLOCK
from cflib.planted.low_rank import LowRank


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with standalone_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A packed Python that has the dependencies but not cflib, which only the script can bring."""
    folder = tmp_path_factory.mktemp("environment")
    python = folder / "bin/python"
    python.parent.mkdir()
    # -S skips the hook through which an editable install would be found.
    libraries = sysconfig.get_path("purelib")
    python.write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec "{sys.executable}" -S "$@"\n'
    )
    python.chmod(0o755)
    probe = subprocess.run(
        [python, "-c", "import numpy, cflib"], cwd=folder, env={}, capture_output=True
    )
    assert b"No module named 'cflib'" in probe.stderr
    with tarfile.open(folder / "environment.tar.gz", "w:gz") as archive:
        archive.add(python.parent, "bin")
    return folder / "environment.tar.gz"


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    """Too many items to solve in one block."""
    rows = ring_rows(users=8000, items=ONE_BLOCK + 100)
    return write_events(tmp_path_factory.mktemp("events") / "events.parquet", rows)


@pytest.fixture(scope="module")
def local_lists(spark, events):
    table = spark.read.parquet(str(events))
    return lists_of(cflib.fit(table).recommend(table))


def submit(url, environment, *job):
    return [
        *(ROOT / "spark-submit.sh", "--master", url, "--archives", f"{environment}#environment"),
        *("--executor-memory", "1g", "--driver-memory", "1g", "--conf", "spark.ui.enabled=false"),
        *("--conf", "spark.sql.shuffle.partitions=2", *job),
    ]


def finish(command, log):
    with running(command, log) as job:
        assert job.wait(600) == 0, log.read_text()[-3000:]


@pytest.mark.parametrize("kill", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.full
def test_lists_match_local_mode_even_if_an_executor_dies(
    cluster, environment, events, local_lists, tmp_path, kill
):
    url, workers = cluster
    command = submit(url, environment, "run", "--input", events, "--output", tmp_path / "out")
    log = tmp_path / "job.log"
    with running(command, log) as job:
        if kill:
            wait_until(lambda: "cflib Test pairs" in log.read_text() or job.poll() is not None)
            # The worker's launch script can leave a second child behind.
            children = psutil.Process(workers[0].pid).children()
            (executor,) = [child for child in children if child.name() == "java"]
            executor.kill()
        assert job.wait(600) == 0, log.read_text()[-3000:]
    assert ("Lost executor" in log.read_text()) == kill
    assert lists_of(tmp_path / "out/recommendations") == local_lists
    chosen = json.loads((tmp_path / "out/run.json").read_text())["chosen"]
    assert (chosen["form"], chosen["item_blocks"] >= 4) == ("blend", True)
    assert not list(tmp_path.glob("**/_scratch"))


@pytest.mark.full
def test_an_environment_packed_as_the_manual_says(cluster, events, local_lists, tmp_path):
    (recipe,) = [b for b in code_blocks(ROOT / "docs/clusters.md") if "venv-pack" in b.text]
    packing = [line for line in recipe.text.splitlines() if "spark-submit" not in line]
    finish(["bash", "-ec", "\n".join(packing)], tmp_path / "pack.log")
    shutil.rmtree(tmp_path / "env")
    job = ["run", "--input", events, "--output", tmp_path / "out"]
    finish(submit(cluster[0], tmp_path / "env.tar.gz", *job), tmp_path / "job.log")
    assert lists_of(tmp_path / "out/recommendations") == local_lists


@pytest.mark.full
def test_predictions_match_local_mode(spark, cluster, environment, tmp_path):
    ratings = pa.table(LowRank(1000, 60, rank=2, picks=30, noise=0.3, seed=0).ratings(range(1000)))
    pq.write_table(ratings, source := tmp_path / "ratings.parquet")
    job = ["predict", "--input", source, "--pairs", source, "--output", tmp_path / "out"]
    finish(submit(cluster[0], environment, *job), tmp_path / "job.log")
    table = spark.read.parquet(str(source))
    expected = cflib.fit_ratings(table).predict(table, table)
    found = spark.read.parquet(str(tmp_path / "out/predictions"))
    assert sorted(found.collect()) == sorted(expected.collect())
