"""What spark-submit.sh hands to spark-submit, seen through a stand-in that prints it."""

import subprocess

import pytest
from helpers import ROOT
from servers import clean_environment


@pytest.fixture
def submit(tmp_path):
    stand_in = tmp_path / "bin/spark-submit"
    stand_in.parent.mkdir()
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "python=$PYSPARK_PYTHON" "$@"\n')
    stand_in.chmod(0o755)

    def call(*arguments):
        command, environment = (
            [ROOT / "spark-submit.sh", *arguments],
            clean_environment(SPARK_HOME=str(tmp_path)),
        )
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        return result.returncode, (result.stdout or result.stderr).splitlines()

    return call


@pytest.mark.parametrize(
    "options",
    [
        ["--master", "yarn", "--deploy-mode", "cluster", "--queue", "run", "--supervise"],
        ["--master", "k8s://https://cluster.invalid", "--conf", "spark.kubernetes.namespace=a b"],
    ],
)
def test_cluster_options_pass_through_after_cflibs_own(submit, options):
    status, passed = submit(*options, "run", "--where", "x = '$(y)'")
    job = [str(ROOT / "jobs/run.py"), "--where", "x = '$(y)'"]
    assert (status, passed[-len(options) - 3 :]) == (0, [*options, *job])
    assert "spark.executor.memory=4g" in passed
    assert not any("127.0.0.1" in argument for argument in passed)


def test_a_packed_environment_and_the_users_own_files(submit):
    _, passed = submit(
        "--master=yarn", "--archives", "a.tgz#environment", "--py-files", "b.zip", "run"
    )
    assert passed[0] == "python=./environment/bin/python"
    assert passed[passed.index("--py-files") + 1].endswith("/cflib.zip,b.zip")


def test_the_sites_defaults_win_over_cflibs(submit, tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/spark-defaults.conf").write_text(
        "spark.master yarn\nspark.executor.memory 9g\n"
    )
    _, passed = submit("run")
    assert "spark.driver.maxResultSize=2g" in passed
    assert "spark.executor.memory=4g" not in passed


def test_an_unknown_job_lists_the_known(submit):
    status, said = submit("--master", "yarn", "fit")
    assert (status, "no job 'fit'" in said[0], "recommend" in said[0]) == (2, True, True)


def test_a_local_job_gets_the_zip_only_if_the_site_may_replace_pythonpath(submit, tmp_path):
    assert "--py-files" not in submit("run")[1]
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/spark-env.sh").write_text("export PYTHONPATH=/site\n")
    _, passed = submit("run")
    assert passed[passed.index("--py-files") + 1].endswith("/cflib.zip")
