"""Putting the items in a line on which related ones lie close, to be cut into blocks."""

import warnings
from collections import deque

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.sparse.linalg import lobpcg

from cflib.data.arrays import dense_ranks, one_hot, starts_of
from cflib.data.block import Block
from cflib.models.auto.history import distinct_interactions, scaled_by_length
from cflib.models.auto.links import product_slices, strongest
from cflib.ranking.top_n import best_per_row

# Closeness costs the square of a history, and a rough answer will do.
MAX_LAYOUT_HISTORY = 100
# Clusters are chained by so many links in all, or so many each, of the last few in the line.
CLUSTER_LINKS = 200_000
LEAST_CLUSTER_LINKS = 10
REMEMBERED = 8
# A cut makes at most this many groups, which bounds the eigenvectors that it needs.
MAX_GROUPS = 24
# The last eigenvectors converge worst, so a few more are found than there are groups.
SPARE_DIMENSIONS = 4
# This share of the mean degree is added to each, or the eigenvectors settle on a few rare items.
DAMPING = 0.3
# The order need only be rough, since items then move to their closest core.
K_MEANS_STEPS = 8
EIGEN_STEPS = 4
# A halo may have this many picks, or this many times its core's. Best-sellers would otherwise
# join every block, and each block would cost as much as the whole log.
HALO_INTERACTIONS = 200_000
HALO_TO_CORE = 1.5

# A block's items, core first, and the size of its core.
ItemBlock = tuple[np.ndarray, int]


def short_histories(block: Block) -> sparse.csr_array:
    """Users x items, scaled so that XᵀX gives each user the weight of one over their length."""
    return scaled_by_length(distinct_interactions(block.bare()).bounded(MAX_LAYOUT_HISTORY), -0.5)


def cluster_links(interactions: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """Clusters x clusters co-occurrences. Of many clusters, only each one's strongest."""
    by_cluster = (interactions @ one_hot(labels, labels.max() + 1)).tocsr()
    most = max(CLUSTER_LINKS // by_cluster.shape[1], LEAST_CLUSTER_LINKS)
    return strongest(by_cluster.T.tocsr() @ by_cluster, most)


def chain(links: sparse.csr_array) -> np.ndarray:
    """Each cluster's place in a line: next comes the cluster that is closest to the last few."""
    mass = links.sum(axis=1, dtype=np.float64) + 1e-9
    places, pull = np.full(len(mass), -1), np.zeros(len(mass))
    heaviest, recent = iter(np.argsort(-mass, kind="stable")), deque[np.ndarray](maxlen=REMEMBERED)
    near = np.empty(0, np.int32)
    for place in range(len(mass)):
        near = near[places[near] < 0]
        if len(near):
            cluster = near[np.argmax(pull[near] / mass[near])]
        else:
            cluster = next(cluster for cluster in heaviest if places[cluster] < 0)
        places[cluster], row = place, slice(*links.indptr[cluster : cluster + 2])
        pull[near] *= 0.8
        pull[links.indices[row]] += links.data[row] / mass[cluster]
        recent.append(links.indices[row])
        near = np.concatenate(recent)
    return places


def spectral_order(by_item: sparse.csr_array, size: int, rng: np.random.Generator) -> np.ndarray:
    """Order the rows of an items x users matrix, down to groups of about `size` related rows."""
    n_items = by_item.shape[0]
    if n_items <= 2 * size:
        return np.arange(n_items)
    by_item = by_item[:, np.bincount(by_item.indices, minlength=by_item.shape[1]) > 1]
    k = min(n_items // size + 1, MAX_GROUPS)
    groups = _spectral_groups(by_item, k, rng)
    places = chain(cluster_links(by_item.T, groups))[groups]
    parts = [np.flatnonzero(places == place) for place in range(places.max() + 1)]
    # Items that nobody links fall into one group, which no further cut would split.
    return np.concatenate(
        [
            part[spectral_order(by_item[part], size, rng)] if len(part) < 0.9 * n_items else part
            for part in parts
        ]
    )


def _spectral_groups(by_item: sparse.csr_array, k: int, rng: np.random.Generator) -> np.ndarray:
    """K-means on the leading eigenvectors of the normalised co-occurrences (Ng et al., 2002)."""
    degrees = (by_item @ by_item.sum(axis=0))[:, None]
    scale = (degrees + np.float32(DAMPING) * degrees.mean() + np.float32(1e-9)) ** -0.5
    start = rng.standard_normal((len(scale), k + SPARE_DIMENSIONS), np.float32)

    def product(vectors: np.ndarray) -> np.ndarray:
        return by_item @ (by_item.T @ (vectors * scale)) * scale

    # Both warn of what is expected here: no convergence in so few steps, and an empty group.
    with warnings.catch_warnings(action="ignore"):
        # The default tolerance grows with the items, until it accepts the random start.
        _, vectors = lobpcg(product, start, tol=1e-3, maxiter=EIGEN_STEPS)
        points = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12))
        return dense_ranks(kmeans2(points, k, K_MEANS_STEPS, minit="++", seed=rng)[1])


def closeness(
    interactions: sparse.csr_array, cores: np.ndarray, users: np.ndarray, count: int
) -> sparse.csr_array:
    """Cores x items: each core's `count` closest items, by co-occurrences over √users."""
    by_core = (interactions @ one_hot(cores, cores.max() + 1)).T.tocsr()
    own = np.bincount(interactions.indices, interactions.data**2, len(cores)).astype(np.float32)
    with_itself = (one_hot(cores, cores.max() + 1) * own[:, None]).T.tocsr()
    scale, pieces = users**-0.5, []
    for part in product_slices(by_core, interactions):
        table = by_core[part] @ interactions - with_itself[part]
        table.data *= scale[table.indices]
        pieces.append(strongest(table, count))
    return sparse.vstack(pieces, format="csr")


def blocks_around(
    close: sparse.csr_array, cores: np.ndarray, users: np.ndarray, size: int
) -> list[ItemBlock]:
    """Move each item to its closest core, then add a halo to make up to 2 · `size` items."""
    close = (close * (1 / np.bincount(cores, users)).astype(np.float32)[:, None]).tocsr()
    nearest = best_per_row(close.T.tocsr(), 1)
    moved = cores.copy()
    moved[nearest.lengths > 0] = nearest.items
    members = one_hot(moved, close.shape[0]).T.tocsr()
    ranked = best_per_row(close, 2 * size)
    lifts, starts = ranked.scores * users[ranked.items] ** -0.5, starts_of(ranked.lengths)
    blocks = []
    for number, items in enumerate(np.split(members.indices, members.indptr[1:-1])):
        closest = np.arange(starts[number], starts[number + 1])
        for core in np.array_split(items, len(items) // (3 * size // 2) + 1):
            outside = closest[~np.isin(ranked.items[closest], core)][: 2 * size - len(core)]
            halo = ranked.items[outside[np.argsort(-lifts[outside], kind="stable")]]
            affordable = max(HALO_INTERACTIONS, HALO_TO_CORE * users[core].sum())
            if len(core):
                blocks.append(
                    (np.append(core, halo[np.cumsum(users[halo]) <= affordable]), len(core))
                )
    return blocks
