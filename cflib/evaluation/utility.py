"""Comparing models on planted truth, by the utility of each user's single best item."""

from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cflib.errors import InputError
from cflib.evaluation.comparison import Comparison
from cflib.kernels.arrays import changes
from cflib.kernels.metrics import adjusted_rand_index
from cflib.lake.events import with_id_type
from cflib.lake.parcels import collect_table
from cflib.models.fitted import ItemModel
from cflib.models.registry import FITTERS
from cflib.options.common import ListOptions
from cflib.options.models import EvaluateOptions, ModelOptions
from cflib.planted.simulation import Truth
from cflib.progress import stage
from cflib.stages.histories import Histories
from cflib.stages.scoring import recommendations


def compare_on_truth(
    histories: Histories, truth: Truth, options: EvaluateOptions, fitting: ModelOptions
) -> Comparison:
    """Utility is Kleinberg and Sandler's: one item a user, seen or not."""
    weights = with_id_type(truth.weights, "item", histories.catalogue.id_type)
    users = with_id_type(truth.users, "user", histories.user_type)
    true_labels = _true_labels(histories, weights)
    scorers = {name: FITTERS[name](histories, fitting).scorer for name in options.names}
    with stage("Measure"):
        totals = utility_totals(histories, scorers, weights, users)
    if not totals:
        raise InputError("No user of the events is in the truth. Give the events planted with it.")
    models = {}
    for name, scorer in scorers.items():
        row, labels = totals[name], _main_clusters(len(true_labels), *scorer.memberships())
        models[name] = {
            "utility": row.utility / row.users,
            "of_opt": row.utility / row.best,
            "of_ceiling": row.bayes and row.utility / row.bayes,
            "clusters": int(labels.max() + 1),
            "agreement": adjusted_rand_index(labels + 1, true_labels),
        }
    return Comparison("planted truth", row.users, 1, models)


def utility_totals(
    histories: Histories, scorers: dict[str, ItemModel], weights: DataFrame, users: DataFrame
) -> dict[str, Any]:
    """For each scorer, a row of sums over users: users, utility, best, bayes."""
    everything = np.ones(len(histories.catalogue), bool)
    best_item = ListOptions(top=1, include_seen=True)
    lists = [
        recommendations(
            histories.blocks,
            histories.user_type,
            scorer,
            histories.catalogue,
            everything,
            best_item,
        ).select("user", "item", F.lit(name).alias("model"))
        for name, scorer in scorers.items()
    ]
    rows_of_w = weights.groupBy("item").agg(F.expr("collect_list(struct(cluster, weight)) AS row"))
    chosen = reduce(DataFrame.union, lists).join(F.broadcast(rows_of_w), "item", "inner")
    utility = "aggregate(row, 0D, (total, cell) -> total + cell.weight * preferences[cell.cluster])"
    totals = (
        chosen.join(users, "user", "inner")
        .groupBy("model")
        .agg(
            F.count("*").alias("users"),
            F.expr(f"sum({utility}) AS utility"),
            F.sum("best").alias("best"),
            F.sum("bayes").alias("bayes"),
        )
    )
    return {row.model: row for row in totals.collect()}  # one row a model


def _true_labels(histories: Histories, weights: DataFrame) -> np.ndarray:
    table: pa.Table = collect_table(weights)  # one row per item and cluster it belongs to
    positions = histories.catalogue.positions(table["item"])
    picked = positions >= 0
    cells = positions[picked], *(table[name].to_numpy()[picked] for name in ("cluster", "weight"))
    labels = _main_clusters(len(histories.catalogue), *cells)
    if (strangers := (labels < 0).sum()) > 0:
        raise InputError(
            f"{strangers:,} items are not in the truth. Give the events planted with it."
        )
    return labels


def _main_clusters(
    n_items: int, items: np.ndarray, clusters: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The cluster in which each item weighs most, or -1."""
    order = np.lexsort((clusters, -weights, items))
    heaviest = order[changes(items[order])]
    labels = np.full(n_items, -1)
    labels[items[heaviest]] = clusters[heaviest]
    return labels
