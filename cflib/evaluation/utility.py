"""Comparing models on planted truth, by the utility of each user's single best item."""

from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType
from scipy import sparse

from cflib.data.arrays import changes
from cflib.engine.distributed import collect_table
from cflib.errors import InputError
from cflib.evaluation.comparison import Comparison, Trial
from cflib.evaluation.ideal import ideal_utilities
from cflib.lake.cleaning.ids import with_id_type
from cflib.models.diagnostics import overlaps, weight_matrix
from cflib.models.registry import FITTERS
from cflib.options.common import ListOptions
from cflib.options.models import EvaluateOptions, ModelOptions
from cflib.planted.simulation import Truth
from cflib.progress import stage
from cflib.ranking.metrics import adjusted_rand_index
from cflib.ranking.scorer import Scorer
from cflib.stages.histories import Histories
from cflib.stages.lists import ListMaker


def truth_trial(
    histories: Histories, truth: Truth, options: EvaluateOptions, fitting: ModelOptions
) -> Trial:
    """Utility is Kleinberg and Sandler's: one item a user, seen or not."""
    weights = with_id_type(truth.weights, "item", histories.catalogue.id_type)
    true_weights, users = _true_weights(histories, weights), _present_users(histories, truth)
    true_labels = _main_clusters(true_weights)
    scorers = {name: FITTERS[name](histories, fitting).scorer for name in options.names}
    fitted = {n: weight_matrix(len(true_labels), *s.memberships()) for n, s in scorers.items()}
    labels = {name: _main_clusters(matrix) for name, matrix in fitted.items()}
    with stage("Measure"):
        totals = utility_totals(histories, scorers, weights, users)
        # The ideal system is defined for disjoint clusters only.
        disjoint = {name: labels[name] for name in scorers if not overlaps(fitted[name])}
        ideal = ideal_utilities(disjoint, true_weights, users)
    models = {}
    for name in scorers:
        row, has_ideal = totals[name], name in ideal
        models[name] = {
            "utility": row.utility / row.users,
            "of_opt": row.utility / row.best,
            "of_ceiling": row.bayes and row.utility / row.bayes,
            "lost_to_clusters": max(1 - ideal[name] / row.best, 0.0) if has_ideal else None,
            "lost_to_noise": (ideal[name] - row.utility) / row.best if has_ideal else None,
            "clusters": fitted[name].shape[1],
            "agreement": adjusted_rand_index(labels[name] + 1, true_labels),
            "utility_se": row.spread and row.spread / row.users**0.5,
        }
    return Trial(Comparison("planted truth", row.users, 1, models), histories, scorers)


def utility_totals(
    histories: Histories, scorers: dict[str, Scorer], weights: DataFrame, users: DataFrame
) -> dict[str, Any]:
    """For each scorer, a row of sums over users: users, utility, best, bayes.

    Its `spread` is the standard deviation of utility.
    """
    everything = np.ones(len(histories.catalogue), bool)
    best_item = ListOptions(top=1, include_seen=True)
    lists = [
        ListMaker(scorer, histories.catalogue, everything, best_item)
        .rows(histories.blocks, histories.user_type)
        .frame()
        .select("user", "item", F.lit(name).alias("model"))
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
            F.expr(f"stddev({utility}) AS spread"),
            F.sum("best").alias("best"),
            F.sum("bayes").alias("bayes"),
        )
    )
    return {row.model: row for row in totals.collect()}  # one row a model


def _present_users(histories: Histories, truth: Truth) -> DataFrame:
    """The rows of `truth.users` for the users who have events."""
    schema = StructType().add("user", histories.user_type)
    ids = histories.blocks.to_rows(lambda block: [pa.record_batch({"user": block.users})], schema)
    planted = with_id_type(truth.users, "user", histories.user_type)
    users = histories.workspace.checkpoint(planted.join(ids, "user", "left_semi"))
    if not users.count():
        raise InputError("No user of the events is in the truth. Give the events planted with it.")
    return users


def _true_weights(histories: Histories, weights: DataFrame) -> sparse.csr_array:
    table: pa.Table = collect_table(weights)  # one row per item and cluster it belongs to
    positions = histories.catalogue.positions(table["item"])
    picked = positions >= 0
    cells = positions[picked], *(table[name].to_numpy()[picked] for name in ("cluster", "weight"))
    matrix = weight_matrix(len(histories.catalogue), *cells)
    if (unknown := (np.diff(matrix.indptr) == 0).sum()) > 0:
        raise InputError(
            f"{unknown:,} items are not in the truth. Give the events planted with it."
        )
    return matrix


def _main_clusters(weights: sparse.csr_array) -> np.ndarray:
    """The cluster in which each item weighs most, or -1."""
    cells = weights.tocoo()
    order = np.lexsort((cells.col, -cells.data, cells.row))
    heaviest = order[changes(cells.row[order])]
    labels = np.full(weights.shape[0], -1)
    labels[cells.row[heaviest]] = cells.col[heaviest]
    return labels
