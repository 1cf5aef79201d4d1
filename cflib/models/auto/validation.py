"""A validation split inside the input, and a bounded sample of users to tune on and to judge by."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from cflib.data import splits
from cflib.data.arrays import mix, uniform
from cflib.data.block import Block
from cflib.engine.distributed import Distributed
from cflib.options.common import Repeats
from cflib.ranking.listing import rank_users
from cflib.ranking.metrics import METRICS, per_user_metrics, scorable_users
from cflib.ranking.rules import NO_RULES, Rules
from cflib.ranking.scorer import Scorer
from cflib.ranking.top_n import Lists
from cflib.stages.histories import Histories

# Lists are validated at the length at which published figures are usually given.
TOP = 20
# Tuning runs in one task, on at most this many users and entries.
USERS = 20_000
ENTRIES = 600_000
# A history is cut to about this length, so that a few cannot fill the sample.
MAX_VALIDATED_HISTORY = 4000
# With fewer users, nothing is tuned and nothing is held out.
MIN_USERS = 40
# This share of the users takes no part in tuning, and gives the quality that is reported.
JUDGING_SHARE = 0.25
# The shorter period is for logs such as news, where nearly every item of the longer one is new.
LATE_SHARES = (0.1, 0.02)
# As in `evaluate`, so that tuning sees histories as long as those it is validated on.
HIDDEN_SHARE = 0.2
# With fewer users active both before and after the cut, the split is not by time.
MIN_RETURNING_USERS = 200
# A last event is one target for each user, so tuning on those takes far more users.
MIN_USERS_FOR_LAST = 1000
# A fit that stops short of the latest events serves only to tune, so it needs no more than this.
TRIAL_INTERACTIONS = 4_000_000
TRIAL_INTERACTIONS_PER_ITEM = 80
# Histories of up to SHORT items are made up until they are this share of those tuned on.
SHORT = 3
SHORT_SHARE = 0.15


@dataclass(frozen=True)
class Cases:
    """Users' histories, and the target events that were held out of them, repeats included."""

    train: Block
    targets: Block
    known: np.ndarray  # the items that may be listed

    def __len__(self) -> int:
        return len(self.train)

    def take(self, users: np.ndarray) -> Self:
        """The users at these positions, or that this mask marks."""
        users = np.arange(len(self))[users]
        return replace(self, train=self.train.take(users), targets=self.targets.take(users))

    def of_lists(self, repeats: Repeats) -> Self:
        """The users with a target that such a list could hold, and only those targets."""
        return type(self)(
            *scorable_users(self.train, self.targets, self.known, repeats), self.known
        )

    def lists(
        self, scorer: Scorer, top: int, repeats: Repeats = Repeats.UNMET, rules: Rules = NO_RULES
    ) -> np.ndarray:
        """Users x top items, padded with -1. By default, none that the user has any event of."""
        table = np.full((len(self), top), -1, np.int32)
        for users, _, found in rank_users(scorer, self.train, self.known, top, repeats, rules):
            table[users[found.rows], found.ranks - 1] = found.items
        return table

    def metrics(self, lists: np.ndarray) -> np.ndarray:
        if not len(self):
            return np.empty((0, len(METRICS)))
        listed = lists >= 0
        ranked = Lists(listed.sum(axis=1), lists[listed], np.empty(0))
        return per_user_metrics(ranked, self.targets, TOP)

    def ndcg(self, scorer: Scorer) -> np.ndarray:
        """(users,) for lists of items that the user has not met."""
        return self.metrics(self.lists(scorer, TOP))[:, 0]

    def with_short_histories(self) -> Self:
        """Add people who have just come: a few held-out items are all that is known of them, and
        the rest are their targets. The users who return are seldom like that."""
        missing = SHORT_SHARE * len(self) - np.count_nonzero(self.train.lengths <= SHORT)
        come = self.targets.take(np.flatnonzero(self.targets.lengths > 1)[: max(int(missing), 0)])
        order = come.in_time(come.draws(6))
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order)) - come.starts[come.rows]
        sizes = np.minimum(1 + mix(come.keys, 7).view(np.int64) % SHORT, come.lengths - 1)
        is_first, come = places < sizes[come.rows], replace(come, keys=mix(come.keys, 8))
        train = Block.joined([self.train, come.where(is_first)])
        both = replace(
            self, train=train, targets=Block.joined([self.targets, come.where(~is_first)])
        )
        return both.take(np.argsort(mix(train.keys, 9)))


def leads(first: np.ndarray, second: np.ndarray | float, errors: float) -> bool:
    """Whether the first's mean is higher, by this many standard errors of the paired difference."""
    gain = first - second
    return len(gain) > 0 and bool(gain.mean() > errors * gain.std() / np.sqrt(len(gain)))


@dataclass(frozen=True)
class Validation:
    split: str  # time, last or random
    inner: Histories  # what to fit on: no held-out entry, and by time perhaps only some users
    cases: Cases
    # How much of the log a fit on `inner` misses. The latest events count as all, however few.
    missed: float
    everyone: Histories | None = None  # all users but for the held-out entries, if `inner` has few

    @property
    def folds(self) -> tuple[Cases, Cases]:
        """The users to tune on, and those who judge the result."""
        judges = uniform(mix(self.cases.train.keys, 10)) < JUDGING_SHARE
        return self.cases.take(~judges), self.cases.take(judges)


def choose_validation(histories: Histories, asked: str | None) -> Validation:
    """The split that was asked for, else the first of time, last and random with enough users."""
    statistics = histories.statistics
    if asked is not None:
        splits.require_times(asked, statistics)
    if statistics.has_clock and asked in (None, "time"):
        part = histories.cut_to(
            max(TRIAL_INTERACTIONS, TRIAL_INTERACTIONS_PER_ITEM * len(histories.counts))
        )
        logs, tried = [histories] if part is histories else [part, histories], []
        for late, log in product(LATE_SHARES, logs):
            rule = splits.after(statistics.time_quantile(1 - late))
            active = max(log.statistics.warm_users, 1)
            tried.append(_validation(histories, log, "time", rule, 10 * USERS / active))
            if len(tried[-1].cases) >= MIN_RETURNING_USERS:
                return tried[-1]
        if asked:
            return max(tried, key=lambda validation: len(validation.cases))
    lengths, users = np.arange(2, len(statistics.lengths)), statistics.lengths[2:]
    fitting = ENTRIES / max(users @ lengths, 1)
    if statistics.has_times and asked != "random" and (asked or users.sum() >= MIN_USERS_FOR_LAST):
        share = min(USERS / max(users.sum(), 1), fitting)
        by_last = _validation(histories, histories, "last", splits.last_basket(share), share)
        if asked or len(by_last.cases) >= MIN_RETURNING_USERS:
            return by_last
    # Only users with both a kept and a hidden item can be tested, and only sampled ones lose any.
    testable = users @ (1 - (1 - HIDDEN_SHARE) ** lengths - HIDDEN_SHARE**lengths)
    share = min(USERS / max(testable, 1), fitting)
    rule = splits.random_pairs(HIDDEN_SHARE, salt=3, of_users=share)
    return _validation(histories, histories, "random", rule, share)


def _validation(
    whole: Histories, histories: Histories, split: str, rule: splits.Rule, share: float
) -> Validation:
    def gives(block: Block) -> np.ndarray:
        """Whole pairs are never repeats, so a pair that stays may give up one of its picks."""
        may = (block.counts >= 2) & np.repeat(uniform(block.keys) < share, block.lengths)
        few = block.where(may)
        may[may.copy()] = few.draws(11) > (1 - HIDDEN_SHARE) ** few.counts
        return may

    def train(block: Block) -> Block:
        left = replace(block, counts=block.counts - gives(block)) if split == "random" else block
        return left.where(~rule(block))

    inner = histories.changed(train)
    known = inner.counts > 0

    def cases(block: Block) -> Cases:
        # A tenth of a pick is a target a tenth of the time.
        wanted = rule(block) & (block.whole_counts() > 0)
        parts = train(block), block.where(wanted | gives(block) if split == "random" else wanted)
        kept, targets = (part.bounded(MAX_VALIDATED_HISTORY) for part in parts)
        return _first_users(Cases(kept, targets, known).of_lists(Repeats.ALLOWED))

    def joined(parts: list[Cases]) -> Cases:
        blocks = ([part.train for part in parts], [part.targets for part in parts])
        return _first_users(Cases(Block.joined(blocks[0]), Block.joined(blocks[1]), known))

    sampled: Distributed[Cases] = histories.sample(share).map(cases)
    found = sampled.gather(joined)
    if len(found) < MIN_USERS:
        return Validation(split, whole, found.take(np.arange(0)), 0.0)
    missed = 1 if split == "time" else 1 - inner.statistics.entries / whole.statistics.entries
    if histories is whole:
        return Validation(split, inner, found, missed)
    # Not counted anew: the counts only say which items are heavy enough to test.
    kept = whole.blocks.map(lambda block: block.bare().where(~rule(block)))
    return Validation(split, inner, found, missed, replace(whole, blocks=kept))


def _first_users(cases: Cases) -> Cases:
    return cases.take(np.arange(min(USERS, int(np.searchsorted(cases.train.starts[:-1], ENTRIES)))))
