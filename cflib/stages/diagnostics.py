"""Diagnostics of a fitted clustering, from its weights and one pass over a sample of users."""

from typing import Any

import numpy as np
from scipy import sparse

from cflib.kernels.diagnostics import close_clusters, item_splits, pooled_pairs, requirements
from cflib.stages.histories import Histories

SAMPLE_ENTRIES = 500_000
# The table of pairs is this size squared, and the paper's test can leave a cluster per item.
MOST_COMPARED = 1000
MOST_LISTED = 20


def diagnose(histories: Histories, weights: sparse.csr_array, gamma: float) -> dict[str, Any]:
    """The `diagnostics` of run.json, for items × clusters weights."""
    survey, splits = histories.survey, item_splits(weights)
    largest = np.sort(np.argsort(-(histories.counts @ splits), kind="stable")[:MOST_COMPARED])
    pairs: list[tuple[int, int, float]]
    compared, pairs = 0, []
    if len(largest) > 1:
        splits = splits[:, largest]
        sample = histories.sample(SAMPLE_ENTRIES / survey.liked)
        pooled, repeats = sample.map(lambda b: pooled_pairs(b, splits)).total(histories.n_blocks)
        compared, pairs = close_clusters(pooled, repeats, weights[:, largest], splits)
    return requirements(weights, gamma) | {
        "picks_per_user": float(histories.counts.sum() / survey.users),
        "compared_clusters": compared,
        "indistinguishable_pairs": len(pairs),
        "closest_pairs": [
            {"a": int(largest[a]), "b": int(largest[b]), "cosine": cosine}
            for a, b, cosine in pairs[:MOST_LISTED]
        ],
    }
