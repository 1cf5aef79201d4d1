"""What a job is asked for: lists, audiences, or ratings for given pairs.

A question is read before the costly work, as any part of it may be refused.
"""

from contextlib import nullcontext
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from cflib.cli.context import Context
from cflib.cli.jobs import PredictOptions, SideFileOptions, TitleOptions
from cflib.data.catalogue import Catalogue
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
                totals = {"items": "count_if(rank = 1)", "rows": "count(*)"}
                counts = _written(rows, folder / "audiences", **totals)
            job.note(audiences=counts | {"items_asked": int(self.filters.eligible.sum())})
        else:
            maker = model.list_maker(self.filters, self.asked)
            _recommend(job, folder, maker, audience)
            if self.filters.record or self.asked.limits or self.asked.diversity:
                with stage("Measure the rules"):
                    _note_effects(job, maker, audience)


def asked_for(job: Context) -> ListOptions | AudienceOptions:
    return job.options(AudienceOptions) if job.job == "audience" else job.options(ListOptions)


def _predict(job: Context, folder: Location, rows: DataFrame) -> None:
    with stage("Predict"):
        counts = _written(
            rows,
            folder / "predictions",
            pairs="count(*)",
            unknown_user="count_if(NOT known_user)",
            unknown_item="count_if(NOT known_item)",
        )
    job.note(predictions=counts)


def _recommend(job: Context, folder: Location, maker: ListMaker, audience: Histories) -> None:
    with stage("Recommend"):
        rows = maker.rows(audience.blocks, audience.user_type, mark_personal=True)
        counts = _written(
            rows,
            folder / "recommendations",
            users="count_if(rank = 1)",
            users_without_history="count_if(rank = 1 AND NOT personal)",
            rows="count(*)",
        )
    asked, eligible = audience.statistics.users, int(maker.eligible.sum())
    job.note(lists=counts | {"users_asked": asked, "eligible_items": eligible})
    if counts["users"]:
        with stage("Count coverage"):
            written = (folder / "recommendations").read_parquet(rows.select("item").schema)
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


def _written(rows: DataFrame, target: Location, /, **totals: str) -> dict[str, int]:
    """Write the rows, less the marks that are there only to be counted, and return the totals."""
    seen = Observation()
    rows = rows.observe(seen, *(F.expr(sql).alias(name) for name, sql in totals.items()))
    # Scores seldom repeat, nor do the users of lists, so their dictionaries only cost time.
    varied = ("user", "score") if "score" in rows.columns else ("prediction",)
    plain = {f"parquet.enable.dictionary#{name}": False for name in varied}
    rows.drop("personal", "known_user", "known_item").write.options(**plain).parquet(target.uri)
    return seen.get
