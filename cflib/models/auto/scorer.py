"""The blend: item-to-item links, taste clusters and popularity in one score."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from cflib.data.arrays import csr, run_numbers, starts_of
from cflib.data.block import Block
from cflib.data.compiled import arrays_of
from cflib.models.auto import kernels
from cflib.models.auto.history import History, Views
from cflib.models.clusters.scorer import ClusterModel
from cflib.options.common import Repeats
from cflib.ranking.candidates import BestItems, Scoring, with_cold_users
from cflib.ranking.caps import Caps
from cflib.ranking.scorer import DETAILED_ENTRY, Scorer

# Beyond what the links reach, a user is offered a list's length and this many more items of each
# cluster they touched, and HEAD of the items that are popular now, or by the base.
CLUSTER_SPARE = 10
HEAD = 64
# The fewer items are eligible, the fewer of them the links reach, so the head widens: up to here.
WIDEST_HEAD = 512
# Under caps, the head also has this many more than the limit of each of the popular categories.
VARIED_SPARE = 2
# Views and sorting take about this many cells for each entry and each listed item.
CELLS_PER_SCORE = 8
# From histories, and which of their own items are offered, to the candidates' scores.
Candidates = Callable[[History, np.ndarray], sparse.csr_array]


class LogitScorer(Scorer):
    """What the forms of `auto` share: they read whole events, and know each kind of list."""

    entry = DETAILED_ENTRY
    scores_are_logits = True

    def scoring(self, eligible: np.ndarray, top: int, caps: Caps | None = None) -> Any:
        return self.scoring_for(eligible, top, Repeats.ALLOWED, caps)


@dataclass(frozen=True)
class Blend(LogitScorer):
    """For user u, with n distinct items j of which n_uc lie in the cluster of candidate i:

        evidence = Σ_link,view mix · Σ_j view_uj · link_ji
                   + base_i + growth_i · (√n − 1) + affinity_i · n_uc
        score    = asinh(evidence / n^¼) + offset_i + slope_i · ln n

    The asinh acts as a logarithm, so that corrections such as the trend multiply the evidence.
    """

    cluster_model: ClusterModel
    views: Views
    links: sparse.csr_array  # from history item to scored item; a row for each item and link
    mix: np.ndarray  # (links, views)
    neighbours: sparse.csr_array  # for similar items only
    base: np.ndarray
    growth: np.ndarray
    affinity: np.ndarray
    offset: np.ndarray
    slope: np.ndarray
    popular_now: np.ndarray  # the scores of a cold user
    selling: np.ndarray | None = None  # for similar items: under 1 for an item that is dying out

    def scoring_for(
        self, eligible: np.ndarray, top: int, repeats: Repeats, caps: Caps | None = None
    ) -> Scoring:
        candidates = self.candidates(eligible, top, 0 if repeats == Repeats.ONLY else top, caps)

        def score(batch: Block) -> sparse.csr_array:
            history = History(batch, self.views)
            return candidates(history, offered(history, eligible, repeats))

        return self.with_cold_users(score, eligible, top, repeats, caps)

    def with_cold_users(
        self, score: Scoring, eligible: np.ndarray, top: int, repeats: Repeats, caps: Caps | None
    ) -> Scoring:
        if repeats == Repeats.ONLY:
            return score
        return with_cold_users(
            score, self.popular_now, lambda: self.by_popularity.among(eligible, caps), top
        )

    def candidates(
        self, eligible: np.ndarray, top: int, depth: int, caps: Caps | None = None
    ) -> Candidates:
        """Each row holds the own items that are offered, then the `depth` best eligible others."""
        clusters, k = self.cluster_model, len(self.cluster_model.shares)
        head = min(HEAD * len(eligible) // max(int(eligible.sum()), 1), WIDEST_HEAD)
        by_cluster = clusters.by_cluster.among(eligible)
        best, sizes = by_cluster.first(top, np.full(k, CLUSTER_SPARE), np.arange(k))
        popular, varied = self._popular.among(eligible, caps), np.empty(0, np.int32)
        if caps is not None:  # the head may be all of a few categories
            varied, _ = popular.first(top, np.array([VARIED_SPARE]))
            caps = caps.times(max(depth // top, 1))
        if not self.affinity.any():
            best, sizes = best[:0], 0 * sizes
        cuts = np.minimum(head * 2 ** np.arange(20), len(popular.items))
        catalogue, links = (clusters.labels, self._terms, eligible.copy()), arrays_of(self.links)
        heads = starts_of(sizes), best, np.append(varied, popular.items)

        def scores(history: History, is_offered: np.ndarray) -> sparse.csr_array:
            pairs, offers = history.pairs, history.events.offers
            needed = history.events.lengths + max(top, depth - head) + head // 2
            popular_depths = len(varied) + cuts[np.searchsorted(cuts[:-1], needed)]
            confident = clusters.confidence[pairs.items] * history.strengths
            own = pairs.starts, pairs.items, self._x(history), confident, is_offered
            starts, items, values = kernels.best_candidates(
                (*own, history.lengths, popular_depths),
                *(links, catalogue, heads, min(depth, len(eligible))),
                None if offers is None else (offers.starts, offers.items),
                caps and caps.arrays,
            )
            return csr(values, items, starts, len(eligible))

        return scores

    @cached_property
    def _terms(self) -> np.ndarray:
        terms = self.base, self.growth, self.affinity, self.offset, self.slope
        return np.column_stack(terms).astype(np.float32)

    @cached_property
    def _popular(self) -> BestItems:
        base = self.base + self.growth
        return BestItems.of(np.maximum(self.popular_now, base / (base.sum() + 1e-20)))

    def popularity(self) -> np.ndarray:
        return self.popular_now

    def width(self, lengths: np.ndarray, top: int) -> np.ndarray:
        return CELLS_PER_SCORE * (lengths + min(top, len(self.base)))

    def contributions(self, batch: Block, rows: np.ndarray, items: np.ndarray) -> sparse.csr_array:
        """The score's rise over that of the base alone, shared out as the evidence is."""
        history, clusters, n_items = History(batch, self.views), self.cluster_model, batch.n_items
        pairs = history.pairs
        numbers = csr(np.arange(len(pairs.items)), pairs.items, pairs.starts, n_items)[rows]
        owner, sources = run_numbers(np.diff(numbers.indptr)), numbers.indices
        entries, targets = numbers.data, items[owner]
        parts = clusters.confidence[sources] * history.strengths[entries] * self.affinity[targets]
        parts *= clusters.labels[sources] == clusters.labels[targets]
        for link, x in enumerate(self._x(history).T if len(sources) else ()):
            parts += x[entries] * self.links[sources * len(self.mix) + link, targets]
        n = np.maximum(history.lengths[rows], 1).astype(np.float64)
        start = (self.base[items] + self.growth[items] * (np.sqrt(n) - 1)) * n**-0.25
        rise = np.bincount(owner, parts, len(rows)) * n**-0.25
        rise = np.where(np.abs(rise) < 1e-9, 1e-9, rise)
        parts *= ((np.arcsinh(start + rise) - np.arcsinh(start)) / rise * n**-0.25)[owner]
        return csr(parts, sources, numbers.indptr, n_items)

    def memberships(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.cluster_model.memberships()

    def for_similar_items(self) -> Self:
        """The item's neighbours. Its cluster, then popularity, fill a short list.

        The links are not used: tuning bends them to suit the other terms, and may leave them out.
        """
        nothing = np.zeros_like(self.base)
        clusters = _still_selling(self.cluster_model, self.selling).for_similar_items()
        return replace(
            self,
            cluster_model=clusters,
            views=Views(),
            links=self.neighbours,
            mix=np.array([[1, 0]], np.float32),
            base=self.popular_now * np.float32(1e-12),
            growth=nothing,
            affinity=clusters.weights * np.float32(1e-6),
            offset=nothing,
            slope=nothing,
        )

    def _x(self, history: History) -> np.ndarray:
        """(pairs, links): how strongly each pair sends along each link."""
        columns = [history.views.names.index(name) for name in self.views.names]
        return history.weights[:, columns] @ self.mix.T


def offered(history: History, eligible: np.ndarray, repeats: Repeats) -> np.ndarray:
    """The pairs whose item may be on its user's list."""
    pairs, offers = history.pairs, history.events.offers
    may_be = eligible[pairs.items] if offers is None else offers.holds(pairs.rows, pairs.items)
    if repeats == Repeats.ONLY:
        return may_be & (history.counts_of(0) > 0)
    if repeats == Repeats.NONE and pairs.kinds is not None:
        return may_be & (pairs.kinds > 0)
    return may_be & (repeats == Repeats.ALLOWED)


@dataclass(frozen=True)
class WithColdUsers(Scorer):
    """The clusters for users with a history, and what is popular now for the others."""

    cluster_model: ClusterModel
    popular_now: ClusterModel
    selling: np.ndarray | None = None  # as in `Blend`

    def scoring(self, eligible: np.ndarray, top: int, caps: Caps | None = None) -> Scoring:
        return self.scoring_for(eligible, top, Repeats.ALLOWED, caps)

    def scoring_for(
        self, eligible: np.ndarray, top: int, repeats: Repeats, caps: Caps | None = None
    ) -> Scoring:
        score: Any = self.cluster_model.scoring_for(eligible, top, repeats, caps)
        if repeats == Repeats.ONLY:
            return score
        now = self.popular_now
        return with_cold_users(
            score, now.weights, lambda: now.by_popularity.among(eligible, caps), top
        )

    def popularity(self) -> np.ndarray:
        return self.cluster_model.popularity()

    def width(self, lengths: np.ndarray, top: int) -> np.ndarray:
        return self.cluster_model.width(lengths, top)

    def contributions(self, batch: Block, rows: np.ndarray, items: np.ndarray) -> sparse.csr_array:
        return self.cluster_model.contributions(batch, rows, items)

    def memberships(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.cluster_model.memberships()

    def for_similar_items(self) -> ClusterModel:
        return _still_selling(self.cluster_model, self.selling).for_similar_items()


def _still_selling(clusters: ClusterModel, selling: np.ndarray | None) -> ClusterModel:
    return clusters if selling is None else replace(clusters, weights=clusters.weights * selling)
