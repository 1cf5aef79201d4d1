"""From the components of the correlation graph to clusters that held-out users confirm."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cflib.data.arrays import one_hot, run_numbers
from cflib.models.clusters import moves
from cflib.models.clusters.likelihood import Pooled

# A cycle can double the clusters.
MAX_CYCLES = 12
# A cycle that adds less than this share to the validation likelihood is a setback; two end it.
MIN_GAIN = 0.003
# 1 / α must stand this many standard errors above 0 before users are told apart at all.
SIGNIFICANCE = 2.0
# `_unexplained` is one average, for which a sample of the pairs will do.
CHECKED_PAIRS = 2_000_000
# Small clusters would explain their few pairs by repeating them. So the rate at which two meet is
# drawn toward the usual one by so many pairs, and a typical cluster needs the square of that.
PRIOR_PAIRS = 10


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray  # per item; -1 where the item met no other
    inverse_concentration: float  # measured on validation users
    unexplained: float  # see `_unexplained`


def pair_table(interactions: sparse.csr_array) -> sparse.csr_array:
    """Pair multiplicities of different items, from a users x items matrix."""
    pairs = interactions.T.tocsr() @ interactions
    rows = np.arange(pairs.shape[0], dtype=np.int32)
    pairs.data[pairs.indices == np.repeat(rows, np.diff(pairs.indptr))] = 0
    return pairs


def refine_sample(
    parts: list[tuple[sparse.csr_array, np.ndarray]], seeds: np.ndarray, seed: int
) -> Clustering:
    """Refine on (interactions, which rows are held out) parts. With none, all users validate."""
    interactions = sparse.vstack([part for part, _ in parts], format="csr")
    held_out = np.concatenate([marks for _, marks in parts])
    return refine(
        interactions[~held_out],
        interactions[held_out] if held_out.any() else interactions,
        seeds,
        seed,
    )


def refine(
    fitting: sparse.csr_array, held_out: sparse.csr_array, seeds: np.ndarray, seed: int
) -> Clustering:
    """Improve `seeds` by cycles of reassign, merge and split, while the held-out pairs gain.

    fitting, held_out: users x items float32 picks.  seeds: a label per item, or -1.
    Memory: the pair table, at 8 bytes a distinct pair.
    """
    rng = np.random.default_rng(seed)
    pairs, validation = pair_table(fitting), pair_table(held_out)
    if not pairs.data.any():
        return Clustering(np.zeros(len(seeds), np.int64), 0.0, np.inf)
    item_shares = (fitting.sum(axis=0) + held_out.sum(axis=0)).astype(np.float64)
    item_shares /= item_shares.sum()

    def merged(labels: np.ndarray) -> tuple[np.ndarray, Pooled]:
        tables = moves.pool(pairs, labels), moves.pool(validation, labels)
        return moves.merge(*tables, item_shares, labels)

    is_seeded = item_shares[seeds >= 0].any()
    labels = moves.compact(seeds) if is_seeded else np.zeros(len(seeds), np.int64)
    sway = moves.pooled(moves.pool(pairs, labels), item_shares, labels).inverse_concentration()
    # The components saw all users, so on a thin sample they may well stay the best.
    best = components = moves.completed(pairs, item_shares, labels, sway)
    best_score = moves.pooled(moves.pool(validation, best), item_shares, best).log_likelihood()
    labels, setbacks = best, 0
    for cycle in range(MAX_CYCLES):
        labels, sway = moves.reassign(pairs, item_shares, labels, sway)
        labels, held = merged(labels)
        labels, sway = moves.reassign(pairs, item_shares, moves.dissolve(held, labels), sway)
        labels, held = merged(labels)
        score = held.log_likelihood()
        setbacks += cycle > 0 and score <= best_score * (1 + MIN_GAIN)
        if score > best_score:
            best, best_score = moves.dissolve(held, labels), score
        if setbacks >= 2:
            break
        labels = moves.split(pairs, labels, rng)
    labels = best
    if best is not components:
        labels, _ = moves.reassign(pairs + validation, item_shares, best, sway)
    return Clustering(
        labels,
        _confirmed_inverse_concentration(held_out, item_shares, best),
        _unexplained(pairs, validation, item_shares, best),
    )


def _confirmed_inverse_concentration(
    interactions: sparse.csr_array, item_shares: np.ndarray, labels: np.ndarray
) -> float:
    """1 / α for these users, shrunk to 0 as their evidence for it fades."""
    interactions = interactions.astype(np.float64)
    members = one_hot(labels, labels.max() + 1)
    by_cluster, repeats = interactions @ members, interactions.power(2) @ members
    inside = by_cluster.power(2) - repeats
    totals = by_cluster.sum(axis=1) ** 2 - repeats.sum(axis=1)
    pooled = Pooled.of(inside.sum(axis=0), totals.sum(), labels, item_shares)
    excess = inside.sum(axis=1) - totals * pooled.chance_inside.sum()
    if excess.sum() <= 1e-9 * totals.sum():
        return 0.0
    variance = ((excess - totals * excess.sum() / totals.sum()) ** 2).sum()
    return pooled.inverse_concentration() * max(
        0.0, 1 - SIGNIFICANCE**2 * variance / excess.sum() ** 2
    )


def _unexplained(
    pairs: sparse.csr_array,
    validation: sparse.csr_array,
    item_shares: np.ndarray,
    labels: np.ndarray,
) -> float:
    """An upper bound on how much single pairs say about held-out users, beyond the clusters.

    It asks whether pairs that beat the clusters' prediction do so again among the held-out users:
    near 0 if the clusters are the whole truth, and 0.5 if those pairs recur 50% too often.
    """
    labels = labels + 1
    pooled = moves.pool(pairs, labels)
    if pooled.diagonal().sum() < PRIOR_PAIRS**2 * pooled.shape[0]:
        return np.inf
    shares = np.bincount(labels, item_shares)
    self_shares = np.bincount(labels, item_shares**2)
    rows = np.arange(0, len(labels), pairs.nnz // CHECKED_PAIRS + 1)
    some, validated = pairs[rows], validation[rows]
    total = some.sum()
    a, b = rows[run_numbers(np.diff(some.indptr))], some.indices
    first, second = labels[a], labels[b]
    chance = shares[first] * shares[second] - self_shares[first] * (first == second)
    between = pooled.sorted_indices()[first, second]
    usual = (pooled.sum() - pooled.diagonal().sum()) / max(1 - shares @ shares, 1e-30) + 1e-30
    prior = PRIOR_PAIRS * (first != second)
    rate = (between + prior) / np.maximum(chance + prior / usual, 1e-30)
    expected = item_shares[a] * item_shares[b] * rate
    some.data = some.data / (expected + 1)
    by_chance = some.data @ expected * validated.sum() / max(total, 1e-30)
    seen = (some * validated).data
    return float((seen.sum() + 3 * np.sqrt(seen @ seen + 1)) / max(by_chance, 1e-30) - 1)
