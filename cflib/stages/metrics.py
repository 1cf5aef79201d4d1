"""Held-out quality of several scorers, in one pass."""

from typing import Any

import numpy as np

from cflib.kernels.block import Block
from cflib.kernels.metrics import METRICS, per_user_metrics, scorable_users
from cflib.kernels.ranking import Scorer, rank_users
from cflib.kernels.splits import Rule
from cflib.options.common import RankOptions
from cflib.stages.histories import Histories


def held_out_quality(
    histories: Histories,
    held_out: Rule,
    known: np.ndarray,
    scorers: dict[str, Scorer],
    options: RankOptions,
    share: float = 1.0,
) -> tuple[int, dict[str, dict[str, Any]]]:
    """The number of users tested, from a share of all, and each scorer's mean metrics.

    `known` marks the items of the training part, on which the scorers were fitted.
    """

    def measure(block: Block) -> tuple[int, dict[str, tuple[np.ndarray, np.ndarray]]]:
        mask = held_out(block)
        train, test = scorable_users(
            block.where(~mask), block.where(mask), known, options.include_seen
        )
        results = {}
        for name, scorer in scorers.items():
            sums, listed = np.zeros(len(METRICS)), np.zeros(len(known), bool)
            for users, _, lists in rank_users(
                scorer, train, known, options.top, options.include_seen
            ):
                sums += per_user_metrics(lists, test.take(users), options.top).sum(axis=0)
                listed[lists.items] = True
            results[name] = sums, listed
        return len(train), results

    users, results = histories.sample(share).map(measure).total(histories.n_blocks)
    if not users:
        return 0, {}
    return users, {
        name: dict(zip(METRICS, (sums / users).tolist(), strict=True))
        | {"coverage": float(listed.sum() / known.sum())}
        for name, (sums, listed) in results.items()
    }
