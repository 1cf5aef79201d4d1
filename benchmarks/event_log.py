"""Spark's event log of one run, and the time that the run would take on more cores."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from benchmarks.timing import Timing, timed


@dataclass
class Stage:
    step: str = ""  # the job's description, which the command line sets to the name of its step
    start: float = 0.0
    end: float = 0.0
    tasks: list[float] = field(default_factory=list)  # seconds
    shuffled: int = 0  # bytes

    def seconds_on(self, cores: int) -> float:
        return max(*self.tasks, sum(self.tasks) / cores)


def logged(command: list[str], folder: Path, parallelism: int | None) -> tuple[Timing, list[Stage]]:
    """Time a command of cflib's with the log on."""
    folder.mkdir()
    log = {"enabled": "true", "dir": folder, "compress": "false", "rolling.enabled": "false"}
    settings: dict[str, object] = {f"eventLog.{name}": value for name, value in log.items()}
    if parallelism:
        settings["default.parallelism"] = parallelism
    options = " ".join(f"--conf spark.{name}={value}" for name, value in settings.items())
    with patch.dict(os.environ, PYSPARK_SUBMIT_ARGS=f"{options} pyspark-shell"):
        timing = timed(command)
    return timing, stages_in(next(folder.glob("local-*")))


def stages_in(log: Path) -> list[Stage]:
    stages: dict[int, Stage] = defaultdict(Stage)
    for event in map(json.loads, log.read_text().splitlines()):
        match event["Event"]:
            case "SparkListenerStageSubmitted":
                step = event["Properties"].get("spark.job.description", "")
                stages[event["Stage Info"]["Stage ID"]].step = step
            case "SparkListenerStageCompleted":
                info = event["Stage Info"]
                stage = stages[info["Stage ID"]]
                stage.start, stage.end = (
                    info["Submission Time"] / 1e3,
                    info["Completion Time"] / 1e3,
                )
            case "SparkListenerTaskEnd" if "Task Metrics" in event:
                stage, info = stages[event["Stage ID"]], event["Task Info"]
                stage.tasks.append((info["Finish Time"] - info["Launch Time"]) / 1e3)
                written = event["Task Metrics"]["Shuffle Write Metrics"]
                stage.shuffled += written["Shuffle Bytes Written"]
    return [stage for stage in stages.values() if stage.tasks]


def busy_seconds(stages: list[Stage]) -> float:
    """The time during which any of the stages ran."""
    busy = reached = 0.0
    for stage in sorted(stages, key=lambda stage: stage.start):
        busy += max(stage.end - max(stage.start, reached), 0)
        reached = max(reached, stage.end)
    return busy


def replayed(stages: list[Stage], seconds: float, cores: int) -> float:
    """A stage takes its longest task, or its work over the cores. The time outside them stays."""
    return seconds - busy_seconds(stages) + sum(stage.seconds_on(cores) for stage in stages)
