"""How hard a fitted clustering is, in the terms of Kleinberg & Sandler's theorems.

`weights` is a sparse items × clusters matrix whose columns sum to 1, or are empty.
"""

from typing import Any

import numpy as np
from scipy import sparse

from cflib.data.block import Block
from cflib.errors import InputError
from cflib.models.mixture.independence import independence
from cflib.models.mixture.left_inverse import left_inverse
from cflib.models.mixture.weights import checked_weights
from cflib.models.paper.theory import PublishedConstants, known_mixture_picks
from cflib.ranking.scorer import Scorer
from cflib.stages.histories import Histories

# Two clusters are nearly indistinguishable when their cosine is at least 1 - ALPHA.
ALPHA = 0.1
# The chance that the guarantee for overlapping clusters fails for a user.
DELTA = 0.05
# With fewer pairs inside a cluster, its cosines are mostly noise.
_LEAST_OWN_PAIRS = 100
# Bounds the pass that compares clusters, whatever the size of the log.
SAMPLE_ENTRIES = 500_000
# The table of pairs is this size squared, and the paper's test can leave a cluster per item.
MOST_COMPARED = 1000
# Bounds the size of run.json.
MOST_LISTED = 20


def diagnose(histories: Histories, scorer: Scorer, gamma: float) -> dict[str, Any]:
    """The `diagnostics` of run.json."""
    weights = weight_matrix(len(histories.catalogue), *scorer.memberships())
    statistics, splits = histories.statistics, item_splits(weights)
    largest = np.sort(np.argsort(-(histories.counts @ splits), kind="stable")[:MOST_COMPARED])
    pairs: list[tuple[int, int, float]]
    compared, pairs = 0, []
    if len(largest) > 1:
        splits = splits[:, largest]
        sample = histories.sample(SAMPLE_ENTRIES / statistics.liked)
        pooled, repeats = sample.map(lambda b: pooled_pairs(b, splits)).total()
        compared, pairs = close_clusters(pooled, repeats, weights[:, largest], splits)
    return requirements(weights, gamma) | {
        "picks_per_user": float(histories.counts.sum() / statistics.users),
        "compared_clusters": compared,
        "indistinguishable_pairs": len(pairs),
        "closest_pairs": [
            {"a": int(largest[a]), "b": int(largest[b]), "cosine": cosine}
            for a, b, cosine in pairs[:MOST_LISTED]
        ],
    }


def weight_matrix(
    n_items: int, items: np.ndarray, clusters: np.ndarray, weights: np.ndarray
) -> sparse.csr_array:
    shape = n_items, int(clusters.max(initial=0)) + 1
    return sparse.csr_array((weights.astype(np.float64), (items, clusters)), shape=shape)


def overlaps(weights: sparse.csr_array) -> bool:
    return bool((np.diff(weights.indptr) > 1).any())


def item_splits(weights: sparse.csr_array) -> sparse.csr_array:
    """Each item's row over its sum: a single 1 where clusters are disjoint."""
    return _scaled_rows(weights, 1 / np.maximum(weights.sum(axis=1), 1e-300))


def requirements(weights: sparse.csr_array, gamma: float) -> dict[str, Any]:
    """The weight ratio, Γ, and the picks per user that promise (1 − gamma)·OPT, if any do."""
    tops = weights.max(axis=0).toarray().ravel()
    tops = tops[tops > 0]
    k, ratio = len(tops), float(tops.max() / tops.min())
    lower = upper = 1.0
    picks: float | None = PublishedConstants(gamma, k, ratio).picks_per_user()
    if overlaps(weights):
        try:
            dense = checked_weights(weights.toarray())
        except InputError:  # learned weights need not have full rank
            lower, upper, picks = 0.0, 0.0, None
        else:
            lower, upper = independence(dense)
            largest_entry = np.abs(left_inverse(dense)).max()
            picks = float(known_mixture_picks(gamma, k, ratio, largest_entry, DELTA))
    return {
        "clusters": k,
        "weight_ratio": ratio,
        "independence": {"lower": lower, "upper": upper},
        "picks_needed": picks,
    }


def pooled_pairs(block: Block, splits: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """(k, k) ordered pairs of selections by cluster, and the diagonal's (k,) pairs of one item.

    A user's s·(s − 1) pairs count as s, so that no long history drowns the others.
    """
    picks = block.matrix(block.whole_counts())
    totals = picks.sum(axis=1)
    per_pair = (totals > 1) / np.maximum(totals - 1, 1)
    by_cluster = picks @ splits
    every_pair = by_cluster.T @ _scaled_rows(by_cluster, per_pair)
    with_itself = splits.T @ _scaled_rows(splits, picks.T @ per_pair)
    repeats = per_pair @ (picks.power(2) - picks) @ splits.power(2)
    return (every_pair - with_itself).toarray(), repeats


def close_clusters(
    pooled: np.ndarray, repeats: np.ndarray, weights: sparse.csr_array, splits: sparse.csr_array
) -> tuple[int, list[tuple[int, int, float]]]:
    """How many clusters have the pairs to be compared, and (a, b, cosine) for the close ones."""
    # Column c says how the picks from cluster c are pooled; the identity if clusters are disjoint.
    blur = (splits.T @ weights).toarray() + 1e-9 * np.eye(len(pooled))
    # Repeats should be a share Σ w_i² of the diagonal. Make them up where users seldom repeat.
    share = (splits * weights).power(2).sum(axis=0) / blur.diagonal() ** 2
    expected = (pooled.diagonal() - repeats) * share / np.maximum(1 - share, 1e-3)
    pooled = pooled + np.diag(np.where(repeats < expected / 2, expected - repeats, 0))
    moments = np.linalg.solve(blur, np.linalg.solve(blur, pooled).T)
    compared = np.minimum(moments.diagonal(), pooled.diagonal()) >= _LEAST_OWN_PAIRS
    pairs = indistinguishable_pairs(moments * np.outer(compared, compared), ALPHA)
    return int(compared.sum()), pairs


def indistinguishable_pairs(moments: np.ndarray, alpha: float) -> list[tuple[int, int, float]]:
    """(a, b, cosine) for the clusters a < b with a cosine of at least 1 − alpha, closest first.

    moments: (k, k), in expectation proportional to Σ_u p(a|u)·p(b|u). A cluster with 0 on the
    diagonal is left out. Noise can push a cosine past 1, where it is capped.
    """
    norms = np.sqrt(np.outer(moments.diagonal(), moments.diagonal()))
    cosines = np.divide(moments, norms, out=np.zeros_like(norms), where=norms > 0).clip(max=1)
    close = np.argwhere(np.triu(cosines >= 1 - alpha - 1e-12, k=1)).tolist()
    return sorted(((a, b, float(cosines[a, b])) for a, b in close), key=lambda pair: -pair[2])


def _scaled_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(matrix * factors[:, None])
