"""The library's calls. They use the caller's session and change none of its settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from cflib.errors import InputError
from cflib.evaluation.comparison import Comparison, Trial
from cflib.evaluation.held_out import held_out_trial, with_test_events
from cflib.evaluation.utility import truth_trial
from cflib.lake.cleaning.event_types import with_kinds
from cflib.lake.cleaning.events import clean_events
from cflib.lake.files import Location
from cflib.lake.reading.sources import Table, side_table
from cflib.lake.sql import spark_table
from cflib.model import Model
from cflib.options.common import BasketOptions, ScratchOptions
from cflib.options.declaring import refuse_unknown
from cflib.options.events import EventOptions
from cflib.options.models import EvaluateOptions, FitOptions, ModelOptions
from cflib.options.planting import PlantOptions
from cflib.options.ratings import GateOptions, RatingOptions
from cflib.pipeline import ListPipeline, RatingPipeline
from cflib.planted.low_rank import Factors
from cflib.planted.simulation import Simulation, Truth, plant
from cflib.stages.counts import count_rows

Planted = Truth | Factors | str | Path


def fit(
    events: DataFrame, model: str = FitOptions.model, *, items: Table | None = None, **options: Any
) -> Model:
    """Fit a model to a table of who picked what. Options are those of `cflib run`."""
    refuse_unknown(options, EventOptions, FitOptions, ModelOptions, BasketOptions, ScratchOptions)
    return ListPipeline.pick(options | {"model": model}, _catalogue(events, items)).run(events)


def _catalogue(events: DataFrame, items: Table | None) -> DataFrame | None:
    return side_table(spark_table(events).sparkSession, items)


def fit_ratings(ratings: DataFrame, **options: Any) -> Model:
    """Fit and certify a model of who gave what rating. Options are those of `cflib predict`."""
    refuse_unknown(options, EventOptions, RatingOptions, GateOptions, ScratchOptions)
    return RatingPipeline.pick(options).run(ratings)


def load(spark: SparkSession, path: str | Path) -> Model:
    """Open a saved model, or the model of a run folder."""
    return Model.load(spark, path)


def simulate(spark: SparkSession, **options: Any) -> Simulation:
    """Planted events with their truth. Options are those of `cflib simulate`."""
    refuse_unknown(options, PlantOptions)
    return plant(spark, PlantOptions.pick(options))


def evaluate(
    events: DataFrame,
    *,
    test: DataFrame | None = None,
    truth: Planted | None = None,
    items: Table | None = None,
    **options: Any,
) -> Comparison:
    """Compare models on a split of `events`, on `test` events, or on planted `truth`."""
    refuse_unknown(options, EventOptions, EvaluateOptions, ModelOptions, ScratchOptions)
    comparing = EvaluateOptions.pick(options)
    pipeline = ListPipeline.pick(options, _catalogue(events, items), comparing.names)
    with evaluated(events, test, truth, pipeline, comparing) as (trial, _):
        return trial.comparison


@contextmanager
def evaluated(
    events: DataFrame,
    test: DataFrame | None,
    truth: Planted | None,
    pipeline: ListPipeline,
    comparing: EvaluateOptions,
) -> Iterator[tuple[Trial, dict[str, Any]]]:
    """The trial, with its histories still stored, and what run.json says of the input."""
    if test is not None and truth is not None:
        raise InputError("--test and --truth are two ways to evaluate. Give only one.")
    spark_table(events)
    if isinstance(truth, Factors):
        raise InputError("Low-rank truth has no utility to measure. Use a split, or `predict`.")
    if isinstance(truth, str | Path):
        truth = Truth.load(Location(events.sparkSession, truth))
    reading = pipeline.reading
    if test is not None:
        reading = pipeline.reading.within(spark_table(test).columns)
        test = clean_events(test, replace(reading, since=None))
    with pipeline.workspace(events) as workspace:
        counted = pipeline.count(events, workspace)
        if test is not None:
            test = with_kinds(test, reading, counted.other_types)
            if counted.scan:
                workspace.release(counted.scan.kept.frame)
            counted = replace(counted, events=with_test_events(counted.events, test), scan=None)
        histories = pipeline.group(counted, workspace)
        about = pipeline.findings(counted, histories)
        if histories.descriptions is not None:  # only items with events can be tested
            histories = replace(
                histories, descriptions=histories.descriptions.first(len(histories.counts))
            )
        split = pipeline.fitting.split if test is None else "given"
        if truth is not None:
            yield truth_trial(histories, truth, comparing, pipeline.fitting), about
        elif trial := held_out_trial(histories, split, comparing, pipeline.fitting):
            if test is not None:
                about["dropped_test"] = count_rows(test)[1]
                about["counts"]["users"] = trial.training.statistics.warm_users
            yield trial, about
        else:
            raise InputError(
                "No user can be tested: none has both a training event and a held-out item that "
                "is known from training and new to them. Use more events, or another split."
            )
