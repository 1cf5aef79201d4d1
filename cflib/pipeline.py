"""From a log to a model: count, group by user, fit.

The library and `cflib.ml` call `run`. The command takes the same three steps one at a time, so that
its guards can stop between them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self
from weakref import ref

from pyspark.sql import DataFrame

from cflib.bounds import refuse_error_above
from cflib.columns import IGNORED
from cflib.data.catalogue import Catalogue
from cflib.data.descriptions import Descriptions
from cflib.engine.workspace import Workspace
from cflib.errors import InputError
from cflib.evaluation.held_out import held_out_trial
from cflib.lake.cleaning.event_types import other_types, with_kinds
from cflib.lake.cleaning.events import clean_events
from cflib.lake.cleaning.ratings import clean_ratings, refuse_mostly_unrated
from cflib.lake.sql import spark_table
from cflib.model import Model
from cflib.models import Fitted
from cflib.models.baselines import baselines_for
from cflib.models.diagnostics import diagnose
from cflib.models.low_rank.fit import fit_low_rank
from cflib.models.mixture.known_weights import KnownWeights
from cflib.models.registry import FITTERS
from cflib.models.together import fit_together
from cflib.options.common import BasketOptions, ScratchOptions
from cflib.options.declaring import names_in
from cflib.options.events import EventOptions
from cflib.options.models import EvaluateOptions, FitOptions, ModelOptions
from cflib.options.ratings import GateOptions, RatingOptions
from cflib.progress import stage
from cflib.stages.counts import CountedEvents, count_items, count_rows, described
from cflib.stages.descriptions import describe
from cflib.stages.histories import Histories

# The length of list at which `auto` validates too, so that every model's figure compares.
VALIDATION_TOP = 20


@dataclass(frozen=True)
class Pipeline(ABC):
    reading: EventOptions
    scratch: ScratchOptions
    fitting: ModelOptions | RatingOptions
    row_name: ClassVar[str]  # what run.json calls the usable rows

    def run(self, table: DataFrame) -> Model:
        with self.workspace(table) as workspace:
            counted = self.count(table, workspace)
            return replace(self.fit(counted, self.group(counted, workspace)), fitted_on=ref(table))

    def workspace(self, table: DataFrame) -> Workspace:
        return Workspace(spark_table(table).sparkSession, self.scratch.scratch)

    @abstractmethod
    def count(self, table: DataFrame, workspace: Workspace) -> CountedEvents: ...

    def group(self, counted: CountedEvents, workspace: Workspace) -> Histories:
        given = counted.events, counted.catalogue, counted.rows, workspace, self.fitting.seed
        histories = Histories.build(*given, scan=counted.scan)
        if counted.scan:
            workspace.release(counted.scan.kept.frame)
        if not histories.statistics.liked:
            raise self._nothing_to_fit()
        return replace(histories, descriptions=counted.described and counted.described[1])

    def fit(self, counted: CountedEvents, histories: Histories) -> Model:
        findings, companions = self.findings(counted, histories), None
        if "basket" in counted.events.columns:
            baskets = counted.events, counted.listable, counted.rows, histories.workspace
            companions, findings["baskets"] = fit_together(*baskets, self.fitting.seed)
        name, fitted = self._fit(counted, histories)
        spark, settings = histories.workspace.spark, asdict(self.reading) | self.fitting.recorded()
        findings |= fitted.findings
        categories = counted.described[1].categories if counted.described else {}
        model = Model(spark, counted.listable, fitted.scorer, name, settings, findings, categories)
        return replace(model, companions=companions)

    def findings(self, counted: CountedEvents, histories: Histories) -> dict[str, Any]:
        """What run.json says of the log."""
        users, items = histories.statistics.users, len(counted.catalogue)
        return {
            "counts": {self.row_name: counted.rows, "users": users, "items": items},
            "dropped": counted.dropped,
            **described(counted.events, histories.statistics),
        }

    @abstractmethod
    def _fit(self, counted: CountedEvents, histories: Histories) -> tuple[str, Fitted]: ...

    @abstractmethod
    def _nothing_to_fit(self) -> InputError: ...


@dataclass(frozen=True)
class ListPipeline(Pipeline):
    """For the models that learn from who picked what."""

    fitting: ModelOptions
    choice: FitOptions
    models: tuple[str, ...]  # all that will be fitted
    items: DataFrame | None  # the catalogue
    basket_col: str | None
    row_name = "events"

    @classmethod
    def pick(
        cls,
        values: Mapping[str, Any],
        items: DataFrame | None = None,
        compared: list[str] | None = None,
    ) -> Self:
        """From keywords or flags, for the model that they name or for those that are compared."""
        reading, scratch = EventOptions.pick(values), ScratchOptions.pick(values)
        fitting, choice = ModelOptions.pick(values), FitOptions.pick(values)
        fitting.refuse_unused(models := compared or [choice.model])
        if fitting.item_features == IGNORED or "auto" not in models:
            items = None
        if items is None and (fitting.new_items or fitting.item_features not in (None, IGNORED)):
            raise InputError(
                "--new-items and --item-features need a catalogue that describes the items. Give "
                f"--items, and no --item-features {IGNORED}."
            )
        return cls(
            reading,
            scratch,
            fitting,
            choice,
            tuple(models),
            items,
            BasketOptions.pick(values).basket_col,
        )

    def count(self, table: DataFrame, workspace: Workspace) -> CountedEvents:
        graded, known = "auto" in self.models, None
        events = clean_events(table, self.reading, graded=graded, basket=self.basket_col)
        if self.fitting.weights is not None:
            with stage("Check the weights"):
                id_type = events.schema["item"].dataType
                known = KnownWeights.read(table.sparkSession, self.fitting.weights, id_type)
        with stage("Count items"):
            others = other_types(events, self.reading)
            counted = count_items(with_kinds(events, self.reading, others), workspace)
        if not counted.counts.any():
            raise self._nothing_to_fit()
        counted = counted if known is None else known.added_to(counted)
        return replace(counted, other_types=others, described=self._described(counted.catalogue))

    def _described(self, known: Catalogue) -> tuple[Catalogue, Descriptions] | None:
        if self.items is None:
            return None
        chosen = names_in(self.fitting.item_features) or None
        with stage("Read the catalogue"):
            catalogue, descriptions = describe(self.items, known, self.reading.item_col, chosen)
        if not descriptions.facets and (chosen or self.fitting.new_items):
            raise InputError(
                "The catalogue says nothing that two items share, or has none of the events' "
                f"items, whose ids look like {str(known.ids[0])!r}. Check --items."
            )
        return catalogue, descriptions

    def _fit(self, counted: CountedEvents, histories: Histories) -> tuple[str, Fitted]:
        name = self.choice.model
        fitted = FITTERS[name](histories, self.fitting)
        findings = fitted.findings | {"bots": histories.statistics.bots}
        if counted.count_unit != 1:
            findings["count_unit"] = counted.count_unit
        if self.reading.targets:
            findings["other_event_types"] = counted.other_types
        if counted.described is not None:
            findings["new_items"] = counted.listable.new
        with stage("Diagnose"):
            findings["diagnostics"] = diagnose(histories, fitted.scorer, self.fitting.gamma)
        if self.choice.validate and "quality" not in findings:
            fitting, statistics = self.fitting, histories.statistics
            follows_time = statistics.has_clock and fitting.split != "random"
            models = [name, *baselines_for(follows_time, statistics.kinds, fitting.repeats)]
            comparing = EvaluateOptions.pick(
                vars(fitting) | {"models": models, "top": VALIDATION_TOP}
            )
            trial = held_out_trial(histories, fitting.split, comparing, fitting)
            findings["quality"] = trial and asdict(trial.comparison)
        return name, Fitted(fitted.scorer, findings)

    def _nothing_to_fit(self) -> InputError:
        return InputError(
            "Every event is under --min-rating, older than --since, or has a count that comes to 0 "
            "or less, so there is nothing to fit. Check the counts, or lower the option in use."
        )


@dataclass(frozen=True)
class RatingPipeline(Pipeline):
    """For the low-rank model of who gave what rating."""

    fitting: RatingOptions
    gate: GateOptions
    row_name = "ratings"

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        reading, scratch = EventOptions.pick(values), ScratchOptions.pick(values)
        return cls(reading, scratch, RatingOptions.pick(values), GateOptions.pick(values))

    def count(self, table: DataFrame, workspace: Workspace) -> CountedEvents:
        if self.reading.targets:
            raise InputError("--target-event is for lists of picks, not ratings. Use --where.")
        events = clean_ratings(table, self.reading)
        with stage("Count items"):
            try:
                counted = count_items(events, workspace)
            except InputError:
                refuse_mostly_unrated(table, self.reading, *count_rows(events))
                raise
        refuse_mostly_unrated(table, self.reading, counted.rows, counted.dropped)
        return counted

    def _fit(self, counted: CountedEvents, histories: Histories) -> tuple[str, Fitted]:
        fitted = fit_low_rank(histories, self.fitting)
        refuse_error_above(fitted.findings["certificate"], self.gate.max_error)
        merged = {"repeats_merged": counted.rows - histories.statistics.entries}
        return "low-rank", Fitted(fitted.scorer, merged | fitted.findings)

    def _nothing_to_fit(self) -> InputError:
        return InputError("Every rating is older than --since. Give an earlier date.")
