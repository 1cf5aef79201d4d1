"""What the networks know of a user and a candidate. Lists and training both use this."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cflib.data.arrays import ranges
from cflib.models.auto import kernels
from cflib.models.auto.history import History, Views
from cflib.models.auto.items import ItemTerms
from cflib.models.auto.scorer import Blend

# A user's own picks of an item are counted with these memories, in baskets.
MEMORIES = (1.5, 6.0, 24.0)
# And with these, in multiples of the log's usual interval between two picks of an item.
TIME_MEMORIES = (0.25, 1.0, 4.0)
# Link sums are of order 1 for an item's strongest link, and this many times less still matter.
LINK_RESOLUTION = np.float32(10)


@dataclass(frozen=True)
class Features:
    """None depends on which other items are candidates, so a pair scores as it does in a list."""

    views: Views
    items: np.ndarray  # (items, features); the first is the log of its share of picks
    log_interval: np.ndarray  # (items,)
    usual_interval: float
    link_scales: np.ndarray  # (links,)
    now: float | None  # the log's last time, if it has a clock

    @classmethod
    def of(
        cls, items: ItemTerms, offsets: dict, views: Views, scales: np.ndarray, now: float | None
    ) -> Self:
        # Counts grow from the trial fit to the final one, so only ratios are used.
        columns = [np.log(share + 0.3 * items.shares["popular"]) for share in items.shares.values()]
        columns.append(np.log(items.degree / items.users))
        columns += [
            term for name, term in offsets.items() if name not in ("log_users", "log_degree")
        ]
        usual = float(np.average(items.log_interval, weights=items.users))
        columns += [items.repeat_rate, items.log_interval - usual]
        table = np.column_stack(columns).astype(np.float32)
        return cls(views, table, items.log_interval, float(np.exp(usual)), scales, now)

    def of_candidates(self, history: History, blend: Blend, found: sparse.csr_array) -> np.ndarray:
        """(candidates, features): the blend's score, each link in each view, the item, the user."""
        sums = history.sums(blend.links, found.indptr, found.indices)
        sums = sums.reshape(found.nnz, len(self.link_scales) * sums.shape[2])
        sums *= np.repeat(self.link_scales * LINK_RESOLUTION, len(self.views.names))
        kernels.asinh_in_place(sums.ravel())
        users = np.repeat(self._of_users(history), np.diff(found.indptr), axis=0)
        return np.hstack([found.data[:, None], sums, self.items.take(found.indices, 0), users])

    def _of_users(self, history: History) -> np.ndarray:
        pairs, n = history.pairs, np.maximum(history.lengths, 1).astype(np.float32)[:, None]
        columns = [np.log(n), pairs.user_sums(history.weights[:, 1:]) / n]
        weights = history.weights[:, self.views.names.index("latest") if self.views.ordered else 0]
        own = pairs.matrix(weights) @ self.items
        columns.append(own / (pairs.user_sums(weights)[:, None] + 1e-6))
        if self.views.ordered:
            columns.append(np.log(history.baskets)[:, None])
        return np.hstack(columns, dtype=np.float32)

    def of_own_items(self, history: History) -> np.ndarray:
        """(pairs, features): the user's own record of the item."""
        events, views, per_pair = history.events, self.views, history.per_pair
        counts = [history.counts_of(kind) for kind in range(max(views.kinds, 1))]
        columns = [*np.log1p(counts), history.strengths, history.grades]
        if views.ordered:
            ago, baskets = history.ago, history.baskets[history.pairs.rows]
            picked = events.strengths * history.is_target
            columns += [np.log1p(history.occasions), np.log((history.occasions + 0.1) / baskets)]
            columns += [np.log1p(per_pair(_faded(ago / m) * picked)) for m in MEMORIES]
            ends = (per_pair(ago, end) for end in (np.minimum, np.maximum))
            columns += [np.log1p(np.minimum(end, baskets)) for end in ends]
            columns += self._rhythm(history, picked)
        return np.column_stack(columns).astype(np.float32)

    def _rhythm(self, history: History, picked: np.ndarray) -> list[np.ndarray]:
        """How long ago the item was picked, against how often this user and others pick it."""
        events, pairs, usual = history.events, history.pairs, self.usual_interval
        times = np.full(len(picked), np.nan) if events.times is None else events.times
        last = events.user_sums(times, np.fmax)
        now = last if self.now is None else np.fmax(last, self.now)
        ages = np.nan_to_num((now[events.rows] - times) / usual, nan=1.0)
        age = history.per_pair(np.where(picked > 0, ages, ages + 1e9), np.minimum) % 1e9
        gaps = np.maximum(history.occasions - 1, 0)
        of_item = np.exp(self.log_interval[pairs.items].astype(np.float64))
        interval = (history.intervals * gaps + of_item) / (gaps + 1) / usual
        idle = np.nan_to_num((now - last) / usual)[pairs.rows]
        columns = [np.log(length + 0.02) for length in (age, interval, idle)]
        # How far into its cycle it is.
        columns.append(np.minimum(age / interval, 2))
        return columns + [
            np.log1p(history.per_pair(_faded(ages / memory) * picked)) for memory in TIME_MEMORIES
        ]


def own_places(history: History, wanted: np.ndarray, found: sparse.csr_array) -> np.ndarray:
    """Where the candidates hold the wanted pairs, which `Blend.candidates` puts first in a row."""
    return ranges(found.indptr[:-1], history.pairs.user_sums(wanted.astype(np.int64)))


def _faded(spans: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(spans, 30))
