import itertools
import json
import math
import re
from collections import Counter
from functools import partial

import numpy as np
import pytest
from helpers import lists_of, write_events
from scipy.sparse.csgraph import connected_components

import cflib
from cflib.engine.workspace import Workspace
from cflib.models.paper import witnesses
from cflib.planted.simulation import Truth

# Clusters {0, 1, 2} and {3, 4}; two kinds of user, whose pair counts equal their expectations.
WEIGHTS = [(0, 0, 1 / 2), (1, 0, 1 / 3), (2, 0, 1 / 6), (3, 1, 2 / 3), (4, 1, 1 / 3)]
KINDS = {(0.75, 0.25): (9, 6, 3, 4, 2), (0.25, 0.75): (3, 2, 1, 12, 6)}
USERS = [
    (preferences, (i, j))
    for preferences, a in KINDS.items()
    for i, j in itertools.product(range(5), repeat=2)
    for _ in range(a[i] * a[j])
]
ROWS = [(user, item) for user, (_, picks) in enumerate(USERS) for item in picks]


@pytest.fixture(scope="module")
def example(spark):
    return spark.createDataFrame(ROWS, "user long, item long").localCheckpoint()


def groups_of(model):
    groups = {}
    for row in model.cluster_table().to_pylist():
        groups.setdefault(row["cluster"], set()).add(row["item"])
    return sorted(groups.values(), key=min)


@pytest.mark.parametrize(
    ("flags", "tau", "advice"),
    [
        ([], math.expm1(4 / math.sqrt(24)), "--edge-count 48 --witness-count 24 --tau 1.26."),
        (["--published-constants"], 2.83897e-55, "Leave out --published-constants"),
    ],
    ids=["scaled", "published"],
)
def test_the_worked_example_from_the_command_line(cflib_cli, spark, tmp_path, flags, tau, advice):
    events, out = write_events(tmp_path / "events.parquet", ROWS), tmp_path / "out"
    options = ["--model", "paper", "--top", 1, "--include-seen", *flags]
    status, said, _ = cflib_cli("run", "--input", events, "--output", out, *options)
    assert status == 0
    clusters = sorted(spark.read.parquet(str(out / "clusters")).collect())
    np.testing.assert_allclose(clusters, WEIGHTS, rtol=1e-6)
    lists = spark.read.parquet(str(out / "recommendations")).collect()
    scores = Counter((row.item, round(row.score, 6)) for row in lists)
    assert scores == {(0, 0.5): 360, (3, 0.333333): 432, (3, 0.666667): 360}
    record = json.loads((out / "run.json").read_text())
    assert record["chosen"]["tau"] == pytest.approx(tau, rel=1e-5, abs=0)
    assert record["diagnostics"]["weight_ratio"] == pytest.approx(4 / 3)
    assert advice in " ".join(said.split()) and "weight ratio 1.3" in said


def test_the_worked_examples_utility_and_where_it_is_lost(spark, example):
    users = [(u, list(p), max(p[0] / 2, p[1] * 2 / 3), None) for u, (p, _) in enumerate(USERS)]
    # A user with no events must not count.
    users.append((10**6, [1.0, 0.0], 0.5, None))
    truth = Truth(
        spark.createDataFrame(WEIGHTS, "item long, cluster int, weight double"),
        spark.createDataFrame(
            users, "user long, preferences array<float>, best double, bayes double"
        ),
    )
    found = cflib.evaluate(example, truth=truth, models="paper,popular").models
    measures = ("of_opt", "lost_to_clusters", "lost_to_noise")
    assert [504 * found["paper"][m] for m in measures] == pytest.approx([438, 0, 66], abs=1e-6)
    assert [504 * found["popular"][m] for m in measures] == pytest.approx([384, 120, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tau": 16 / 9 - 1e-6}, [{0, 1, 2}, {3, 4}]),
        ({"tau": 16 / 9 + 1e-6, "published_constants": True}, [{0, 1, 2, 3, 4}]),
        ({"heavy_count": 193, "edge_count": 121}, [{0}, {1}, {2, 3, 4}]),
        ({"witness_count": 1000, "published_constants": True}, [{0, 1, 2, 3, 4}]),
        ({"heavy_count": 1000}, [{0, 1, 2, 3, 4}]),
    ],
    ids=["under the spread", "over it", "a light item", "no witness", "no heavy item"],
)
def test_each_threshold_can_be_set(example, options, expected):
    assert groups_of(cflib.fit(example, "paper", **options)) == expected


def test_a_light_item_joins_the_component_that_it_is_paired_with(example):
    # Item 5 is picked only beside item 0, and the most picked component is {3, 4}.
    extra = [(-1, 5), (-1, 0), (-2, 3), (-2, 4), (-3, 3), (-3, 4), (-4, 6)]
    events = example.union(example.sparkSession.createDataFrame(extra, example.schema))
    assert groups_of(cflib.fit(events, "paper")) == [{0, 1, 2, 5}, {3, 4, 6}]


@pytest.mark.full
def test_the_defaults_come_near_the_bayes_ceiling(spark):
    planted = cflib.simulate(spark, users=400_000, items=200, clusters=5)
    found = cflib.evaluate(planted.events, truth=planted.truth, models="paper").models
    assert found["paper"]["of_ceiling"] >= 0.95


def edges_by_definition(counts, heavy, edge_count, witness_count, tau):
    edges = set()
    for i, j in itertools.combinations(heavy, 2):
        seen_with_both = np.minimum(counts[i], counts[j]) >= witness_count
        ratios = counts[i, seen_with_both] / counts[j, seen_with_both]
        if counts[i, j] >= edge_count and not (abs(1 - ratios[:, None] / ratios) > tau).any():
            edges.add((i, j))
    return edges


@pytest.mark.parametrize("broadcast_rows", [0, 1000])
def test_the_joins_agree_with_the_definition(spark, monkeypatch, broadcast_rows):
    monkeypatch.setattr(witnesses, "BROADCAST_ROWS", broadcast_rows)
    ordered = np.random.default_rng(0).poisson(1.2, (24, 24))
    counts, heavy = ordered + ordered.T, range(4, 24)
    cells = [(a, b, int(n)) for (a, b), n in np.ndenumerate(counts) if n]
    pairs = spark.createDataFrame(cells, "a int, b int, n long").coalesce(1)
    with Workspace(spark) as workspace:
        heavy_table = spark.range(4, 24).selectExpr("int(id) AS a")
        test = witnesses.WitnessTest.of(pairs, heavy_table, 2, 4, workspace)
        found = sorted(tuple(sorted(row)) for row in test.edges(0.3).collect())
    assert found == sorted(edges_by_definition(counts, heavy, 2, 4, 0.3))
    assert 20 < len(found) < len(edges_by_definition(counts, heavy, 2, 4, np.inf)) - 20


def test_only_the_first_two_picks_make_clusters_but_all_make_estimates(spark):
    picks = np.random.default_rng(1).integers(30, size=(25, 6))
    rows = [(user, int(item), time) for (user, time), item in np.ndenumerate(picks)]
    events = spark.createDataFrame(rows, "user int, item int, time int")
    model = cflib.fit(events, "paper", published_constants=True)
    counts, graph = np.zeros((2, 30, 30))
    np.add.at(counts, (picks[:, 0], picks[:, 1]), 1)
    heavy = np.unique(picks[:, :2])
    graph[tuple(zip(*edges_by_definition(counts + counts.T, heavy, 1, 1, 0), strict=True))] = 1
    expected = connected_components(graph, directed=False)[1][heavy]
    table = model.cluster_table().to_pydict()
    labels, totals = np.full(30, -1), np.bincount(picks.ravel(), minlength=30)
    labels[table["item"]] = table["cluster"]
    assert np.array_equal(labels[heavy, None] == labels[heavy], expected[:, None] == expected)
    for row in model.recommend(events, top=1, include_seen=True).collect():
        best = max(
            totals[labels == c].max() / totals[labels == c].sum() * n / 6
            for c, n in Counter(labels[picks[row.user]]).items()
        )
        assert row.score == pytest.approx(best, rel=1e-6)


def test_too_large_a_join_is_refused_with_a_setting_that_fits(example):
    fit = partial(cflib.fit, example, "paper", published_constants=True, max_join_rows=20)
    with pytest.raises(cflib.InputError, match="join of 50 rows") as refusal:
        fit()
    edge_count = int(re.search(r"--edge-count (\d+)", str(refusal.value))[1])
    model = fit(edge_count=edge_count)
    assert model.findings["chosen"]["join_rows"] == 20
    assert lists_of(model.similar(top=1), "item", "similar")[3] == [4]


def test_an_option_of_another_model_is_refused(example):
    with pytest.raises(cflib.InputError, match="--tau is for the model paper, not clusters"):
        cflib.fit(example, "clusters", tau=0.5)
    with pytest.raises(cflib.InputError, match="--published-constants is for the model paper"):
        cflib.fit(example, "clusters", published_constants=True)
