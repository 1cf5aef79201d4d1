"""A block of histories: the events of many users, as flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from cflib.data.arrays import (
    changes,
    csr,
    dense_ranks,
    join_runs,
    mix,
    narrowed,
    ranges,
    run_numbers,
    slices_within,
    starts_of,
    uniform,
)
from cflib.data.refunds import left_after_refunds

# Of one event, so that sums of counts stay far inside float32.
MAX_COUNT = 1e12
# So many entries sort within the cache, and their users by radix, as 16-bit numbers.
SORTED_ENTRIES = 30_000
_PER_ENTRY = ("items", "counts", "times", "ratings", "held_out", "kinds", "grades")
_RULES = ("offers", "denied", "groups")


@dataclass(frozen=True)
class Block:
    """User u owns entries starts[u] to starts[u + 1], sorted by item, then time.

    Events that agree in everything are one entry with a count, so a raw log and its
    pre-aggregated twin make the same block, whatever the order of their rows. With ratings, a
    user has one entry for an item.
    """

    users: Any  # their ids, in any array type with `take`; None in a sample
    keys: np.ndarray  # (users,) uint64: a seeded hash of the id's text
    starts: np.ndarray  # (users + 1,) int64
    items: np.ndarray  # (entries,) int32 positions in the catalogue
    counts: np.ndarray  # (entries,) float32 selections; 0 means seen, but not liked
    n_items: int
    times: np.ndarray | None = None  # (entries,) float64; NaN where unknown
    ratings: np.ndarray | None = None  # (entries,) float32
    held_out: np.ndarray | None = None  # (entries,) bool: from a test file, or kept for validation
    kinds: np.ndarray | None = None  # (entries,) int8: 0 for a target event, else another type
    grades: np.ndarray | None = None  # (entries,) float32 ratings that are only evidence, or NaN
    # Rules, for the same users: the only items that each may get, those that each may not, and
    # (users, rules) the group that each is in, or -1.
    offers: Block | None = None
    denied: Block | None = None
    groups: np.ndarray | None = None

    @classmethod
    def from_events(
        cls,
        users: Any,
        keys: np.ndarray,
        rows: np.ndarray,
        items: np.ndarray,
        n_items: int,
        counts: np.ndarray | None = None,
        **details: np.ndarray,
    ) -> Self:
        """Group events. Event e is user rows[e] picking items[e]; -1 is an unknown item.

        A negative count cancels that many of the user's latest events of the item, up to its time.
        """
        codes = (rows.astype(np.int64) << 32) | items.astype(np.int64)
        columns = {"counts": counts} if counts is not None else {}
        columns |= details
        if columns:
            order = _canonical_order(codes, list(columns.values()))
            codes, columns = codes[order], {name: column[order] for name, column in columns.items()}
        else:
            codes.sort()
        unknown = np.searchsorted(codes, 0)
        codes, columns = codes[unknown:], {name: c[unknown:] for name, c in columns.items()}
        firsts = np.flatnonzero(changes(codes, *(_bits(columns[name]) for name in details)))
        if counts is None:
            totals = np.diff(firsts, append=len(codes))
        else:
            totals = np.add.reduceat(columns["counts"], firsts, dtype=np.float64)
        codes = codes[firsts]
        starts = np.searchsorted(codes, np.arange(len(keys) + 1) << 32)
        kept: dict[str, Any] = {name: columns[name][firsts] for name in details}
        if counts is not None and (columns["counts"] < 0).any():
            sizes = np.add.reduceat(np.abs(columns["counts"]), firsts, dtype=np.float64)
            totals = left_after_refunds(codes, totals, sizes, kept)
        entries = codes.astype(np.int32), totals.astype(np.float32)
        block = cls(users, keys, starts, *entries, n_items, **kept)
        return block if block.ratings is None else block._one_rating_per_pair()

    @classmethod
    def of_cold_user(cls, n_items: int) -> Self:
        """One user with no events."""
        nothing = np.zeros(0, np.int32)
        ratings = nothing.astype(np.float32)
        return cls.from_events(
            None, np.zeros(1, np.uint64), nothing, nothing, n_items, ratings=ratings
        )

    @classmethod
    def joined(cls, blocks: list[Block], with_ids: bool = False) -> Self:
        """One block with the users of all."""
        parts = {
            name: [getattr(block, name) for block in blocks]
            for name in (*_PER_ENTRY, *_RULES)
            if getattr(blocks[0], name) is not None
        }
        columns: dict[str, Any] = {
            name: cls.joined(each) if isinstance(each[0], Block) else np.concatenate(each)
            for name, each in parts.items()
        }
        return cls(
            users=pa.concat_arrays([block.users for block in blocks]) if with_ids else None,
            keys=np.concatenate([block.keys for block in blocks]),
            starts=starts_of(np.concatenate([block.lengths for block in blocks])),
            n_items=blocks[0].n_items,
            **columns,
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getstate__(self) -> dict[str, Any]:
        """Every pass moves blocks through the JVM, so they travel in the narrowest types."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "starts": narrowed(self.starts, np.uint32),
            "items": self.items.astype(np.min_scalar_type(self.n_items)),
            "counts": None if (self.counts == 1).all() else narrowed(self.counts, np.uint8),
            "times": None if self.times is None else narrowed(self.times, np.uint32),
            "held_out": None if self.held_out is None else np.packbits(self.held_out),
            "grades": None if self.grades is None else narrowed(self.grades, np.uint8),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        size = len(state["items"])
        counts, times, bits, grades = map(state.get, ("counts", "times", "held_out", "grades"))
        vars(self).update(
            state,
            starts=state["starts"].astype(np.int64),
            items=state["items"].astype(np.int32),
            counts=np.ones(size, np.float32) if counts is None else counts.astype(np.float32),
            times=None if times is None else times.astype(np.float64, copy=False),
            held_out=None if bits is None else np.unpackbits(bits, count=size).view(bool),
            grades=None if grades is None else grades.astype(np.float32, copy=False),
        )

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def sizes(self) -> np.ndarray:
        """Each user's entries, with those of their rules."""
        return self.lengths + sum(rule.lengths for rule in (self.offers, self.denied) if rule)

    @cached_property
    def rows(self) -> np.ndarray:
        """The user of each entry."""
        return run_numbers(self.lengths)

    def user_sums(self, values: np.ndarray, join: np.ufunc = np.add) -> np.ndarray:
        """Each user's sum of per-entry values, in their own type; 0 for a user with none."""
        sums, active = np.zeros((len(self), *values.shape[1:]), values.dtype), self.lengths > 0
        sums[active] = join.reduceat(values, self.starts[:-1][active])
        return sums

    def draws(self, salt: int) -> np.ndarray:
        """A seeded uniform number for each entry, shared by a user's entries for one item."""
        return uniform(mix(np.repeat(mix(self.keys, salt), self.lengths), self.items))

    @property
    def strengths(self) -> np.ndarray:
        """For models that ask only whether an item was picked: 1, or a smaller count."""
        return np.minimum(self.counts, np.float32(1))

    def whole_counts(self) -> np.ndarray:
        """For models that draw selections: a count of 0.1 becomes 1 a tenth of the time."""
        whole = np.floor(self.counts, dtype=np.float64)
        fractions = self.counts - whole
        return whole + (self.draws(4) < fractions) if fractions.any() else whole

    def take(self, users: np.ndarray) -> Self:
        """These users, in this order."""
        lengths = self.lengths[users]
        taken = {
            name: values[users] if isinstance(values, np.ndarray) else values.take(users)
            for name in ("users", "keys", *_RULES)
            if (values := getattr(self, name)) is not None
        }
        return self._with(ranges(self.starts[users], lengths), starts=starts_of(lengths), **taken)

    def without_rules(self) -> Self:
        return replace(self, offers=None, denied=None, groups=None)

    def bare(self) -> Self:
        """Only who picked what and how often, which is less to copy in each further step."""
        return type(self)(None, self.keys, self.starts, self.items, self.counts, self.n_items)

    def with_pairs(self, rows: np.ndarray, items: np.ndarray) -> Block:
        """The same users, with just these items and no rules."""
        return Block.from_events(None, self.keys, rows, items, self.n_items)

    def holds(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Whether each (row, item) is an entry."""
        asked = (rows.astype(np.int64, copy=False) << 32) | items
        return self._codes[np.searchsorted(self._codes, asked)] == asked

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.append((self.rows << 32) | self.items, np.iinfo(np.int64).max)

    def with_unliked(self, other: Block) -> Self:
        """Add the items of the same users in another block, as seen and not liked."""
        other = other.where(~self.holds(other.rows, other.items))
        places = np.searchsorted(self._codes, other._codes[:-1])
        columns: dict[str, Any] = {
            name: np.insert(values, places, np.nan if name in ("times", "grades") else 0)
            for name in _PER_ENTRY
            if (values := getattr(self, name)) is not None
        }
        columns["items"] = np.insert(self.items, places, other.items)
        return replace(self, starts=self.starts + other.starts, **columns)

    def scored(self, values: np.ndarray) -> sparse.csr_array:
        """Users x items with one value for each entry, where no two entries are of one pair."""
        return csr(values, self.items, self.starts, self.n_items)

    def where(self, keep: np.ndarray) -> Self:
        """The same users with only these entries."""
        entries = np.flatnonzero(keep)
        return self._with(entries, starts=np.searchsorted(entries, self.starts))

    def slices(self, size: int) -> Iterator[Self]:
        """Views of at most `size` users, without ids. At least one, so that a sum has a term."""
        for first in range(0, max(len(self), 1), size):
            starts, keys = self.starts[first : first + size + 1], self.keys[first : first + size]
            entries = slice(starts[0], starts[-1])
            yield self._with(entries, users=None, keys=keys, starts=starts - starts[0])

    def _with(self, entries: np.ndarray | slice, **changed: Any) -> Self:
        present = {name: getattr(self, name) for name in _PER_ENTRY}
        taken = {name: values[entries] for name, values in present.items() if values is not None}
        return replace(self, **taken, **changed)

    def _one_rating_per_pair(self) -> Self:
        """The latest rating of each pair, or the mean of those that are equally late or untimed.

        A pair's count becomes the number of ratings in that mean. A count of 0, seen but not to be
        used, stays 0.
        """
        is_first = changes(self.rows, self.items)
        if self.ratings is None or is_first.all():
            return self
        firsts = np.flatnonzero(is_first)
        weights = self.counts.astype(np.float64)
        if self.times is not None:
            times = np.where(np.isnan(self.times), -np.inf, self.times)
            weights *= times == np.maximum.reduceat(times, firsts)[starts_of(is_first)[1:] - 1]
        counts = np.add.reduceat(weights, firsts)
        means = np.add.reduceat(weights * self.ratings, firsts) / np.where(counts, counts, 1)
        merged = self.by_item()
        return replace(merged, counts=counts.astype(np.float32), ratings=means.astype(np.float32))

    def liked(self) -> Self:
        return self if self.counts.all() else self.where(self.counts > 0)

    def seen(self) -> Self:
        """The target events. Those of other types are evidence, and leave an item unseen."""
        return self if self.kinds is None else self.where(self.kinds == 0)

    def repeatable(self) -> Self:
        """The items that each user could pick again."""
        return self.seen().liked().by_item()

    def by_item(self) -> Self:
        """One entry for each user and item: all its counts, its latest time and its first kind."""
        first = changes(self.rows, self.items)
        if first.all():
            return self
        times = None if self.times is None else join_runs(np.fmax, self.times, first)
        kinds = None if self.kinds is None else join_runs(np.minimum, self.kinds, first)
        counts = join_runs(np.add, self.counts, first)
        return replace(self.where(first), counts=counts, times=times, kinds=kinds)

    def in_time(self, ties: np.ndarray | None = None) -> np.ndarray:
        """The entries by user, then by time, the unknown first, then by `ties`."""
        orders = [np.empty(0, np.int64)]
        for part in slices_within(self.lengths + 1, SORTED_ENTRIES):
            entries = slice(self.starts[part.start], self.starts[part.stop])
            times = self._known_times[entries]
            order = np.argsort(times if ties is None else dense_ranks(times) + ties[entries])
            rows = (self.rows[entries] - part.start).astype(np.uint16)
            orders.append(order[np.argsort(rows[order], kind="stable")] + entries.start)
        return np.concatenate(orders)

    def later_baskets(self, counted: np.ndarray | None = None) -> np.ndarray:
        """For each entry, how many distinct later times its user has, among the counted entries."""
        later = np.zeros(len(self.items), np.int64)
        if counted is not None and not counted.all():
            later[counted] = self.where(counted).later_baskets()
        elif self.times is not None:
            order = self.in_time()
            numbers = np.cumsum(changes(self._known_times[order]))
            later[order] = numbers[self.starts[1:][self.rows] - 1] - numbers
        return later

    @cached_property
    def _known_times(self) -> np.ndarray:
        if self.times is None:
            return np.zeros(len(self.items))
        return np.where(np.isnan(self.times), -np.inf, self.times)

    def bounded(self, limit: int) -> Self:
        """Thin each history that is longer than `limit` to about that many entries."""
        if self.lengths.max(initial=0) <= limit:
            return self
        return self.where(self.draws(1) * self.lengths[self.rows] < limit)

    def matrix(self, values: np.ndarray | None = None) -> sparse.csr_array:
        """Users x items sums of per-entry values, by default the counts. Zeros stay stored."""
        values = self.counts if values is None else values
        matrix = csr(values.copy(), self.items.copy(), self.starts.copy(), self.n_items)
        matrix.sum_duplicates()
        return matrix


def _bits(values: np.ndarray) -> np.ndarray:
    """A view on which NaN equals NaN."""
    return values.view(f"u{values.itemsize}")


def _canonical_order(codes: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """Sort by code, then by the columns from last to first. Only ties pay for the slow sort."""
    order = np.argsort(codes)
    differs = changes(codes[order])
    tied = np.flatnonzero(~(differs & np.roll(differs, -1)))
    events = order[tied]
    order[tied] = events[np.lexsort([column[events] for column in (*columns, codes)])]
    return order
