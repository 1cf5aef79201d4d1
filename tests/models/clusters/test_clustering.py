import numpy as np
import pytest
from helpers import block_of
from scipy.sparse import csr_array
from scipy.special import softmax

import cflib
from cflib.models.clusters import fit
from cflib.models.clusters import reassignment as placing
from cflib.models.clusters.likelihood import place
from cflib.models.clusters.refine import refine
from cflib.options.planting import PlantOptions
from cflib.planted.dirichlet import weighted
from cflib.ranking.metrics import adjusted_rand_index


def planted_picks(**options):
    planting = PlantOptions(**options)
    instance, rng = weighted(planting), np.random.default_rng(1)
    picks = instance.draw(instance.preferences(np.arange(planting.users), rng), planting.picks, rng)
    return block_of(picks.tolist(), planting.items).matrix(), instance.weights.argmax(axis=1)


@pytest.mark.parametrize("start", ["nothing", "noise", "merged pairs"])
def test_refining_finds_the_clusters_and_the_prior_from_any_start(start):
    picks, truth = planted_picks(users=4000, items=400, clusters=12, alpha=0.1, steepness=0.5)
    seeds = {"nothing": np.full(400, -1), "noise": np.arange(400) % 50, "merged pairs": truth // 2}
    found = refine(picks[800:], picks[:800], seeds[start], 0)
    assert adjusted_rand_index(found.labels, truth) == 1
    assert 1 / found.inverse_concentration == pytest.approx(12 * 0.1, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_users_who_are_all_alike_confirm_no_clusters(seed):
    picks, _ = planted_picks(users=2000, items=1500, clusters=1, picks=5, seed=seed)
    assert refine(picks[200:], picks[:200], np.arange(1500) % 40, seed).inverse_concentration < 0.02


def test_clusters_too_small_to_measure_explain_nothing():
    picks = block_of(
        np.random.default_rng(0).integers(-6, 7, (3000, 4)) + 6 + np.arange(3000)[:, None], 3013
    )
    assert (
        refine(picks.matrix()[1::2], picks.matrix()[::2], np.arange(3013) // 4, 0).unexplained > 0.1
    )


def test_co_picks_match_the_dense_product():
    picks, labels = planted_picks(users=50, items=20, clusters=3, picks=5)
    labels[:4] = -1
    block = block_of([np.flatnonzero(row) for row in picks.toarray()], 20)
    picks = block.matrix().toarray()
    pairs = picks.T @ picks * (1 - np.eye(20))
    table = placing.cooccurrences(block, labels, np.ones(20), 20)
    np.testing.assert_array_equal(table.toarray(), pairs @ (labels[:, None] == np.arange(3)))


def test_a_table_of_co_picks_is_bounded_by_the_entries_of_its_block():
    block = block_of([range(first, first + 200) for first in range(0, 20_000, 200)], 20_000)
    table = placing.cooccurrences(block, np.arange(20_000), np.ones(20_000), 16)
    assert table.nnz == pytest.approx(16 * 20_000, rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_placing_matches_the_likelihood_written_out(seed):
    rng = np.random.default_rng(seed)
    table, labels = rng.integers(1, 6, (30, 4)).astype("f4"), np.int32(np.arange(30) % 5 - 1)
    weights = rng.random(30)
    weights /= weights[labels >= 0].sum()
    shares = np.bincount(labels + 1, weights)[1:]
    others = shares - weights[:, None] * (labels[:, None] == np.arange(4))
    boost = 0.3 / (others + weights[:, None])
    gains = table * np.log1p(boost) - others * boost * table.sum(axis=1, keepdims=True) / 1.3
    sure, _ = place(csr_array(table), np.arange(4, dtype="i4"), labels, weights, shares, 0.3)
    assert labels.tolist() == gains.argmax(axis=1).tolist()
    np.testing.assert_allclose(sure, softmax(gains / 2, axis=1).max(axis=1), rtol=1e-3)


def test_tempering_scales_heavy_rows_only():
    block = block_of([[0, 1], [0, 1]], 2, counts=np.float32([2, 1, 900, 300]))
    np.testing.assert_allclose(placing.tempered(block), [2, 1, 4.5, 1.5])


def test_the_correlation_steps_decide_more_clusters_than_refining_can_find(spark, monkeypatch):
    """1,200 clusters of five items, of which the refinement sees a tenth unless the steps help."""
    monkeypatch.setattr(fit, "REFINED_ITEMS", 600)
    monkeypatch.setattr(fit, "REFINED_ENTRIES", 20_000)
    monkeypatch.setattr(fit, "VALIDATION_SHARE", 0.2)
    cluster = "pmod(hash(id div 8, id % 2), 1200)"
    events = spark.range(200_000).selectExpr(
        "id div 8 AS user", f"{cluster} * 5 + pmod(xxhash64(id), 5) AS item"
    )

    def agreement():
        found = cflib.fit(events, "clusters").cluster_table()
        return adjusted_rand_index(found["cluster"].to_numpy(), found["item"].to_numpy() // 5)

    assert agreement() > 0.98
    monkeypatch.setattr(fit, "correlated_groups", lambda some, _: np.full(len(some.counts), -1))
    assert agreement() < 0.5
