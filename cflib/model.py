"""A fitted model, as the library hands it out."""

import logging
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from weakref import ref

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType, StructType
from scipy import sparse

from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.engine.distributed import Distributed, spread_table
from cflib.engine.rows import Rows
from cflib.engine.shipping import short_rows
from cflib.engine.workspace import Workspace
from cflib.errors import InputError
from cflib.lake.cleaning.event_types import with_kinds
from cflib.lake.cleaning.events import clean_events, in_units
from cflib.lake.cleaning.id_lists import Ids
from cflib.lake.cleaning.ids import with_id_type
from cflib.lake.cleaning.ratings import (
    asked_pairs,
    clean_ratings,
    refuse_mostly_unrated,
    refuse_other_scale,
)
from cflib.lake.files import Location
from cflib.lake.reading.sources import Table, side_table
from cflib.lake.sql import spark_table
from cflib.options.common import AudienceOptions, KindOptions, ListOptions, RankOptions
from cflib.options.declaring import refuse_unknown
from cflib.options.events import EventOptions
from cflib.ranking.audience import Audiences
from cflib.ranking.rules import Rules
from cflib.ranking.scorer import Scorer
from cflib.stages.audiences import audience_rows
from cflib.stages.counts import count_rows, dropped_line
from cflib.stages.descriptions import categories_of
from cflib.stages.filters import Filters, Tables
from cflib.stages.grouping import group_by_user
from cflib.stages.lists import ListMaker, companion_rows
from cflib.stages.pair_scores import PairScoring
from cflib.stages.scan import Scan
from cflib.store.format import SavedModel, model_folder, require_baskets

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Model:
    """Holds no array by user, so it can score anyone's history without a refit."""

    spark: SparkSession
    catalogue: Catalogue
    scorer: Scorer
    name: str
    settings: dict[str, Any]  # the options it was fitted with
    findings: dict[str, Any]  # what fitting counted, chose and measured
    categories: dict[str, sparse.csr_array] = field(default_factory=dict)  # for `max_per`
    companions: sparse.csr_array | None = None  # what is bought together
    fitted_on: ref[DataFrame] | None = None  # whose rows `findings` has counted

    def __repr__(self) -> str:
        return f"<cflib model {self.name!r} of {len(self.catalogue):,} items>"

    def recommend(
        self,
        events: DataFrame,
        top: int = ListOptions.top,
        *,
        users: Ids | None = None,
        allow: Tables = None,
        deny: Tables = None,
        items: Table | None = None,
        **options: Any,
    ) -> DataFrame:
        """Each user's best items: user, item, rank, score.

        `users`, `allow` and `deny` are DataFrames or lists of ids, and several rules are a list of
        DataFrames. The other options are `include_seen`, `only_seen`, `explain` and `max_per`,
        whose columns come from `items` or else the fit's catalogue; and `new_items`, `diversity`
        and the event options, which default to those of the fit.
        """
        refuse_unknown(options, ListOptions, EventOptions)
        listing = ListOptions.pick(self._list_settings | options | {"top": top})
        listing.refuse_new_items(self.findings)
        reading = self.event_options(events, options)
        model = self.with_categories(side_table(self.spark, items), reading.item_col, listing)
        cleaned, filters, blocks = self._histories(events, reading, listing, users, allow, deny)
        maker = model.list_maker(filters, listing)
        return maker.rows(blocks, cleaned.schema["user"].dataType).frame()

    def audience(
        self,
        events: DataFrame,
        top: int = AudienceOptions.top,
        *,
        allow: Tables = None,
        deny: Tables = None,
        users: Ids | None = None,
        **options: Any,
    ) -> DataFrame:
        """The users most likely to pick each allowed item: item, user, rank, score.

        The options are `include_seen`, `only_seen`, `new_items` and the event options.
        """
        refuse_unknown(options, AudienceOptions, EventOptions)
        asked = AudienceOptions.pick(self._list_settings | options | {"top": top})
        asked.refuse_new_items(self.findings)
        reading = self.event_options(events, options)
        cleaned, filters, blocks = self._histories(events, reading, asked, users, allow, deny)
        return self.audiences(blocks, filters, asked, cleaned.schema["user"].dataType).frame()

    def predict(self, ratings: DataFrame, pairs: DataFrame, **options: Any) -> DataFrame:
        """A rating model's user, item, prediction for each row of `pairs`.

        Users, old or new, are known by their rows in `ratings`. The options are the event options.
        """
        refuse_unknown(options, EventOptions)
        self._require_ratings()
        reading = self.event_options(ratings, options)
        cleaned, rows = self._usable_events(ratings, reading)
        asked = asked_pairs(pairs, reading, cleaned.schema["user"].dataType, self.catalogue.id_type)
        return self.pair_scoring.of_table(self.blocks(cleaned, rows), asked).frame()

    @property
    def certificate(self) -> dict[str, Any]:
        """A rating model's bounds on its own error, as in run.json."""
        self._require_ratings()
        return self.findings["certificate"]

    def similar(
        self, top: int = RankOptions.top, *, allow: Tables = None, deny: Tables = None
    ) -> DataFrame:
        """Each item's most similar items: item, similar, rank, score.

        `allow` and `deny` say which items may appear as `similar`. Every item still gets a list.
        """
        return self.similar_items(self.filters(allow, deny).eligible, top).frame()

    def together(
        self, top: int = RankOptions.top, *, allow: Tables = None, deny: Tables = None
    ) -> DataFrame:
        """What goes with each item in a basket: item, together, rank, score."""
        return self.companion_items(self.filters(allow, deny).eligible, top).frame()

    def clusters(self) -> DataFrame:
        """item, cluster, weight. Weights sum to 1 in each cluster."""
        schema = StructType().add("item", self.catalogue.id_type)
        schema.add("cluster", "integer").add("weight", "double")
        return spread_table(self.spark, self.cluster_table(), schema)

    def save(self, path: str | Path) -> None:
        """Write the model to a new folder, on any file system that Spark can reach."""
        if (target := Location(self.spark, path)).exists():
            raise InputError(f"{target} already exists. Save the model to a new path.")
        about = {"model": self.name, "settings": self.settings, "findings": self.findings}
        schema = StructType().add("item", self.catalogue.id_type).jsonValue()
        with target.writing() as folder:
            parts = self.scorer, about, self.categories, self.companions
            SavedModel(self.catalogue.ids, schema, *parts).write(folder)

    @classmethod
    def load(cls, spark: SparkSession, path: str | Path) -> Self:
        """Open a model folder, or the run folder that holds one."""
        source = Location(spark, path)
        if inner := model_folder(str(source), lambda name: (source / name).exists()):
            source = source / inner
        with source.reading() as folder:
            saved = SavedModel.read(folder, str(source))
        id_type = StructType.fromJson(saved.item_schema)["item"].dataType
        catalogue = Catalogue(saved.items, id_type, saved.scorer.new_items)
        name, settings, findings = (saved.about[key] for key in ("model", "settings", "findings"))
        extras = saved.categories, saved.together
        return cls(spark, catalogue, saved.scorer, name, settings, findings, *extras)

    # The steps of the calls above, which the command and `cflib.ml` take too.

    @property
    def _list_settings(self) -> dict[str, Any]:
        return {
            key: self.settings[key] for key in ("new_items", "diversity") if key in self.settings
        }

    def filters(self, allow: Tables = None, deny: Tables = None) -> Filters:
        """For lists of items, which belong to no user."""
        columns = {"item": self.settings.get("item_col")}
        columns["user"] = self.findings.get("columns", {}).get("user")
        new_items = self.settings.get("new_items", False)
        return Filters.of(
            self.spark, self.catalogue, allow, deny, columns=columns, new_items=new_items
        )

    def with_categories(
        self, items: DataFrame | None, item_col: str | None, options: ListOptions
    ) -> Self:
        """Today's catalogue wins over that of the fit."""
        if items is None:
            return self
        found = categories_of(items, self.catalogue, item_col, list(options.limits))
        return replace(self, categories={**self.categories, **found})

    def list_maker(self, filters: Filters, options: ListOptions) -> ListMaker:
        rules = Rules.of(self.scorer, self.categories, options, filters.by_group)
        return ListMaker(self.scorer, self.catalogue, filters.eligible, options, rules)

    def audiences(
        self,
        blocks: Distributed[Block],
        filters: Filters,
        options: AudienceOptions,
        user_type: DataType,
    ) -> Rows:
        rules = Rules(filters.by_group)
        audiences = Audiences(self.scorer, filters.eligible, options.top, options.repeats, rules)
        return audience_rows(blocks, audiences, self.catalogue, user_type)

    def companion_items(self, eligible: np.ndarray, top: int) -> Rows:
        scores, top = require_baskets(self.companions), RankOptions(top=top).top
        return companion_rows(self.spark, scores, self.catalogue, eligible, top)

    def similar_items(self, eligible: np.ndarray, top: int) -> Rows:
        scorer, options = self.scorer.for_similar_items(), ListOptions(top=top)
        return ListMaker(scorer, self.catalogue, eligible, options).of_single_items(self.spark)

    @property
    def pair_scoring(self) -> PairScoring:
        return PairScoring(self.scorer, self.catalogue)

    def blocks(self, events: DataFrame, rows: int) -> Distributed[Block]:
        return group_by_user(events, self.catalogue, rows, self.settings["seed"])

    def cluster_table(self) -> pa.Table:
        items, clusters, weights = self.scorer.memberships()
        return pa.table(
            {
                "item": self.catalogue.ids.take(items),
                "cluster": clusters.astype(np.int32),
                "weight": weights.astype(np.float64),
            }
        )

    def event_options(self, table: DataFrame, options: dict[str, Any]) -> EventOptions:
        """The options given, else those of the fit where this table has the columns they need."""
        # A few rows cannot show that a date with an unusual name is the time.
        time_col = self.settings.get("time_col") or self.findings.get("columns", {}).get("time")
        of_fit = EventOptions.pick(self.settings | {"time_col": time_col})
        fitted = asdict(of_fit.within(spark_table(table).columns))
        return EventOptions.pick(fitted | {k: v for k, v in options.items() if v is not None})

    def counted_events(
        self,
        table: DataFrame,
        options: EventOptions,
        basket: str | None = None,
        workspace: Workspace | None = None,
    ) -> tuple[DataFrame, Scan | None, int, dict[str, int]]:
        """The events as this model reads them, their scan if there is a workspace to keep it in,
        the usable rows, and the others by reason."""
        if self.scorer.reads_ratings:
            events = clean_ratings(table, options)
        else:
            graded = "rating" in self.findings.get("columns", ())
            events = clean_events(table, options, graded=graded, basket=basket)
            events = with_kinds(events, options, self.findings.get("other_event_types", []))
            events = in_units(events, self.findings.get("count_unit", 1))
        is_fitted_on = self.fitted_on is not None and self.fitted_on() is table
        if is_fitted_on and not workspace and options == self.event_options(table, {}):
            counts = self.findings["counts"]
            return events, None, counts.get("events") or counts["ratings"], self.findings["dropped"]
        scan = None
        if workspace:
            with short_rows(events):
                scan = Scan.of(with_id_type(events, "item", self.catalogue.id_type), workspace)
                rows, dropped = count_rows(events, scan)
        else:
            rows, dropped = count_rows(events)
        if self.scorer.reads_ratings:
            refuse_mostly_unrated(table, options, rows, dropped)
            refuse_other_scale(events, rows, *self.findings["input_range"])
        return events, scan, rows, dropped

    def _histories(
        self,
        table: DataFrame,
        reading: EventOptions,
        kind: KindOptions,
        users: Ids | None,
        *rules: Tables,
    ) -> tuple[DataFrame, Filters, Distributed[Block]]:
        """The clean events, the allow and deny rules, and the blocks under them."""
        events, rows = self._usable_events(table, reading)
        filters = Filters.for_events(events, self.catalogue, reading, kind, users, *rules)
        blocks = filters.histories(events, self.catalogue, rows, self.settings["seed"])
        return events, filters, blocks

    def _usable_events(self, table: DataFrame, options: EventOptions) -> tuple[DataFrame, int]:
        """A lazy result has no record to count dropped rows in, so they are logged."""
        events, _, rows, dropped = self.counted_events(table, options)
        if dropped:
            log.warning(dropped_line(dropped))
        return events, rows

    def _require_ratings(self) -> None:
        if not self.scorer.reads_ratings:
            raise InputError(
                f"The model {self.name!r} makes lists, and predicts no ratings. Use `recommend`, "
                "or fit a rating model with `cflib predict` (`cflib.fit_ratings` in Python)."
            )
