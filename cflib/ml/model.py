"""The Model: lists and predictions in the shapes that ALSModel gives them."""

from typing import Any

import numpy as np
from pyspark import ml
from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsReadable, MLWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cflib.columns import find_column, listed
from cflib.engine.distributed import collect_table, spread_table
from cflib.errors import InputError
from cflib.lake.cleaning.ids import ids_as
from cflib.lake.sql import literal, quoted
from cflib.ml.params import ModelParams
from cflib.ml.saving import Reader, Writer
from cflib.ml.training import Training
from cflib.model import Model
from cflib.models.low_rank.scorer import RatingScorer
from cflib.options.common import MAX_AUDIENCE, MAX_TOP, AudienceOptions, ListOptions
from cflib.stages.filters import Filters
from cflib.stages.lists import scored_items
from cflib.stages.pair_scores import factor_schema, factor_table

CHANGED = (
    "cflib: transform reads its input more than once, and the rows changed in between. "
    "Write them to a table, or checkpoint them, first."
)


class NoFactors(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr` and tools which list attributes go on."""


class RecommenderModel(
    ml.Model, ModelParams, DefaultParamsReadable["RecommenderModel"], MLWritable
):
    """What `Recommender.fit` returns. It knows each user by their training events."""

    _training: Training

    def __init__(self, training: Training | None = None) -> None:
        super().__init__()
        # Spark's reader makes an empty instance first.
        if training is not None:
            self._training = training

    @property
    def fitted(self) -> Model:
        """The library's model, for `findings`, `similar` and lists from newer events."""
        return self._training.model

    def recommendForAllUsers(self, numItems: int) -> DataFrame:
        """userCol, recommendations: array<struct<itemCol, rating>>, best first; one row a user."""
        return self._lists(self._training.events, numItems)

    def recommendForUserSubset(self, dataset: DataFrame, numItems: int) -> DataFrame:
        """The same for the distinct users of `dataset`; unknown ones only under `fallback`."""
        users = dataset.selectExpr(f"{self._key(dataset, 'user')} AS user").dropna()
        events = self._training.events_of(users)
        if self._cold_start() == "fallback":
            no_item = users.selectExpr("user", "0 AS problem")
            events = events.unionByName(no_item, allowMissingColumns=True)
        return self._lists(events, numItems)

    def recommendForAllItems(self, numUsers: int) -> DataFrame:
        """itemCol, recommendations: array<struct<userCol, rating>>, best first; one row an item."""
        return self._audiences(self.fitted.filters(), numUsers)

    def recommendForItemSubset(self, dataset: DataFrame, numUsers: int) -> DataFrame:
        """The same for the distinct items of `dataset`; unknown ones are left out."""
        catalogue = self.fitted.catalogue
        key = ids_as(dataset, column_of(dataset, self, "itemCol"), catalogue.id_type)
        asked = collect_table(dataset.selectExpr(f"{key} AS item").distinct())  # a row an item
        positions = np.empty(0) if asked is None else catalogue.positions(asked["item"])
        eligible = np.isin(np.arange(len(catalogue)), positions)
        return self._audiences(Filters(eligible, (), [], []), numUsers)

    @property
    def rank(self) -> int:
        return self._ratings("rank").model.rank

    @property
    def itemFactors(self) -> DataFrame:
        """id, features: `rank` factors, then two values that carry the biases."""
        catalogue, factors = self.fitted.catalogue, self._ratings("itemFactors").factors()
        table, schema = factor_table(catalogue.ids, factors), factor_schema(catalogue.id_type)
        rows = spread_table(self.fitted.spark, table, schema)
        return rows.withColumn("id", F.col("id").cast(self._training.item_type))

    @property
    def userFactors(self) -> DataFrame:
        """id, features. The product with an item's is the predicted rating, before clipping."""
        self._ratings("userFactors")
        training, events = self._training, self._training.events
        user_type = events.schema["user"].dataType
        rows = self.fitted.pair_scoring.factors(training.blocks(events), user_type)
        return rows.withColumn("id", F.col("id").cast(training.user_type))

    def write(self) -> Writer:
        return Writer(self, self._training)

    @classmethod
    def read(cls) -> Reader:
        return Reader(cls)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        name, strategy = self.getPredictionCol(), self._cold_start()
        if name.lower() in map(str.lower, dataset.columns):
            raise InputError(f"Column {name!r} already exists. Drop it, or change predictionCol.")
        user, item = self._key(dataset, "user"), self._key(dataset, "item")
        predicted = self._row_by_row if dataset.isStreaming else self._by_distinct_pair
        joined, score = predicted(dataset, user, item, strategy != "fallback")
        # Spark's evaluators fail on a null, so no score is NaN, as in ALS.
        score = F.coalesce(score, F.expr("float('nan')"))
        added = joined.columns[len(dataset.columns) :]
        result = joined.withColumn(name, score).drop(*added)
        return result.where(f"NOT isnan({quoted(name)})") if strategy == "drop" else result

    def _by_distinct_pair(
        self, dataset: DataFrame, user: str, item: str, known_only: bool
    ) -> tuple[DataFrame, Column]:
        """The dataset with more columns, and its score in terms of them; null for none."""
        # Only the ids pass through Python, so the other columns may be of any type.
        pairs = dataset.selectExpr(f"{user} AS user", f"{item} AS item").distinct()
        scored = self._training.scored(pairs).selectExpr(
            "user AS _cflib_user",
            "item AS _cflib_item",
            "float(prediction) AS _cflib_score",
            "known_user AND known_item AS _cflib_known",
        )
        same_pair = F.expr(f"{user} <=> _cflib_user AND {item} <=> _cflib_item")
        score = "if(_cflib_known, _cflib_score, NULL)" if known_only else "_cflib_score"
        return dataset.join(scored, same_pair, "left"), F.expr(_if_matched(score))

    def _row_by_row(
        self, dataset: DataFrame, user: str, item: str, known_only: bool
    ) -> tuple[DataFrame, Column]:
        """The same for a stream. Slower, as each row carries its user's whole history."""
        profiles = self._training.profiles.toDF("_cflib_user", "_cflib_profile")
        joined = dataset.join(profiles, F.expr(f"{user} = _cflib_user"), "left")
        score = self.fitted.pair_scoring.of_rows(dataset, known_only)
        return joined, score(F.col("_cflib_profile"), F.expr(item))

    def _key(self, dataset: DataFrame, role: str) -> str:
        """SQL for the dataset's ids in the type of the events; null where one does not fit."""
        name = column_of(dataset, self, f"{role}Col")
        return ids_as(dataset, name, self._training.events.schema[role].dataType)

    def _ratings(self, wanted: str) -> RatingScorer:
        if not isinstance(self.fitted.scorer, RatingScorer):
            raise NoFactors(
                f"A model of picks has no {wanted}. For items like a given one, use "
                "model.fitted.similar(); for factors, fit ratings with implicitPrefs=False."
            )
        return self.fitted.scorer

    @property
    def _kind(self) -> dict[str, Any]:
        only_seen = self.fitted.settings.get("only_seen", False)
        return {"include_seen": self.getIncludeSeen() and not only_seen, "only_seen": only_seen}

    def _audiences(self, filters: Filters, top: int) -> DataFrame:
        _require_length("numUsers", top, MAX_AUDIENCE)
        training, options = self._training, AudienceOptions(top=top, **self._kind)
        blocks = training.blocks(training.events)
        user_type = training.events.schema["user"].dataType
        rows = self.fitted.audiences(blocks, filters, options, user_type).frame()
        ranked = F.expr("array_sort(collect_list(struct(rank, user, score)))")
        best = F.transform(ranked, lambda one: F.struct(one["user"], one["score"]))
        shown = scored_items(self.getUserCol(), training.user_type, "rating")
        nested = rows.groupBy("item").agg(best.cast(shown).alias("recommendations"))
        item = F.col("item").cast(training.item_type).alias(self.getItemCol())
        return nested.select(item, "recommendations")

    def _lists(self, events: DataFrame, top: int) -> DataFrame:
        _require_length("numItems", top, MAX_TOP)
        training, fitted = self._training, self.fitted
        options = ListOptions(top=top, diversity=fitted.settings.get("diversity", 0), **self._kind)
        maker = fitted.list_maker(fitted.filters(), options)
        lists = maker.nested(training.blocks(events), events.schema["user"].dataType)
        shown = scored_items(self.getItemCol(), training.item_type, "rating")
        return lists.select(
            F.col("user").cast(training.user_type).alias(self.getUserCol()),
            F.col("recommendations").cast(shown).alias("recommendations"),
        )


def _require_length(name: str, length: Any, most: int) -> None:
    if not (isinstance(length, int | np.integer) and 1 <= length <= most):
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {length!r}.")


def column_of(dataset: DataFrame, owner: Params, param: str) -> str:
    """The column that a Param such as userCol names."""
    wanted = owner.getOrDefault(param)
    if (name := find_column(param.removesuffix("Col"), dataset.columns, wanted)) is None:
        raise InputError(
            f"There is no column {wanted!r}; the columns are {listed(dataset.columns)}. "
            f"Name one of them in {param}."
        )
    return name


def _if_matched(sql: str) -> str:
    """Every pair that was asked about comes back, so a row with no match is one that changed."""
    return f"if(_cflib_known IS NULL, raise_error({literal(CHANGED)}), {sql})"
