"""The `paper` model: Kleinberg and Sandler's algorithm, step by step as published."""

from dataclasses import asdict

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cflib.data.arrays import dense_ranks
from cflib.data.block import Block
from cflib.engine.distributed import collect_table, spread_table
from cflib.engine.workspace import Workspace
from cflib.errors import InputError
from cflib.models import Fitted
from cflib.models.clusters.components import connected_components
from cflib.models.clusters.pairs import first_selections, pair_counts
from cflib.models.clusters.scorer import NO_SMOOTHING, ClusterModel
from cflib.models.paper.theory import PublishedConstants
from cflib.models.paper.thresholds import Thresholds
from cflib.models.paper.witnesses import WitnessTest
from cflib.options.models import PAPER_CLUSTERS, ModelOptions
from cflib.progress import stage
from cflib.stages.histories import Histories


def fit_paper(histories: Histories, options: ModelOptions) -> Fitted:
    counts, workspace = histories.counts, histories.workspace
    users = histories.statistics.warm_users
    items = int(np.count_nonzero(counts))
    clusters = options.clusters or PAPER_CLUSTERS
    constants = PublishedConstants(options.gamma, clusters, options.weight_ratio)
    with stage("Count pairs"):
        first_two = histories.total(_first_two_counts)
        pairs = pair_counts(histories.blocks, first=2)
        if options.published_constants:
            thresholds = Thresholds.published(options, constants, users, items)
        else:
            pairs = workspace.checkpoint(pairs)
            strongest = _strongest_pairs(pairs, len(counts))
            thresholds = Thresholds.scaled(options, users, first_two, strongest)
    is_heavy = first_two >= thresholds.heavy_count
    labels, join_rows = _components(pairs, is_heavy, thresholds, options.max_join_rows, workspace)
    sizes = np.bincount(labels[is_heavy])
    # The paper lets light items go anywhere. They distort the most picked component least.
    labels[~is_heavy] = np.bincount(labels[is_heavy], counts[is_heavy], minlength=1).argmax()
    if not options.published_constants and is_heavy.any() and first_two[~is_heavy].any():
        with stage("Place light items"):
            labels = _with_light_items_placed(pairs, is_heavy, labels)
    cluster_model = ClusterModel.of(counts, dense_ranks(labels), np.ones(len(counts)), NO_SMOOTHING)
    chosen = asdict(thresholds) | {
        "clusters": len(cluster_model.shares),
        "heavy_items": int(is_heavy.sum()),
        "single_items": int((sizes == 1).sum()),
        "join_rows": join_rows,
        "log10_users_needed": constants.log10_users_needed(items),
    }
    summary = (
        f"{chosen['clusters']:,} components from {chosen['heavy_items']:,} heavy items; "
        f"{chosen['single_items']:,} are single items, and the largest holds "
        f"{cluster_model.shares.max():.0%} of the picks."
    )
    if not options.published_constants:
        summary += (
            f" Thresholds: --heavy-count {thresholds.heavy_count} --edge-count "
            f"{thresholds.edge_count} --witness-count {thresholds.witness_count} "
            f"--tau {thresholds.tau:.3g}."
        )
        # A component is named by its least item, so these are the single items' picks.
        if counts[np.flatnonzero(sizes == 1)].sum() > counts.sum() / 2:
            summary += (
                " Most picks are of items that the test joined to no other. Use --model clusters, "
                "which learns from more than each user's first two picks."
            )
    elif options.tau is None:
        # Even for one cluster and a gamma near 1, the constants ask for over 10^60 users.
        summary += (
            f" The published constants need about 10^{chosen['log10_users_needed']:.0f} users and "
            f"this log has {users:,}, so chance decided these components. Leave out "
            "--published-constants, or use --model clusters."
        )
    return Fitted(cluster_model, {"chosen": chosen, "summary": summary})


def _first_two_counts(block: Block) -> np.ndarray:
    return np.bincount(block.items[first_selections(block, 2)[0]], minlength=block.n_items)


def _strongest_pairs(pairs: DataFrame, n_items: int) -> np.ndarray:
    """Each item's largest pair count with another item."""
    strongest = np.zeros(n_items, np.int64)
    largest = pairs.where("a != b").groupBy("a").agg(F.max("n").alias("n"))
    if (found := collect_table(largest)) is not None:  # at most one row an item
        strongest[found["a"].to_numpy()] = found["n"].to_numpy()
    return strongest


def _with_light_items_placed(
    pairs: DataFrame, is_heavy: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """The labels, with each light item in the component that it is most often paired with.

    Scaled thresholds leave many items light. All in one component, they would dilute its weights.
    """
    positions = np.flatnonzero(is_heavy).astype(np.int32)
    table = pa.table({"b": positions, "component": labels[positions].astype(np.int32)})
    heavy = spread_table(pairs.sparkSession, table, "b int, component int")  # a row an item
    of_light = pairs.join(F.broadcast(heavy.selectExpr("b AS a")), "a", "left_anti")
    votes = of_light.join(F.broadcast(heavy), "b", "inner").groupBy("a", "component")
    closest = (
        votes.agg(F.sum("n").alias("n"))
        .groupBy("a")
        .agg(F.expr("min_by(component, struct(-n, component)) AS component"))
    )
    placed = labels.copy()
    if (found := collect_table(closest)) is not None:  # at most one row an item
        placed[found["a"].to_numpy()] = found["component"].to_numpy()
    return placed


def _components(
    pairs: DataFrame,
    is_heavy: np.ndarray,
    thresholds: Thresholds,
    max_join_rows: int,
    workspace: Workspace,
) -> tuple[np.ndarray, int]:
    """Each item's component, named by its least item, and the size of the witness join."""
    with stage("Find candidate edges"):
        positions = pa.table({"a": np.flatnonzero(is_heavy).astype(np.int32)})
        test = WitnessTest.of(
            pairs,
            spread_table(workspace.spark, positions, "a int"),
            thresholds.edge_count,
            thresholds.witness_count,
            workspace,
        )
        join_rows = test.join_rows()
    _refuse_large_join(join_rows, max_join_rows)
    labels = np.arange(len(is_heavy))
    if join_rows:
        with stage("Test pairs, find components"):
            components = connected_components(test.edges(thresholds.tau), workspace=workspace)
            if (found := collect_table(components)) is not None:  # at most one row an item
                labels[found["id"].to_numpy()] = found["component"].to_numpy()
    return labels, sum(join_rows.values())


def _refuse_large_join(rows_by_count: dict[int, int], limit: int) -> None:
    rows = 0
    for count in sorted(rows_by_count, reverse=True):
        rows += rows_by_count[count]
        if rows > limit:
            raise InputError(
                f"Testing every witness takes a join of {sum(rows_by_count.values()):,} rows, and "
                f"--max-join-rows is {limit:,}. Test fewer pairs with --edge-count {count + 1}, "
                "raise --max-join-rows if the cluster can bear it, or use --model clusters."
            )
