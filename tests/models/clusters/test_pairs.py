import numpy as np
from chispa import assert_df_equality
from helpers import block_of

from cflib.engine.distributed import Distributed, spread_table
from cflib.engine.workspace import Workspace
from cflib.models.clusters.correlation import GROUP_SCHEMA, correlated_edges, group_table
from cflib.models.clusters.pairs import pair_counts
from cflib.stages.counts import item_counts
from cflib.stages.scan import Scan

# Clusters {0, 1, 2} and {3, 4}; two kinds of user, whose pair counts equal their expectations.
KINDS = np.array([[9, 6, 3, 4, 2], [3, 2, 1, 12, 6]])
EXPECTED = 2 * KINDS.T @ KINDS


def same_rows(spark, found, rows):
    expected = spark.createDataFrame(rows, found.schema)
    assert_df_equality(found, expected, ignore_row_order=True)


def test_item_counts_keep_problems_apart(spark):
    rows = [(7, 0, 2.0), (7, 0, 0.5), (8, 0, 1.0), (7, 1, 1.0), (7, 0, -3.0)]
    events = spark.createDataFrame(rows, "item long, problem int, count float")
    scan = Scan.of(events.selectExpr("*", "1 AS user"), Workspace(spark))
    same_rows(
        spark,
        item_counts(scan.totals),
        [(7, 0, 3, 2.5, 2.0), (8, 0, 1, 1.0, 1.0), (None, 1, 1, None, None)],
    )


def test_pair_counts_of_the_worked_example(spark):
    histories = [[i, j, 4] for (i, j), n in np.ndenumerate(KINDS.T @ KINDS) for _ in range(n)]
    block = block_of(histories, 5, times=np.tile([0.0, 1.0, 2.0], len(histories)))
    found = pair_counts(Distributed.numbered(spark, 1).map(lambda _: block), first=2)
    assert EXPECTED[0].tolist() == [180, 120, 60, 144, 72]
    same_rows(spark, found, [(a, b, int(n)) for (a, b), n in np.ndenumerate(EXPECTED)])


def edges_between(spark, counts, labels):
    """From a symmetric table of the items' pairs."""
    counts, labels = counts * (1 - np.eye(len(counts), dtype=int)), np.array(labels)
    members = np.eye(labels.max() + 1, dtype=int)[labels]
    pooled = members.T @ counts @ members
    cells = [
        (a, b, int(n) // (1 + (a == b))) for (a, b), n in np.ndenumerate(pooled) if a <= b and n
    ]
    pairs = spark.createDataFrame(cells, "a int, b int, n long")
    groups = spread_table(spark, group_table(labels, counts.sum(axis=1)), GROUP_SCHEMA)
    return set(map(tuple, correlated_edges(pairs, groups, counts.sum() / 2, 10).collect()))


def test_the_cross_ratio_joins_halves_of_a_cluster_but_not_two_clusters(spark):
    kinds = np.array([[30] * 8 + [10] * 8, [10] * 8 + [30] * 8])
    counts = 2 * kinds.T @ kinds
    halves = edges_between(spark, counts, np.repeat([0, 1, 2, 3], 4).tolist())
    assert halves == {(0, 1), (1, 0), (2, 3), (3, 2)}
    assert edges_between(spark, counts, [0] * 8 + [1] * 8) == set()


def test_single_items_propose_their_partner_of_highest_lift(spark):
    counts = np.array([[0, 90, 9, 9], [90, 0, 9, 9], [9, 9, 0, 50], [9, 9, 50, 0]])
    assert edges_between(spark, counts, range(4)) == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_a_light_item_does_not_join_two_clusters_that_both_meet_it(spark):
    counts = np.kron(np.eye(3, dtype=int), np.full((2, 2), 5000))[:5, :5]
    counts[4, :4] = counts[:4, 4] = 0, 40, 30, 0
    counts = np.pad(counts, (0, 2)) + np.pad(np.full((2, 2), 10**6), (5, 0))
    assert edges_between(spark, counts, [0, 0, 1, 1, 2, 3, 3]) == {(2, 0)}
