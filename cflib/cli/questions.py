"""What a job is asked for: lists, audiences, or ratings for given pairs.

A question is read before the costly work, as any part of it may be refused.
"""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from cflib.cli.context import Context
from cflib.cli.jobs import PredictOptions, SideFileOptions, TitleOptions
from cflib.data.catalogue import Catalogue
from cflib.engine.rows import Rows
from cflib.lake.cleaning.id_lists import titles_of
from cflib.lake.cleaning.ratings import asked_pairs
from cflib.lake.files import Location
from cflib.model import Model
from cflib.options.common import AudienceOptions, ListOptions
from cflib.options.events import EventOptions
from cflib.progress import stage
from cflib.ranking.caps import Caps, Categories
from cflib.ranking.effects import ndcg_with_and_without, places_changed
from cflib.report.sample import affordable, sample_users
from cflib.stages.descriptions import categories_of
from cflib.stages.filters import Filters
from cflib.stages.histories import Histories
from cflib.stages.lists import ListMaker


@dataclass(frozen=True)
class Question:
    asked: ListOptions | AudienceOptions
    filters: Filters
    categories: Categories  # of today's catalogue, for --max-per
    titles: DataFrame | None
    pairs: DataFrame | None

    @classmethod
    def read(
        cls,
        job: Context,
        events: DataFrame,
        catalogue: Catalogue,
        columns: EventOptions,
        saved: Categories,
    ) -> Question:
        asked, pairs = asked_for(job), None
        categories: Categories = {}
        users = job.options(SideFileOptions).users and job.read("users")
        rules = (job.read_each(option) or None for option in ("allow", "deny"))
        has_files = any(vars(job.options(SideFileOptions)).values())
        with stage("Read the rules") if has_files else nullcontext():
            filters = Filters.for_events(events, catalogue, columns, asked, users, *rules)
        if filters.record:
            job.note(rules={"tables": filters.record})
        if isinstance(asked, ListOptions) and asked.limits:
            if (items := read_catalogue(job)) is not None:
                categories = categories_of(items, catalogue, columns.item_col, list(asked.limits))
            Caps.of({**saved, **categories}, asked.limits)
        if job.options(PredictOptions).pairs is not None:
            user_type = events.schema["user"].dataType
            pairs = asked_pairs(job.read("pairs"), columns, user_type, catalogue.id_type)
        titles = read_titles(job, catalogue.id_type, columns.item_col)
        return cls(asked, filters, categories, titles, pairs)

    def with_categories(self, model: Model) -> Model:
        return replace(model, categories={**model.categories, **self.categories})

    def answer(self, job: Context, folder: Location, model: Model, audience: Histories) -> None:
        if self.pairs is not None:
            _predict(job, folder, model.pair_scoring.of_table(audience.blocks, self.pairs))
        elif isinstance(self.asked, AudienceOptions):
            with stage("Find audiences"):
                rows = model.audiences(
                    audience.blocks, self.filters, self.asked, audience.user_type
                )
                counts = rows.write(folder / "audiences", items=_firsts, rows=len)
            job.note(audiences=counts | {"items_asked": int(self.filters.eligible.sum())})
        else:
            maker = model.list_maker(self.filters, self.asked)
            _recommend(job, folder, maker, audience)
            if self.filters.record or self.asked.limits or self.asked.diversity:
                with stage("Measure the rules"):
                    _note_effects(job, maker, audience)


def asked_for(job: Context) -> ListOptions | AudienceOptions:
    return job.options(AudienceOptions) if job.job == "audience" else job.options(ListOptions)


def _predict(job: Context, folder: Location, rows: Rows) -> None:
    with stage("Predict"):
        counts = rows.write(
            folder / "predictions",
            pairs=len,
            unknown_user=lambda batch: batch["known_user"].false_count,
            unknown_item=lambda batch: batch["known_item"].false_count,
        )
    job.note(predictions=counts)


def _recommend(job: Context, folder: Location, maker: ListMaker, audience: Histories) -> None:
    with stage("Recommend"):
        rows = maker.rows(audience.blocks, audience.user_type)
        counts = rows.write(
            folder / "recommendations",
            users=_firsts,
            users_without_history=lambda batch: _firsts(batch.filter(pc.invert(batch["personal"]))),
            rows=len,
        )
    asked, eligible = audience.statistics.users, int(maker.eligible.sum())
    job.note(lists=counts | {"users_asked": asked, "eligible_items": eligible})
    if counts["users"]:
        with stage("Count coverage"):
            written = (folder / "recommendations").read_parquet(rows.schema)
            job.results["lists"] |= _spread(written, counts["users"], eligible)


def _note_effects(job: Context, maker: ListMaker, audience: Histories) -> None:
    sample = affordable(
        sample_users(audience.blocks, audience.statistics), maker.scorer, maker.options.top
    )
    if not len(sample):
        return
    given = sample, maker.scorer, maker.eligible, maker.options, maker.rules
    changed = {"sampled_users": len(sample), "places_changed": places_changed(*given)}
    job.results["rules"] = job.results.get("rules", {"tables": []}) | changed
    if maker.options.diversity:
        held_out = (job.results.get("quality") or {}).get("diversity")
        if (found := held_out or ndcg_with_and_without(*given)) and found["ndcg_without"]:
            job.results["diversity"] = found | {"cost": 1 - found["ndcg"] / found["ndcg_without"]}


def read_catalogue(job: Context) -> DataFrame | None:
    return None if job.options(TitleOptions).items is None else job.read("items")


def _spread(lists: DataFrame, users: int, eligible: int) -> dict[str, float]:
    """How much of the catalogue the written lists hold, and how alike they are."""
    items, most = lists.groupBy("item").count().selectExpr("count(*)", "max(count)").collect()[0]
    return {"items": items, "coverage": items / eligible, "commonest_item_share": most / users}


def read_titles(job: Context, id_type: DataType, item_col: str | None) -> DataFrame | None:
    options = job.options(TitleOptions)
    if options.items is None:
        return None
    titles = titles_of(job.read("items"), id_type, item_col, options.title_col)
    # Read through once, so that a fault in the file is refused before the costly work.
    titles.selectExpr("count(item)", "max(length(title))").collect()
    return titles


def _firsts(batch: pa.RecordBatch) -> int:
    return pc.equal(batch["rank"], 1).true_count
