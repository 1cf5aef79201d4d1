"""The terms of the blend by name: their values on candidates, and the scorer that mixes them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from cflib.data.arrays import csr
from cflib.data.block import Block
from cflib.models.auto.ease import Edges, Solved
from cflib.models.auto.history import ORDER_VIEWS, History, Views
from cflib.models.auto.items import LEAST_USERS, ItemTerms
from cflib.models.auto.links import Links, stacked, strongest
from cflib.models.auto.scorer import Blend
from cflib.models.clusters.scorer import ClusterModel

# From a term's name to its coefficient; a missing name is 0. A link in a view is "link*view",
# and the link `weights` is itself a mix, of EASE's and P3's terms.
Setting = dict[str, float]
Terms = dict[str, np.ndarray]
# Added to a cosine's denominator, so that one shared user makes no close pair.
COSINE_SHRINKAGE = np.float32(10)
# The coefficients say nothing of items that nobody liked, and this offset puts them last.
UNLIKED = np.float32(-100)
# A large log keeps few weights for an item, as time matters more there. So further work must gain
# 0.04 nats on the largest logs, about 2% of NDCG, and a thirteenth of that on small ones.
GAIN_PER_WORK = 1.2
PLAIN_WEIGHTS = "weights*all"


def links_and_views(setting: Setting) -> set[str]:
    """Those that it has a use for."""
    pairs = (name for name, value in setting.items() if value and "*" in name)
    return {part for name in pairs for part in name.split("*")}


def mixed(setting: Setting, terms: Terms) -> np.ndarray:
    """The sum of the terms, each times its coefficient."""
    total = np.zeros(next(iter(terms.values())).shape, np.float32)
    for name, term in terms.items():
        if setting.get(name):
            total += np.float32(setting[name]) * term
    return total


@dataclass(frozen=True)
class WeightTerms:
    """B's terms, or some blocks' part of them, sorted once so that a mix takes no further sort."""

    ease: tuple[Edges, np.ndarray]  # as `Edges.by_source` gives them
    p3: tuple[Edges, np.ndarray]
    items: ItemTerms

    @classmethod
    def of(cls, solved: Solved, items: ItemTerms) -> Self:
        n_items = len(items.users)
        return cls(solved.ease.by_source(n_items), solved.p3.by_source(n_items), items)

    def matrix(self, setting: Setting) -> sparse.csr_array:
        ease, p3 = (
            csr(mixed(setting, self._terms(edges)), edges.targets, starts, len(starts) - 1)
            for edges, starts in (self.ease, self.p3)
        )
        return ease + p3

    def neighbours(self) -> sparse.csr_array:
        """P3's pairs as damped cosines."""
        (edges, starts), users = self.p3, self.items.users
        shared = edges.values["p3"] * users[edges.sources]
        cosines = shared / (np.sqrt(users[edges.sources] * users[edges.targets]) + COSINE_SHRINKAGE)
        return csr(cosines, edges.targets, starts, len(users))

    def values(self, train: Block, candidates: np.ndarray) -> Terms:
        """Each term's part of the evidence, with the whole history as the view."""
        history, found = History(train, Views()), {}
        for edges, starts in (self.ease, self.p3):
            for name, values in self._terms(edges).items():
                matrix = csr(values, edges.targets, starts, train.n_items)
                found[name] = link_values({name: matrix}, history, candidates)[f"{name}*all"]
        return found

    def _terms(self, edges: Edges) -> Terms:
        """The solutions, and two bends of EASE: by its own size, and by the source's rarity."""
        if (ease := edges.values.get("ease")) is None:
            return edges.values
        rarity = (self.items.degree / np.float32(self.items.typical_degree)) ** -0.5
        bent = {"squared_ease": ease * np.abs(ease), "rare_source": ease * rarity[edges.sources]}
        return edges.values | bent


def link_values(links: Links, history: History, candidates: np.ndarray) -> Terms:
    """Each link's part of the evidence in each view. Candidates: users x places, -1 for none."""
    starts, found = np.arange(len(history) + 1) * candidates.shape[1], {}
    scales = np.maximum(history.lengths, 1).astype(np.float32)[:, None] ** -0.25
    for link, matrix in links.items():
        sums = history.sums(matrix, starts, candidates.ravel()).reshape(*candidates.shape, -1)
        for number, view in enumerate(history.views.names):
            found[f"{link}*{view}"] = sums[..., number] * scales
    return found


@dataclass(frozen=True)
class ItemSide:
    """Every term but the weights."""

    items: ItemTerms
    cluster_model: ClusterModel
    leverage: np.ndarray
    weights_per_item: int
    split: str

    @property
    def least_gain(self) -> float:
        """The nats for each hit that a further link or stage must earn to repay its time."""
        return GAIN_PER_WORK / self.weights_per_item

    @cached_property
    def views(self) -> Views:
        return replace(self.items.views, ordered=self.split != "random")

    @cached_property
    def terms(self) -> dict[str, Terms]:
        """By the part that they play in `Blend`."""
        items, log_users = self.items, np.log(self.items.users)
        offsets, slopes = {"log_users": log_users} | items.traits, {"slope": log_users}
        if items.trend is not None:
            offsets["trend"], slopes["trend_slope"] = items.trend, items.trend
        if self.split != "time":
            # These fine corrections do not hold from one period to the next.
            offsets["log_degree"] = np.log(items.degree)
            offsets["log_leverage"] = np.log(np.maximum(self.leverage, 1e-4))
        return {
            "base": items.shares,
            "growth": {f"{name}_growth": share for name, share in items.shares.items()},
            "affinity": {"cluster": self.cluster_model.weights},
            "offset": offsets,
            "slope": slopes,
        }

    def blend(
        self, setting: Setting, links: Links, neighbours: sparse.csr_array | None = None
    ) -> Blend:
        """Links and views that the setting has no use for are left out, with their work."""
        empty = sparse.csr_array((len(self.leverage),) * 2, dtype=np.float32)
        per_item = {part: mixed(setting, terms) for part, terms in self.terms.items()}
        per_item["offset"] += UNLIKED * (self.items.users <= LEAST_USERS)
        used = links_and_views(setting)
        views = replace(self.views, ordered=self.views.ordered and bool(used & set(ORDER_VIEWS)))
        kept = {name: matrix for name, matrix in links.items() if name in used} or {"": empty}
        if "weights" in kept:
            kept["weights"] = self._strongest(kept["weights"], per_item["offset"])
        mix = [[setting.get(f"{link}*{view}", 0) for view in views.names] for link in kept]
        return Blend(
            cluster_model=self.cluster_model,
            views=views,
            links=stacked(list(kept.values())),
            mix=np.array(mix, np.float32),
            neighbours=empty if neighbours is None else neighbours,
            popular_now=self.items.popular_now,
            selling=self.items.selling,
            **per_item,
        )

    def values(self, history: History, candidates: np.ndarray) -> tuple[Terms, Terms]:
        """Each term's part of the evidence, and of the correction, as `Blend` would add it."""
        clusters, pairs = self.cluster_model, history.pairs
        confident = pairs.matrix(clusters.confidence[pairs.items] * history.strengths)
        by_cluster = (confident @ clusters.members).sorted_indices()
        n = np.maximum(history.lengths, 1).astype(np.float32)[:, None]
        users = np.repeat(np.arange(len(history)), candidates.shape[1])
        in_cluster = by_cluster[users, clusters.labels[candidates].ravel()].reshape(
            candidates.shape
        )
        inner = {"base": n**-0.25, "growth": n**0.25 - n**-0.25, "affinity": in_cluster * n**-0.25}

        def of(factors: Terms) -> Terms:
            return {
                name: term[candidates] * factor
                for part, factor in factors.items()
                for name, term in self.terms[part].items()
            }

        return of(inner), of({"offset": np.ones_like(n), "slope": np.log(n)})

    def _strongest(self, weights: sparse.csr_array, offset: np.ndarray) -> sparse.csr_array:
        """Each item's weights that move scores most. An offset multiplies what it receives."""
        sizes = np.abs(weights.data) * np.exp(offset - offset.max())[weights.indices]
        return strongest(weights, self.weights_per_item, sizes)
