"""`cflib evaluate`: print a table that compares models."""

from contextlib import nullcontext
from dataclasses import asdict

from cflib.api import evaluate
from cflib.cli.context import Context
from cflib.options.common import ScratchOptions
from cflib.options.events import EventOptions
from cflib.options.models import EvaluateOptions, ModelOptions


def main(job: Context) -> None:
    events = job.read("input")
    test = None if job.settings["test"] is None else job.read("test")
    with nullcontext() if job.settings["output"] is None else job.output():
        options = job.options(EvaluateOptions, EventOptions, ModelOptions, ScratchOptions)
        comparison = evaluate(events, test=test, truth=job.settings["truth"], **options)
        job.results["quality"] = asdict(comparison)
    print(comparison)
