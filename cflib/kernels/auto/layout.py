"""Putting the items in a line on which related ones lie close, to be cut into blocks."""

import numpy as np
from scipy import sparse

from cflib.kernels.arrays import csr, one_hot, run_numbers, slices_within, starts_of
from cflib.kernels.auto.items import distinct_picks, scaled_by_length
from cflib.kernels.block import Block
from cflib.kernels.ranking import best_per_row

# Closeness costs the square of a history, and a rough answer will do.
MAX_HISTORY = 100
DIMENSIONS = 8
POWER_STEPS = 8
CHUNK_CELLS = 20_000_000


def short_picks(block: Block) -> sparse.csr_array:
    """Users x items, scaled so that XᵀX gives each user the weight of one over their length."""
    return scaled_by_length(distinct_picks(block).bounded(MAX_HISTORY), -0.5)


def cluster_links(picks: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    by_cluster = picks @ one_hot(labels, labels.max() + 1)
    return (by_cluster.T.tocsr() @ by_cluster).toarray()


def chain(links: np.ndarray) -> np.ndarray:
    """Each cluster's place in a line: next comes the cluster that is closest to the last few."""
    mass = links.sum(axis=1, dtype=np.float64) + 1e-9
    places, pull = np.full(len(mass), -1), np.zeros(len(mass))
    for place in range(len(mass)):
        cluster = np.argmax(np.where(places < 0, pull / mass + 1e-15 * mass, -1))
        places[cluster] = place
        pull = 0.8 * pull + links[cluster] / mass[cluster]
    return places


def spectral_order(by_item: sparse.csr_array, size: int, rng: np.random.Generator) -> np.ndarray:
    """Order the rows of an items x users matrix by halving them until parts have `size` rows.

    Each cut follows the main axis of the items' leading singular vectors. Those are found anew
    every few cuts, since they describe only the coarsest structure.
    """
    if by_item.shape[0] <= size:
        return np.arange(by_item.shape[0])
    parts = _halves(_embedding(by_item, rng), np.arange(by_item.shape[0]), size, depth=3)
    return np.concatenate([part[spectral_order(by_item[part], size, rng)] for part in parts])


def _embedding(by_item: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """(items, DIMENSIONS) unit rows."""
    by_item = by_item[:, np.bincount(by_item.indices, minlength=by_item.shape[1]) > 1]
    own = by_item.power(2).sum(axis=1)[:, None]
    degrees = (by_item @ by_item.sum(axis=0))[:, None] - own
    scale = (degrees + 0.3 * degrees.mean() + 1e-9) ** -0.5
    vectors = rng.standard_normal((by_item.shape[0], DIMENSIONS + 1)).astype(np.float32)
    vectors[:, :1] = 1 / scale
    for _ in range(POWER_STEPS):
        spread = vectors * scale
        vectors = np.linalg.qr((by_item @ (by_item.T @ spread) - own * spread) * scale)[0]
    vectors = vectors[:, 1:]
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)


def _halves(points: np.ndarray, rows: np.ndarray, size: int, depth: int) -> list[np.ndarray]:
    if not depth or len(rows) <= size:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    halves = np.array_split(rows[np.argsort(along, kind="stable")], 2)
    return [part for half in halves for part in _halves(points, half, size, depth - 1)]


def closeness(
    picks: sparse.csr_array, cores: np.ndarray, users: np.ndarray, count: int
) -> sparse.csr_array:
    """Cores x items: each core's `count` closest outside items, by co-picks / √users."""
    by_core = (picks @ one_hot(cores, cores.max() + 1)).T.tocsr()
    scale, pieces = users**-0.5, []
    for part in slices_within(np.full(by_core.shape[0], len(cores)), CHUNK_CELLS):
        table = by_core[part] @ picks
        outside = cores[table.indices] != run_numbers(np.diff(table.indptr)) + part.start
        table.data *= scale[table.indices] * outside
        table.eliminate_zeros()
        best = best_per_row(table, count)
        pieces.append(csr(best.scores, best.items, starts_of(best.lengths), len(cores)))
    return sparse.vstack(pieces, format="csr")
