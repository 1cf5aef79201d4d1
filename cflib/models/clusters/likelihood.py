"""How well a clustering explains which different items are picked by the same user.

With Dirichlet preferences of concentration α, two items of a cluster that holds a share m of all
interactions meet 1 + 1 / (α · m) times as often as two items of different clusters. At 1 / α = 0
all users are alike, and as it grows each keeps to fewer clusters. An item's pairing with itself is
left out throughout, because in real logs a repeat is a habit and says nothing about clusters.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cflib.data.compiled import arrays_of, compiled

# Keeps an empty cluster from dividing by 0.
TINY = 1e-12
# With no sign of structure yet, the ranking of clusters must still be defined.
MIN_INVERSE_CONCENTRATION = 1e-3
# An item with fewer pairs than this has only rounding dust.
LEAST_PAIRS = 1e-3
# A cluster that is this many nats behind the best is not worth a logarithm.
NEGLIGIBLE = 20.0


@dataclass(frozen=True)
class Pooled:
    """Pair counts pooled over k clusters."""

    inside: np.ndarray  # (k,) pairs with both items in the cluster
    total: float  # all pairs
    shares: np.ndarray  # (k,) the cluster's share of picks
    self_shares: np.ndarray  # (k,) the sum of its items' squared shares

    @classmethod
    def of(
        cls, inside: np.ndarray, total: float, labels: np.ndarray, item_shares: np.ndarray
    ) -> Pooled:
        """Pool the shares of the items whose label is not negative."""
        labelled = labels >= 0
        labels, item_shares = labels[labelled], item_shares[labelled]
        item_shares = item_shares / item_shares.sum()
        shares, self_shares = (np.bincount(labels, item_shares**p, len(inside)) for p in (1, 2))
        return cls(inside, total, np.maximum(shares, TINY), self_shares)

    @property
    def chance_inside(self) -> np.ndarray:
        """The share of pairs that would fall in each cluster if all users were alike."""
        return np.maximum(self.shares**2 - self.self_shares, 0) / (
            1 - self.self_shares.sum() + TINY
        )

    def inverse_concentration(self) -> float:
        """The moment estimate. Half a pair is added outside, so that it stays finite."""
        chance, inside = self.chance_inside, self.inside.sum()
        outside = max(self.total - inside, 0) + 0.5
        excess = inside / outside * (1 - chance.sum()) - chance.sum()
        return max(0.0, float(excess / ((chance / self.shares).sum() + TINY)))

    def evidence(self) -> np.ndarray:
        """(k,) nats by which each cluster's own pairs favour it over its items being unrelated."""
        boost = self.inverse_concentration() / self.shares
        expected = self.total * self.chance_inside / (1 + self.chance_inside @ boost)
        # The table holds each pair in both orders.
        return (self.inside * np.log1p(boost) - expected * boost) / 2

    def log_likelihood(self) -> float:
        """Log-likelihood of the pairs, over that of a single cluster."""
        boost = self.inverse_concentration() / self.shares
        return float(
            self.inside @ np.log1p(boost) - self.total * np.log1p(self.chance_inside @ boost)
        )


def place(
    table: sparse.csr_array,
    clusters: np.ndarray,
    labels: np.ndarray,
    item_shares: np.ndarray,
    shares: np.ndarray,
    inverse_concentration: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Set each of `labels` to the item's likeliest cluster. One that meets none keeps its own.

    table: (n, m), each item's pairs with others. clusters: (m,) that of each column, or -1. It may
    be `labels` itself, and then each move counts at once. shares: (k,), summing to 1.
    Returns the confidence in each label, and (n, 2) the item's pairs inside its cluster and in all.
    """
    inverse_concentration = max(inverse_concentration, MIN_INVERSE_CONCENTRATION)
    sure, met = np.zeros(len(labels), np.float32), np.zeros((len(labels), 2))
    weights = item_shares, shares.copy(), np.log1p(inverse_concentration / shares)
    columns = clusters, clusters is labels
    _place(arrays_of(table), columns, labels, weights, inverse_concentration, sure, met)
    return sure, met


@compiled
def _place(
    table: tuple,
    of_columns: tuple,
    labels: np.ndarray,
    weights: tuple,
    sway: float,
    sure: np.ndarray,
    met: np.ndarray,
) -> None:
    starts, columns, values = table
    clusters, moves_count = of_columns
    item_shares, shares, most_per_pair = weights
    # Place 0 takes the pairs with items that have no cluster.
    sums, touched = np.zeros(len(shares) + 1), np.empty(len(shares) + 2, np.uint32)
    for item in range(len(labels)):
        own, weight = labels[item], item_shares[item]
        # The item's own cluster is weighed first, as it is likely to set a high bar.
        touched[0], count = own + 1, np.uint32(1)
        sums[0], sums[own + 1], total = TINY, TINY, 0.0
        for entry in range(starts[item], starts[item + 1]):
            slot = np.uint32(clusters[columns[entry]] + 1)
            touched[count], count = slot, np.uint32(count + (sums[slot] == 0))
            sums[slot] += values[entry] + TINY
            total += values[entry]
        total -= sums[0]
        price, best, odds = total * sway / (1 + sway), -np.inf, 0.0
        for slot in touched[:count]:
            cluster, pairs, sums[slot] = np.int64(slot) - 1, sums[slot], 0
            if cluster < 0 or total < LEAST_PAIRS:
                continue
            size = shares[cluster] + (0.0 if cluster == own else weight)
            cost = price * (size - weight) / size
            if pairs * most_per_pair[cluster] - cost > best - NEGLIGIBLE:
                gain = pairs * np.log1p(sway / size) - cost
                # Gains are halved: pairs from one history are not independent evidence.
                ratio = np.exp(-abs(gain - best) / 2)
                odds = odds * ratio + 1 if gain > best else odds + ratio
                if gain > best:
                    best, labels[item], met[item, 0], met[item, 1] = gain, cluster, pairs, total
        if moves_count and labels[item] != own:
            for cluster, change in ((own, -weight), (labels[item], weight)):
                if cluster >= 0:
                    shares[cluster] = max(shares[cluster] + change, TINY)
                    most_per_pair[cluster] = np.log1p(sway / shares[cluster])
        if odds:
            unmet = len(shares) - np.int64(count) + (own < 0)
            sure[item] = 1 / (odds + unmet * np.exp(min(-price - best, 0.0) / 2))
