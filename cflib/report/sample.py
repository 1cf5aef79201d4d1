"""Users to show, drawn at random or made up, with their lists and the reasons for them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from cflib.data.arrays import run_numbers
from cflib.data.block import Block
from cflib.data.statistics import Statistics
from cflib.engine.distributed import Distributed
from cflib.models.low_rank.scorer import RatingScorer
from cflib.options.common import RankOptions
from cflib.ranking.listing import lists_in_order
from cflib.ranking.rules import NO_RULES, Rules
from cflib.ranking.scorer import Scorer
from cflib.ranking.top_n import Lists, best_reasons
from cflib.report.clusters import Clusters

# These two bound what the sample takes of the driver's memory.
USERS = 4000
ENTRIES = 200_000
# With few users, any one block may be empty.
MOST_BLOCKS = 8
# The driver ranks users until it has done this much work, counted in scores.
RANKED_SCORES = 4_000_000
SCORES_PER_INTERACTION = 100
# The examples are the users at these quantiles of history length.
EXAMPLES = (0.2, 0.4, 0.6, 0.8)
# What an example's card has room for.
SHOWN_HISTORY = 8
SHOWN_ITEMS = 5
SHOWN_REASONS = 2
# A made-up history is this short, so that it keeps to one cluster's top items.
MADE_UP_HISTORY = 3


def sample_users(blocks: Distributed[Block], statistics: Statistics) -> Block:
    """The first users of the stored blocks, whose order is random. One Spark action."""
    read = min(math.ceil(blocks.keys * USERS / max(statistics.users, 1)), MOST_BLOCKS)
    parts = blocks.keys_below(read).map(first_users).collect()  # each within USERS and ENTRIES
    return first_users(Block.joined(parts, with_ids=True))


def first_users(block: Block) -> Block:
    """Whole histories only, since a part of one would get another list."""
    users = np.flatnonzero(block.sizes <= ENTRIES // len(EXAMPLES))[:USERS]
    return block.take(users[np.cumsum(block.sizes[users]) <= ENTRIES])


def affordable(sample: Block, scorer: Scorer, top: int) -> Block:
    """As many of the first users as the driver can rank quickly."""
    work = scorer.width(sample.lengths, top) + SCORES_PER_INTERACTION * sample.lengths
    users = max(int(np.searchsorted(np.cumsum(work), RANKED_SCORES)), len(EXAMPLES))
    return sample.take(np.arange(len(sample))[:users])


@dataclass(frozen=True)
class Example:
    """One user. Items are positions in the catalogue."""

    user: object
    n_history: int
    history: list[int]  # the first few: those that the reasons name, then the strongest
    ratings: dict[int, float]  # of those, where the events have ratings
    n_listed: int
    listed: dict[int, list[int]]  # the head of the list, each with the items that raised it most

    @property
    def items(self) -> set[int]:
        return {*self.history, *self.listed}.union(*self.listed.values())


@dataclass(frozen=True)
class SampleLists:
    users: int
    items: np.ndarray  # all their lists, end to end
    examples: list[Example]

    @classmethod
    def of(
        cls,
        sample: Block,
        scorer: Scorer,
        eligible: np.ndarray,
        options: RankOptions,
        rules: Rules = NO_RULES,
    ) -> Self:
        """Rank the first users of the sample, as the job ranked them."""
        block = affordable(sample, scorer, options.top)
        if not len(block):
            return cls(0, np.empty(0, np.int32), [])
        lists = lists_in_order(scorer, block, eligible, options.top, options.repeats, rules)
        rows = _typical(block)[:, None]
        examples = [_example_of(block.take(row), lists.take(row), scorer) for row in rows]
        return cls(len(block), lists.items, examples)


def made_up_examples(
    scorer: Scorer,
    eligible: np.ndarray,
    options: RankOptions,
    rules: Rules,
    clusters: Clusters | None,
) -> list[Example]:
    """Histories that belong to nobody, so that the page can be shared.

    They hold the largest clusters' top items, or with no clusters what a cold user would get.
    """
    if clusters is not None and clusters.count > 1:
        histories = [one.top_items[:MADE_UP_HISTORY] for one in clusters.largest[: len(EXAMPLES)]]
    else:
        cold_user = _block([[]], scorer, len(eligible))
        wanted = RankOptions(top=MADE_UP_HISTORY * len(EXAMPLES))
        top = SampleLists.of(cold_user, scorer, np.ones_like(eligible), wanted).items.tolist()
        histories = [top[n : n + MADE_UP_HISTORY] for n in range(0, len(top), MADE_UP_HISTORY)]
    block = _block(histories, scorer, len(eligible))
    return SampleLists.of(block, scorer, eligible, options, rules).examples


def _block(histories: list[list[int]], scorer: Scorer, n_items: int) -> Block:
    users = np.arange(len(histories))
    rows = run_numbers(np.array([len(history) for history in histories]))
    items = np.array([item for history in histories for item in history], np.int32)
    details = {}
    if isinstance(scorer, RatingScorer):
        best = scorer.model.highest if scorer.like_above is None else scorer.like_above + 1
        details["ratings"] = np.full(len(items), best, np.float32)
    keys = users.astype(np.uint64)
    return Block.from_events(pa.array(users), keys, rows, items, n_items, None, **details)


def _typical(block: Block) -> np.ndarray:
    """Of no more users than there are examples, all."""
    lengths = block.liked().lengths
    users = np.argsort(lengths, kind="stable")
    if lengths.any():
        users = users[lengths[users] > 0]
    return users[np.unique((np.array(EXAMPLES) * len(users)).astype(int))]


def _example_of(user: Block, lists: Lists, scorer: Scorer) -> Example:
    head = lists.items[:SHOWN_ITEMS]
    reasons = []
    if len(head):
        best = best_reasons(scorer, user, np.zeros(len(head), np.int64), head)
        reasons = [best.items[best.rows == n][:SHOWN_REASONS].tolist() for n in range(len(head))]
    liked = user.liked().by_item()
    strength = liked.counts if liked.ratings is None else liked.ratings
    # Of interactions that are equally strong, the latest, or else any.
    recency = liked.draws(0) if liked.times is None else liked.times
    named = np.isin(liked.items, [item for items in reasons for item in items])
    shown = np.lexsort((-recency, -strength, ~named))[:SHOWN_HISTORY]
    history = liked.items[shown].tolist()
    ratings = [] if liked.ratings is None else liked.ratings[shown].tolist()
    return Example(
        user=user.users[0].as_py(),
        n_history=len(liked.items),
        history=history,
        ratings={item: r for item, r in zip(history, ratings, strict=False) if np.isfinite(r)},
        n_listed=len(lists.items),
        listed=dict(zip(head.tolist(), reasons, strict=True)),
    )
