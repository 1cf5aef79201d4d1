"""Item-to-item links beside EASE: what comes next, what came before, and what is two steps away."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cflib.data.arrays import csr, slices_within, starts_of
from cflib.data.block import Block
from cflib.data.compiled import arrays_of
from cflib.models.auto import kernels
from cflib.models.auto.history import MAX_SCORED_HISTORY

if TYPE_CHECKING:
    from cflib.stages.histories import Histories

Links = dict[str, sparse.csr_array]
# Events further apart than this say little that the unordered weights do not.
WINDOW = 10
# Added to both items' counts, so that one chance transition of rare items makes no strong link.
COUNT_SHRINKAGE = 3
# One task counts the transitions of a direction, on a sample of users with at most so many events.
SEQUENCE_ENTRIES = 12_000_000
# Each of these links holds at most so many weights, in all and for an item.
LINK_WEIGHTS = 3_000_000
MOST_PER_ITEM = 100
# A sparse product is pruned after this many multiplications: about 80 MB.
PRODUCT_STEPS = 10_000_000
# The square of a link takes at most this many multiplications.
SQUARE_STEPS = 60_000_000


def links_per_item(n_items: int, weights_per_item: int) -> int:
    """Half as many as EASE keeps, since several such links share the time of scoring."""
    return max(min(weights_per_item // 2, LINK_WEIGHTS // n_items, MOST_PER_ITEM), 1)


def count_transitions(histories: Histories, most: int) -> Links:
    n_items = len(histories.counts)
    sample = histories.sample(SEQUENCE_ENTRIES / histories.statistics.interactions)
    both = sample.map(sequence).exchange(
        lambda part: [(0, part), (1, part)],
        lambda task, parts: transitions(parts, n_items, most, backward=bool(task)),
        tasks=2,
    )
    return dict(zip(("forward", "backward"), both.collect(), strict=True))


def sequence(block: Block) -> np.ndarray:
    """The items in order, with -1 after each user's. Those of one basket come in random order."""
    events = block.liked().bounded(MAX_SCORED_HISTORY)
    ordered = events.items[events.in_time(ties=events.draws(5))]
    return np.insert(ordered, events.starts[1:], -1)


def transitions(
    sequences: list[np.ndarray], n_items: int, most: int, backward: bool
) -> sparse.csr_array:
    items = np.concatenate([np.full(1, -1, np.int32), *sequences])
    places = np.flatnonzero(items >= 0)
    by_item = csr(np.ones(len(places), bool), items[places], starts_of(items >= 0), n_items).tocsc()
    occurrences = by_item.indptr.astype(np.int64), by_item.indices.astype(np.int64)
    scales = ((np.diff(by_item.indptr) + COUNT_SHRINKAGE) ** -0.5).astype(np.float32)
    steps = np.arange(1, WINDOW + 1) * (-1 if backward else 1)
    starts, targets, weights = kernels.followers(items, occurrences, scales, steps, most)
    return csr(weights, targets, starts, n_items)


def two_steps(links: sparse.csr_array, most: int) -> sparse.csr_array:
    """Neighbours of neighbours, which reach the pairs that a sparse log never shows together."""
    near = strongest(links, max(int((SQUARE_STEPS / links.shape[0]) ** 0.5), 1))
    return pruned_product(near, near, most)


def pruned_product(
    left: sparse.csr_array,
    right: sparse.csr_array,
    most: int,
    rescored: Callable[..., np.ndarray] | None = None,
) -> sparse.csr_array:
    """The `most` largest of each row, off the diagonal. The whole product is never held.

    `rescored` first makes new values of (rows, columns, values).
    """
    pieces = []
    for part in product_slices(left, right):
        product = left[part] @ right
        rows = np.repeat(np.arange(part.start, part.stop, dtype=np.int32), np.diff(product.indptr))
        if rescored is not None:
            product.data = rescored(rows, product.indices, product.data)
        product.data[product.indices == rows] = 0
        pieces.append(strongest(product, most))
    pruned = sparse.vstack(pieces, format="csr")
    pruned.eliminate_zeros()
    return pruned


def product_slices(left: sparse.csr_array, right: sparse.csr_array) -> Iterator[slice]:
    """Rows of `left` whose product with `right` takes about PRODUCT_STEPS multiplications."""
    starts, items, _ = arrays_of(left)
    steps = np.diff(starts_of(np.diff(right.indptr)[items])[starts])
    return slices_within(steps + 1, PRODUCT_STEPS)


def strongest(
    matrix: sparse.csr_array, most: int, sizes: np.ndarray | None = None
) -> sparse.csr_array:
    """Each row's `most` largest entries, or those with the largest `sizes`, in their order."""
    starts, columns, values = arrays_of(matrix)
    sizes = values if sizes is None else sizes.astype(np.float32, copy=False)
    lengths = np.minimum(np.diff(starts), most).astype(np.int64)
    kept = np.flatnonzero(kernels.among_largest(starts, columns, sizes, lengths))
    return csr(values[kept], columns[kept], starts_of(lengths), matrix.shape[1])


def stacked(links: list[sparse.csr_array]) -> sparse.csr_array:
    """Row item · len(links) + link: an item's weights lie together, and are read in one sweep."""
    if len(links) == 1:
        return links[0]
    rows = np.arange(len(links) * links[0].shape[0]).reshape(len(links), -1)
    return sparse.vstack(links, format="csr")[rows.T.ravel()]


def on_one_scale(links: sparse.csr_array) -> sparse.csr_array:
    """An item's strongest weight is 1 on average, so coefficients carry over to another fit."""
    tops = links.max(axis=1).data
    return links / np.float32(tops.mean()) if tops.any() else links
