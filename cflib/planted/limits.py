"""The sizes of Kleinberg & Sandler's hard instances, and the most that can be earned on them.

Theorem numbers are those of Convergent Algorithms for Collaborative Filtering (EC 2003).
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class HardInstance:
    """`best` is the most that any algorithm can expect, even one that knows the weights."""

    items: int
    users: int
    opt: float
    best: float
    best_single_item: float


def weight_ratio_instance(clusters: int, size: int, scale: int, picks: int) -> HardInstance:
    """Theorem 1.2, where picks must grow with the weight ratio; its k, x, b and s, in that order.

    k − 1 clusters have x items and the last has x³. Each small cluster has b·x² users who put 1/x
    on it and the rest on the last; b·x³ more users put everything on the last.
    """
    small = clusters - 1
    never_shown = (1 - 1 / size) ** picks
    from_last_cluster = (1 - 1 / size) / size
    return HardInstance(
        items=small * size + size**3,
        users=scale * (small * size**2 + size**3),
        opt=float(clusters * scale),
        best=scale * (1 + small * (1 - never_shown + never_shown * from_last_cluster)),
        best_single_item=scale * (1 + small * from_last_cluster),
    )


def overlap_instance(clusters: int, rarity: int, users: int, picks: int) -> HardInstance:
    """Theorem 5.2, where a weight ratio of 1 is not enough; its k, t, M and s, in that order.

    Each cluster puts 1/t on an item of its own and 1/t² on each of t(t − 1) shared items. Each
    user has one cluster, drawn uniformly.
    """
    never_shown = (1 - 1 / rarity) ** picks
    opt = users / rarity
    return HardInstance(
        items=clusters + rarity * (rarity - 1),
        users=users,
        opt=opt,
        best=opt * (1 - never_shown + never_shown / clusters),
        best_single_item=opt / clusters,
    )
