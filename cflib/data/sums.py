"""Sums over blocks, in an order that no cluster changes."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from cflib.data.block import Block


def leafwise(function: Callable[..., Any], *values: Any) -> Any:
    """Apply `function` to the matching leaves of nested dicts, tuples and named tuples."""
    first = values[0]
    if isinstance(first, dict):
        return {name: leafwise(function, *(value[name] for value in values)) for name in first}
    if isinstance(first, tuple):
        rebuild = getattr(first, "_make", tuple)
        return rebuild(leafwise(function, *parts) for parts in zip(*values, strict=True))
    return function(*values)


def add[T](left: T, right: T) -> T:
    return leafwise(operator.add, left, right)


def add_up(values: Sequence[Any], term: Callable[[Any], Any] = lambda value: value) -> Any:
    """Σ term(value), pairwise."""
    return add_by_key(list(add_neighbours(enumerate(map(term, values)))))


def add_neighbours[T](values: Iterable[tuple[int, T]]) -> Iterator[tuple[int, T]]:
    """Make those sums of `add_by_key` whose terms come one after another, as they arrive.

    A sum takes the key of its first term.
    """
    waiting: list[tuple[int, int, T]] = []
    for key, value in values:
        size = 1
        while waiting and key & size and waiting[-1][:2] == (key - size, size):
            key, value, size = key - size, add(waiting.pop()[2], value), 2 * size
        waiting.append((key, size, value))
    return ((key, value) for key, _, value in waiting)


def add_by_key[T](values: list[tuple[int, T]]) -> T:
    """Add along the binary tree of the keys, so that any task may have added some beforehand."""
    keys = [key for key, _ in values]
    if len(keys) == 1:
        return values[0][1]
    bit = (min(keys) ^ max(keys)).bit_length() - 1
    low, high = ([pair for pair in values if pair[0] >> bit & 1 == side] for side in (0, 1))
    return add(add_by_key(low), add_by_key(high))


class Blocks(Protocol):
    """All of a log's blocks, for a fit that runs alike on a cluster and inside one task."""

    def total[T](self, task: Callable[[Block], T], result_bytes: int = 0) -> T:
        """One pass: the sum of `task` over the blocks. Give the size of a result that is large."""

    def stored(self, prepare: Callable[[Block], Block]) -> Blocks:
        """The blocks as `prepare` makes them, kept for many passes."""


@dataclass(frozen=True)
class LocalBlocks:
    blocks: Sequence[Block]

    def total[T](self, task: Callable[[Block], T], result_bytes: int = 0) -> T:
        return add_up(self.blocks, task)

    def stored(self, prepare: Callable[[Block], Block]) -> LocalBlocks:
        return LocalBlocks([prepare(block) for block in self.blocks])
