"""cflib as a process of its own: through its command, spark-submit and a wheel."""

import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, lists_of, planted_rows, write_events
from servers import clean_environment


def call(*command, cwd=None, **changed):
    environment = clean_environment(**changed)
    command = [str(part) for part in command]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The package as its wheel installs it, away from the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    source = folder / "source"
    for name in ("cflib", "conf"):
        shutil.copytree(ROOT / name, source / name, symlinks=True)
    for name in ("setup.py", "README.md"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder / "site", source]
    assert call(*pip).returncode == 0
    shutil.rmtree(source)
    return folder / "site"


@pytest.mark.full
def test_the_installed_command_and_spark_submit_agree_quietly(installed, tmp_path):
    write_events(tmp_path / "my events.parquet", planted_rows())
    job = ["run", "--model", "popular", "--input", "my events.parquet", "--output"]
    direct = call(installed / "bin/cflib", *job, "a", cwd=tmp_path, PYTHONPATH=str(installed))
    assert direct.returncode == 0, direct.stderr
    assert all(" cflib " in line for line in direct.stderr.splitlines())
    submit = [ROOT / "spark-submit.sh", "--master", "local[2]", "--name", "run"]
    submitted = call(*submit, *job, "b", cwd=tmp_path)
    assert submitted.returncode == 0, submitted.stdout + submitted.stderr
    assert " INFO " not in submitted.stderr
    assert ("cflib Recommend" in submitted.stderr, " cflib " in submitted.stdout) == (True, False)
    assert lists_of(tmp_path / "a/recommendations") == lists_of(tmp_path / "b/recommendations")
    assert call(*submit, "run", "--top", "0").returncode == 2


def test_missing_java_gets_one_line(tmp_path):
    job = ["run", "--input", "a", "--output", "b"]
    for command in ([sys.executable, "-m", "cflib"], [ROOT / "spark-submit.sh"]):
        result = call(*command, *job, cwd=ROOT, JAVA_HOME=str(tmp_path))
        assert result.returncode == 2
        assert result.stderr.splitlines()[-1].startswith("cflib: Spark needs Java 17")


def test_help_and_usage_errors_load_no_spark():
    script = "import sys, cflib.cli.main as m; print(m.main(['run']), 'pyspark' in sys.modules)"
    result = call(sys.executable, "-c", script, cwd=ROOT)
    assert (result.stdout, "Give --input" in result.stderr) == ("2 False\n", True)


def test_the_bound_job_loads_no_spark():
    job = ["bound", "--users=9", "--items=9", "--rank=1", "--observed=50"]
    script = f"import sys, cflib.cli.main as m; print(m.main({job}), 'pyspark' in sys.modules)"
    assert call(sys.executable, "-c", script, cwd=ROOT).stdout.endswith("\n0 False\n")


@pytest.mark.full
def test_an_output_table_outlives_its_job(tmp_path):
    write_events(tmp_path / "events.parquet", planted_rows())
    run = ["run", "--model", "popular", "--overwrite", "--output"]
    first = ["a", "--input", "events.parquet", "--output-table", "lists"]
    for command in ([sys.executable, "-m", "cflib"], [ROOT / "spark-submit.sh"]):
        result = call(*command, *run, *first, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    result = call(sys.executable, "-m", "cflib", *run, "b", "--input", "lists", cwd=tmp_path)
    assert "Read 6,000 events, 600 users" in result.stdout, result.stderr


@pytest.mark.full
def test_the_default_run_on_the_commands_own_settings(tmp_path):
    events = write_events(tmp_path / "events.parquet", planted_rows())
    job = ["run", "--input", events, "--output", tmp_path / "out"]
    result = call(sys.executable, "-m", "cflib", *job, cwd=ROOT, PYTHONPATH=str(ROOT))
    assert "3 taste clusters" in result.stdout, result.stderr
    assert len(lists_of(tmp_path / "out/recommendations")) == 600
