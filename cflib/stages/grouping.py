"""The one shuffle of events: from packs to blocks of whole histories."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cflib.data.arrays import encoded, starts_of, uniform, user_keys
from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.engine.distributed import MAX_FAN_OUT, Distributed
from cflib.engine.tasks import power_of_two, task_count
from cflib.lake.cleaning.ids import with_id_type
from cflib.stages.scan import CARRIED, Pack, Scan, packs_of

# The events that one task groups, and so the most in a block.
TASK_EVENTS = 2_500_000
# A block this small stays in the processor's cache. There are at most so many of that size.
SMALL_BLOCK = 320_000
MOST_SMALL_BLOCKS = 512
# Below this, one task is quicker than two.
LEAST_SHARED = 20_000


@dataclass(frozen=True)
class Piece:
    """Some events on their way to their blocks. Pieces that are joined may repeat a user."""

    users: pa.Array
    keys: np.ndarray
    rows: np.ndarray  # (events,) positions in `users`
    columns: dict[str, np.ndarray]  # (events,) each: item, and what is carried

    @classmethod
    def of(cls, pack: Pack, catalogue: Catalogue, seed: int) -> Self:
        positions = catalogue.positions(pack.items).astype(np.min_scalar_type(-len(catalogue)))
        columns = {"item": positions[pack.codes]} | pack.columns
        return cls(pack.users, user_keys(pack.users, seed), pack.rows, columns)

    @classmethod
    def joined(cls, pieces: list[Piece]) -> Self:
        firsts = starts_of(np.array([len(piece.keys) for piece in pieces])).tolist()
        return cls(
            pa.concat_arrays([piece.users for piece in pieces]),
            np.concatenate([piece.keys for piece in pieces]),
            np.concatenate([piece.rows + n for piece, n in zip(pieces, firsts, strict=False)]),
            {n: np.concatenate([piece.columns[n] for piece in pieces]) for n in pieces[0].columns},
        )

    def cut(self, parts: int) -> Iterator[tuple[int, Piece]]:
        """The events of each of so many equal parts of the key range, where there are any."""
        owners = (uniform(self.keys) * parts).astype(np.int64)
        first, rows = int(owners.min()), np.empty(len(owners), np.int32)
        owners = (owners - first).astype(np.min_scalar_type(owners.max() - first))
        for (owner, own), (_, picked) in zip(_runs(owners), _runs(owners[self.rows]), strict=True):
            rows[own] = np.arange(len(own))
            taken = {name: column[picked] for name, column in self.columns.items()}
            users = self.users.take(own), self.keys[own]
            yield first + owner, Piece(*users, rows[self.rows[picked]], taken)

    def block(self, n_items: int) -> Block:
        users, codes = encoded(pa.chunked_array([self.users]))
        keys = np.empty(len(users), np.uint64)
        keys[codes] = self.keys
        by_key = np.argsort(keys)
        position = np.empty_like(by_key)
        position[by_key] = np.arange(len(keys))
        columns = {
            name: self.columns[column].astype(kind, copy=False)
            for column, (name, kind, _) in CARRIED.items()
            if column in self.columns
        }
        rows, items = position[codes][self.rows], self.columns["item"]
        return Block.from_events(users.take(by_key), keys[by_key], rows, items, n_items, **columns)


def block_count(rows: int) -> int:
    """A power of two that the data alone sets, so that any cluster gives the same sums."""
    if rows < LEAST_SHARED:
        return 1
    return power_of_two(max(min(rows / SMALL_BLOCK, MOST_SMALL_BLOCKS), rows / TASK_EVENTS, 4))


def blocks_to_a_task(blocks: int) -> int:
    """Of so many blocks, as many as hold about TASK_EVENTS at most, and leave four parts."""
    return 1 if blocks >= MOST_SMALL_BLOCKS else min(max(blocks // 4, 1), 8)


def tasks_for(spark: SparkSession, rows: int) -> int:
    return task_count(spark, block_count(rows), rows / TASK_EVENTS)


def group_by_user(
    events: DataFrame, catalogue: Catalogue, size: int, seed: int, scan: Scan | None = None
) -> Distributed[Block]:
    """Block b holds the users whose key lies in the b-th part of the key range, in key order.

    So the first blocks are a random sample of users. A user with only unknown or null items
    gets an empty history. `size` is about the number of events, and `scan` saves reading them.
    """
    n_items, blocks, tasks = len(catalogue), block_count(size), tasks_for(events.sparkSession, size)
    packs = scan.packs if scan else packs_of(with_id_type(events, "item", catalogue.id_type))
    pieces = packs.map(lambda pack: Piece.of(pack, catalogue, seed))
    if tasks > MAX_FAN_OUT:
        pieces = _relayed(pieces, tasks)

    def to_blocks(arrived: Iterable[tuple[int, Piece]]) -> Iterator[tuple[int, Block]]:
        for _, whole in arrived:
            yield from ((number, piece.block(n_items)) for number, piece in whole.cut(blocks))

    shared = pieces.exchange(lambda piece: piece.cut(tasks), _joined, tasks).through(to_blocks)
    return Distributed(shared.frame, tasks, blocks, shared.read)


def _relayed(pieces: Distributed[Piece], tasks: int) -> Distributed[Piece]:
    """Gather events that are bound for the same MAX_FAN_OUT tasks, so that few pieces are cut."""

    def split(piece: Piece) -> Iterator[tuple[int, Piece]]:
        for number, part in piece.cut(tasks // MAX_FAN_OUT):
            # Any relay of that range will do, as long as a repeated task picks the same one.
            relay = (int(np.bitwise_xor.reduce(part.keys)) + len(part.rows)) % MAX_FAN_OUT
            yield number * MAX_FAN_OUT + relay, part

    return pieces.exchange(split, _joined, tasks)


def _joined(_: int, pieces: list[Piece]) -> Piece:
    return Piece.joined(pieces)


def in_runs(blocks: Distributed[Block]) -> Distributed[Block]:
    """Join a task's consecutive blocks, for work that needs no ids and that no cut would change."""

    def runs(pairs: Iterable[tuple[int, Block]]) -> Iterator[tuple[int, Block]]:
        first, run = 0, list[Block]()
        for key, block in pairs:
            is_full = sum(len(part.items) for part in run) + len(block.items) > TASK_EVENTS
            if run and (is_full or key != first + len(run)):
                yield first, Block.joined(run)
                run = []
            first = first if run else key
            run.append(block)
        if run:
            yield first, Block.joined(run)

    return blocks.through(runs)


def empty_block(columns: list[str], n_items: int) -> Block:
    """Of no users, with the arrays that events with these columns would give it."""
    carried = (CARRIED[column] for column in {*columns, "count"} if column in CARRIED)
    arrays = {name: np.empty(0, kind) for name, kind, _ in carried}
    nothing = np.empty(0, np.uint64), np.zeros(1, np.int64), np.empty(0, np.int32)
    return Block(None, *nothing, n_items=n_items, **arrays)  # type: ignore[arg-type]


def _runs(owners: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each owner that occurs, with its positions."""
    order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners)
    starts = starts_of(sizes)
    for owner in np.flatnonzero(sizes):
        yield int(owner), order[starts[owner] : starts[owner + 1]]
