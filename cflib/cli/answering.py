"""The two ways to answer a question: fit a model, or use a saved one.

Each figure is noted as soon as it is known, so that a guard can save the work that follows.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from cflib.cli.context import Context
from cflib.cli.guards import refuse_low_quality
from cflib.cli.jobs import QualityGateOptions, SideFileOptions
from cflib.cli.questions import Question, asked_for
from cflib.data.span import Span
from cflib.data.statistics import Statistics
from cflib.engine.workspace import Workspace
from cflib.errors import InputError
from cflib.lake.files import Location
from cflib.model import Model
from cflib.models.together import fit_together
from cflib.options.common import BasketOptions, ListOptions, ScratchOptions
from cflib.pipeline import Pipeline
from cflib.progress import stage
from cflib.report.contents import Subject
from cflib.stages.counts import described, no_usable_rows
from cflib.stages.filters import FEW_USERS
from cflib.stages.histories import Histories

# This many of the newest events, or this share if that is more, may have a wrong time.
STRAYS = 5
STRAY_SHARE = 1e-4


def fit_and_answer(
    job: Context, folder: Location, table: DataFrame, pipeline: Pipeline
) -> tuple[Model, Question]:
    with pipeline.workspace(table) as workspace:
        counted = pipeline.count(table, workspace)
        counts = {pipeline.row_name: counted.rows, "items": len(counted.catalogue)}
        items = int(np.count_nonzero(counted.counts))
        job.note(counts=counts, dropped=counted.dropped, used={"items": items})
        question = Question.read(job, counted.events, counted.listable, pipeline.reading, {})
        histories = pipeline.group(counted, workspace)
        job.results["counts"]["users"] = histories.statistics.users
        _note_histories(job, counted.events, histories.statistics, items)
        model = question.with_categories(pipeline.fit(counted, histories))
        job.results |= {"model": model.name, **model.findings}
        if (least := job.options(QualityGateOptions).min_quality) is not None:
            refuse_low_quality(job.results, least)
        audience = histories
        if question.filters.sides:
            grouped = histories.blocks, counted.events, len(model.catalogue)
            blocks = question.filters.applied(*grouped, model.settings["seed"])
            stored = counted.events, histories.catalogue, workspace
            audience = Histories.stored(blocks, *stored, "Join the rules")
        question.answer(job, folder, model, audience)
        everyone = histories.blocks, histories.statistics
        subject = _subject(model, question, audience)
        job.take_samples(replace(subject, counts=histories.counts, everyone=everyone))
    with stage("Save the model"):
        model.save((folder / "model").uri)
    return model, question


def saved_model(job: Context, path: str) -> Model:
    with stage("Load the model"):
        return Model.load(job.spark, path)


def answer_with(job: Context, folder: Location, table: DataFrame, model: Model) -> None:
    asked_for(job).refuse_new_items(model.findings)
    columns, seed = model.event_options(table, job.settings), model.settings["seed"]
    basket = job.options(BasketOptions).basket_col
    if basket and model.scorer.reads_ratings:
        raise InputError("--basket-col is for a model of picks, and this is one of ratings.")
    with Workspace(job.spark, job.options(ScratchOptions).scratch) as workspace:
        with stage("Count events"):
            keeper = None if _is_for_few_users(job) else workspace
            events, scan, rows, dropped = model.counted_events(table, columns, basket, keeper)
        if not rows:
            raise no_usable_rows(dropped)
        job.note(model=model.name, counts={"events": rows}, dropped=dropped)
        question = Question.read(job, events, model.catalogue, columns, model.categories)
        model = question.with_categories(model)
        blocks = question.filters.histories(events, model.catalogue, rows, seed, scan)
        audience = Histories.stored(blocks, events, model.catalogue, workspace)
        if scan:
            workspace.release(scan.kept.frame)
        if not audience.statistics.entries and question.filters.chosen_users is None:
            raise InputError(
                "The model knows none of the items in the events; its ids look like "
                f"{str(model.catalogue.ids[0])!r}. Check --from and --item-col."
            )
        _note_histories(job, events, audience.statistics, int(np.count_nonzero(audience.counts)))
        if basket:
            companions, baskets = fit_together(events, model.catalogue, rows, workspace, seed)
            model, job.results["baskets"] = replace(model, companions=companions), baskets
            write_together(folder, model, question)
        question.answer(job, folder, model, audience)
        job.take_samples(_subject(model, question, audience))


def _is_for_few_users(job: Context) -> bool:
    """Then their events are picked out in a second scan, and the others are never kept."""
    is_listed = job.options(SideFileOptions).users is not None
    return is_listed and job.read("users").limit(FEW_USERS + 1).count() <= FEW_USERS


def write_together(folder: Location, model: Model, question: Question) -> None:
    with stage("Write what is bought together"):
        rows = model.companion_items(question.filters.eligible, question.asked.top)
        rows.write(folder / "together")


def _subject(model: Model, question: Question, audience: Histories) -> Subject:
    eligible, stored = question.filters.eligible, (audience.blocks, audience.statistics)
    subject = Subject(model.scorer, model.catalogue, eligible, question.titles, stored)
    if not isinstance(question.asked, ListOptions):
        return subject
    return replace(subject, rules=model.list_maker(question.filters, question.asked).rules)


def _note_histories(job: Context, events: DataFrame, statistics: Statistics, items: int) -> None:
    used = {"events": statistics.liked, "users": statistics.warm_users, "items": items}
    job.note(used=used, **described(events, statistics), reached=_reached(events, statistics))


def _reached(events: DataFrame, statistics: Statistics) -> Any:
    """The newest time but for a few strays, written as `span` writes times."""
    order = np.argsort(-statistics.times)
    order = order[statistics.times[order] <= statistics.span.newest_past]
    newer = np.cumsum(statistics.time_weights[order])
    bulk = order[newer > max(STRAYS, STRAY_SHARE * statistics.liked)]
    if not len(bulk):
        return None
    time = float(statistics.times[bulk[0]])
    return described(events, replace(statistics, span=Span(time, time, time)))["span"]["newest"]
