"""The ways to change a clustering: reassign items; merge, dissolve or split clusters.

`pairs` is always a symmetric (n, n) sparse table with an empty diagonal. Labels run from 0 with
no gaps, and -1 marks an item that has no cluster yet.
"""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cflib.data.arrays import csr, dense_ranks, one_hot, run_numbers
from cflib.models.clusters.likelihood import TINY, Pooled, place

# Sweeps stop when the items that would move hold this share of the interactions, or time is up.
MAX_SWEEPS = 12
SETTLED_SHARE = 0.002
# The best number of merges is sought among so many evenly spaced ones, then around the best.
TRIED_CUTS = 9
# All clusters are cut in one iteration, where SciPy would take a call for each. Only signs matter.
POWER_STEPS = 30
# A cluster under this part of the mean share must show this many nats of held-out evidence.
SMALL_SHARE = 0.5
MIN_EVIDENCE = 5.0


def compact(labels: np.ndarray) -> np.ndarray:
    """Close the gaps that emptied clusters leave."""
    return dense_ranks(labels) - int(labels.min() < 0)


def pool(pairs: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """The (k, k) table of pairs between clusters."""
    k = labels.max() + 1
    columns = np.where(labels < 0, k, labels).astype(np.int32)[pairs.indices]
    return (one_hot(labels, k).T.tocsr() @ csr(pairs.data, columns, pairs.indptr, k + 1))[:, :k]


def pooled(table: sparse.csr_array, item_shares: np.ndarray, labels: np.ndarray) -> Pooled:
    """From what `pool` gives."""
    inside = table.diagonal().astype(np.float64)
    return Pooled.of(inside, float(table.data.sum(dtype=np.float64)), labels, item_shares)


def completed(
    pairs: sparse.csr_array, item_shares: np.ndarray, labels: np.ndarray, sway: float
) -> np.ndarray:
    """Place the items with no cluster all at once, or the first would draw the rest after them.

    `sway` is 1 / α.
    """
    labels, free = labels.astype(np.int32), np.flatnonzero(labels < 0)
    placed, (scaled, shares) = labels[free], _shares(item_shares, labels, labels.max() + 1)
    place(pairs[free], labels, placed, scaled[free], shares, sway)
    labels[free] = placed
    return labels


def reassign(
    pairs: sparse.csr_array, item_shares: np.ndarray, labels: np.ndarray, sway: float
) -> tuple[np.ndarray, float]:
    """Move items to their likeliest cluster until few want to move. Also returns the new `sway`."""
    k, labels = labels.max() + 1, completed(pairs, item_shares, labels, sway)
    for _ in range(MAX_SWEEPS):
        before = labels.copy()
        _, met = place(pairs, labels, labels, *_shares(item_shares, labels, k), sway)
        inside = np.bincount(labels + 1, met[:, 0], k + 1)[1:]
        sway = Pooled.of(inside, met[:, 1].sum(), labels, item_shares).inverse_concentration()
        if item_shares[labels != before].sum() <= SETTLED_SHARE:
            break
    return compact(labels), sway


def _shares(item_shares: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of the items and of the k clusters, out of all that have a cluster."""
    scaled = item_shares / item_shares[labels >= 0].sum()
    return scaled, np.maximum(np.bincount(labels + 1, scaled, k + 1)[1:], TINY)


def merge(
    table: sparse.csr_array,
    validation: sparse.csr_array,
    item_shares: np.ndarray,
    labels: np.ndarray,
) -> tuple[np.ndarray, Pooled]:
    """Join clusters to their closest, surest lift first, as long as held-out pairs gain by it.

    table, validation: (k, k) pooled pairs of the fitting users and of the held-out users.
    Returns the labels, and the held-out pairs under them.
    """
    while True:
        start = pooled(validation, item_shares, labels)
        joined = _best_cut(_closest(table, start.shares), validation, start)
        if joined.max() + 1 == len(joined):
            return labels, start
        labels = np.where(labels >= 0, joined[labels], -1)
        table, validation = pool(table, joined), pool(validation, joined)


def _closest(table: sparse.csr_array, shares: np.ndarray) -> np.ndarray:
    """(2, m) each cluster and its partner, by a falling lower confidence bound on their lift."""
    a, b = run_numbers(np.diff(table.indptr)), table.indices
    lifts = (
        (np.maximum(np.sqrt(table.data) - 1, 0) ** 2 + 1e-6) / (shares[a] * shares[b]) * (a != b)
    )
    highest = np.zeros(len(shares))
    np.maximum.at(highest, a, lifts)
    best = np.flatnonzero((lifts == highest[a]) & (a != b))
    best = best[np.unique(a[best], return_index=True)[1]]
    best = best[np.argsort(-lifts[best], kind="stable")]
    return np.stack([a[best], b[best]])


def _best_cut(edges: np.ndarray, validation: sparse.csr_array, start: Pooled) -> np.ndarray:
    """The components of so many first edges as make the held-out pairs likeliest."""
    k = len(start.shares)

    def components(count: int) -> np.ndarray:
        graph = sparse.csr_array((np.ones(count), tuple(edges[:, :count])), shape=(k, k))
        return csgraph.connected_components(graph, directed=False)[1]

    widest, cells = components(edges.shape[1]), validation.tocoo()
    near = np.flatnonzero(widest[cells.row] == widest[cells.col])
    a, b, pairs = cells.row[near], cells.col[near], cells.data[near]

    @cache
    def score(count: int) -> float:
        joined = components(count)
        shares, own = (np.bincount(joined, sums) for sums in (start.shares, start.self_shares))
        inside = np.bincount(joined[a], pairs * (joined[a] == joined[b]), len(shares))
        return Pooled(inside, start.total, shares, own).log_likelihood()

    low, high = 0, edges.shape[1]
    while True:
        # From the most merges down, so that a tie goes to the simpler clustering.
        tried = np.unique(np.linspace(low, high, TRIED_CUTS).round().astype(int))[::-1].tolist()
        place = int(np.argmax([score(count) for count in tried]))
        if high - low < TRIED_CUTS:
            return components(tried[place])
        low, high = tried[min(place + 1, len(tried) - 1)], tried[max(place - 1, 0)]


def dissolve(validation: Pooled, labels: np.ndarray) -> np.ndarray:
    """Unlabel the small clusters that held-out pairs do not confirm.

    They do harm beyond their size: few items share their weight, so each looks like a best-seller.
    """
    is_small = validation.shares < SMALL_SHARE / len(validation.shares)
    doubtful = is_small & (validation.evidence() < MIN_EVIDENCE)
    return compact(np.where((labels < 0) | doubtful[labels], -1, labels))


def split(pairs: sparse.csr_array, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cut every cluster in two, by the second eigenvector of its own normalised pair table."""
    narrow = labels.astype(np.min_scalar_type(-labels.max() - 1))
    within = np.flatnonzero(np.repeat(narrow, np.diff(pairs.indptr)) == narrow[pairs.indices])
    starts = np.searchsorted(within, pairs.indptr)
    inner = csr(pairs.data[within], pairs.indices[within], starts, len(labels))
    cluster = labels + 1
    degrees = inner.sum(axis=1).astype(np.float64)

    def cluster_sum(values: np.ndarray) -> np.ndarray:
        return np.bincount(cluster, values)[cluster] + 1e-30

    # Without the added degree, the eigenvector settles on a few rarely picked items.
    padded = degrees + 0.3 * cluster_sum(degrees) / cluster_sum(np.ones(len(labels)))
    side = rng.standard_normal(len(labels))
    for _ in range(POWER_STEPS):
        side -= cluster_sum(degrees * side) / cluster_sum(degrees)
        side /= np.sqrt(cluster_sum(side**2))
        step = inner @ side.astype(np.float32) / padded
        # Keeping part of the old vector makes the largest positive eigenvalue win.
        side = 0.3 * side + step / np.sqrt(cluster_sum(step**2))
    return compact(np.where(labels >= 0, 2 * labels + (side > 0), -1))
