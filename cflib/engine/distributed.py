"""Python objects spread over the executors, carried in a DataFrame as opaque bytes.

Spark's cost is per row, so moving a million events as one row of arrays makes shuffles and
repeated passes nearly free. Everything here is `mapInArrow` and `repartition`. Arrays reach
executors in the closures of these functions.
"""

import gc
import math
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from cflib.data.sums import add_by_key, add_neighbours, leafwise
from cflib.engine.shipping import map_batches
from cflib.engine.workspace import Workspace

Batches = Iterable[pa.RecordBatch]
# The driver adds up at most this many partial sums; more are first added on executors.
MAX_PARTIAL_SUMS = 16
# The most bytes of partial sums that one process, the driver included, is sent in a pass.
SUM_BYTES = 256 << 20
# A value is split into at most this many pieces, so that pieces never grow as tasks squared.
MAX_FAN_OUT = 256
_frozen_modules = 0


def _wrap(pair: tuple[int, Any]) -> Batches:
    key, value = pair
    pickled = pa.array([pickle.dumps(value, protocol=5)], pa.binary())
    return [pa.record_batch([pa.array([key], pa.int32()), pickled], ["key", "pickled"])]


def _unwrap(batches: Batches) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, pickled in zip(batch["key"].to_pylist(), batch["pickled"], strict=True):
            yield key, pickle.loads(pickled.as_buffer())


@dataclass(frozen=True)
class Distributed[T]:
    """Values with integer keys. Steps are lazy, and those between two shuffles run as one."""

    frame: DataFrame
    tasks: int  # about as many as hold a value
    keys: int  # all keys are below this
    read: Callable[[Batches], Iterable[tuple[int, T]]] = _unwrap

    @staticmethod
    def numbered(spark: SparkSession, count: int) -> Distributed[int]:
        """The numbers below `count`, each in a task of its own."""
        return Distributed(
            spark.range(0, count, 1, max(count, 1)),
            count,
            count,
            lambda batches: ((n, n) for batch in batches for n in batch["id"].to_pylist()),
        )

    @staticmethod
    def tagged[U](parts: list[Distributed[U]]) -> Distributed[tuple[int, U]]:
        """The values of all, each with the number of its part."""
        frames = (part.map(partial(_with_tag, n))._wrapped() for n, part in enumerate(parts))
        union = reduce(lambda first, second: first.union(second), frames)
        return Distributed(
            union, sum(part.tasks for part in parts), max(part.keys for part in parts)
        )

    def through[U](
        self, step: Callable[[Iterable[tuple[int, T]]], Iterable[tuple[int, U]]]
    ) -> Distributed[U]:
        """Pass each task's (key, value) pairs through a function."""
        read = self.read
        return Distributed(self.frame, self.tasks, self.keys, lambda rows: step(read(rows)))

    def map[U](self, function: Callable[[T], U]) -> Distributed[U]:
        return self.through(lambda pairs: ((key, function(value)) for key, value in pairs))

    def keys_below(self, limit: int) -> Distributed[T]:
        """Skip the other values unread. They must have been exchanged or checkpointed."""
        if limit >= self.keys:
            return self
        tasks = math.ceil(self.tasks * limit / self.keys)
        return Distributed(self.frame.where(f"key < {limit}"), tasks, limit, self.read)

    def exchange[U, V](
        self,
        split: Callable[[T], Iterable[tuple[int, U]]],
        combine: Callable[[int, list[U]], V],
        tasks: int,
        run: int = 1,
    ) -> Distributed[V]:
        """Split each value into keyed pieces, and combine those of a key. A task has `run` keys.

        Pieces arrive in the order of their source's key, so that sums of floats repeat exactly.
        """

        def send(pairs: Iterable[tuple[int, T]]) -> Iterator[tuple[int, tuple[int, U]]]:
            for source, value in pairs:
                yield from ((key, (source, piece)) for key, piece in split(value))

        def receive(batches: Batches) -> Iterator[tuple[int, V]]:
            arrived = defaultdict(list)
            for key, piece in _unwrap(batches):
                arrived[key].append(piece)
            for key in sorted(arrived):
                yield key, combine(key, _in_key_order(arrived.pop(key)))

        sent = self.through(send)._wrapped()
        route = F.expr(_route(sent.sparkSession, tasks).format(f"key div {run}"))
        return Distributed(sent.repartition(tasks, route), tasks, tasks * run, receive)

    def grouped[V](
        self,
        group_of: Callable[[int], int],
        combine: Callable[[list[T]], V],
        tasks: int,
        run: int = 1,
    ) -> Distributed[V]:
        """Combine the values whose keys have the same group, which becomes the new key."""
        return self._keyed().exchange(
            lambda pair: [(group_of(pair[0]), pair[1])],
            lambda _, values: combine(values),
            tasks,
            run,
        )

    def gather[V](self, combine: Callable[[list[T]], V]) -> V:
        """Combine all the values in one task. The caller bounds their size."""
        return self.grouped(lambda _: 0, combine, 1).collect()[0]

    def checkpointed(self, workspace: Workspace, bulky: bool = False) -> Distributed[T]:
        return Distributed(workspace.checkpoint(self._wrapped(), bulky), self.tasks, self.keys)

    def collect_beside[U](
        self, others: Distributed[U], workspace: Workspace
    ) -> tuple[list[T], Distributed[U]]:
        """Collect these and checkpoint the others in one job: a long task leaves no core idle."""
        own = self._wrapped().selectExpr("key - 2147483647 AS key", "pickled")
        both = workspace.checkpoint(own.union(others._wrapped()))
        collected: list[T] = Distributed(both.where("key < 0"), self.tasks, 0).collect()
        return collected, Distributed(both.where("key >= 0"), others.tasks, others.keys)

    def collect(self) -> list[T]:
        """The values, in key order, on the driver. The caller bounds their size."""
        # `DataFrame.collect` ends early and says nothing if Java runs out of memory as it sends.
        table = (self.frame if self.read is _unwrap else self._wrapped()).toArrow()
        return _in_key_order(list(_unwrap(table.to_batches())))

    def total(self, value_bytes: int | None = None) -> T:
        """The sum of numbers, arrays, or tuples or dicts of them: the same on any tasks.

        Given the size of one value, arrays are summed in shards of rows, so that no process is sent
        more than SUM_BYTES of terms. Otherwise the sums of many tasks are first added in runs.
        """
        sums = self.through(add_neighbours)._keyed()
        shards = min(math.ceil(self.tasks * (value_bytes or 0) / SUM_BYTES), MAX_FAN_OUT)
        if shards > 1:

            def split(pair: tuple[int, T]) -> Iterator[tuple[int, tuple[int, T]]]:
                for index in range(shards):
                    shard = leafwise(partial(_shard, index=index, count=shards), pair[1])
                    yield index, (pair[0], shard)

            added: Distributed[T] = sums.exchange(
                split, lambda _, pieces: add_by_key(pieces), shards
            )
            return leafwise(_joined, *added.collect())
        if value_bytes is None and self.tasks > MAX_PARTIAL_SUMS:
            run = 1 << (self.keys.bit_length() // 2)  # a power of two near the square root
            tasks = math.ceil(self.keys / run)
            sums = sums.grouped(lambda key: key // run, add_by_key, tasks)._keyed()
        return add_by_key(sums.collect())

    def to_rows(self, function: Callable[[T], Batches], schema: StructType | str) -> DataFrame:
        read = self.read

        def emit(batches: Batches) -> Iterator[pa.RecordBatch]:
            _freeze_modules()
            for _, value in read(batches):
                yield from function(value)

        return map_batches(self.frame, emit, schema)

    def _keyed(self) -> Distributed[tuple[int, T]]:
        return self.through(lambda pairs: ((pair[0], pair) for pair in pairs))

    def _wrapped(self) -> DataFrame:
        return self._keyed().to_rows(_wrap, "key int, pickled binary")


def collect_table(table: DataFrame) -> pa.Table | None:
    """A DataFrame as one Arrow table on the driver, or None if it has no rows."""
    batches = Distributed(table, 1, 1, lambda rows: ((0, batch) for batch in rows)).collect()
    return pa.Table.from_batches(batches).combine_chunks() if batches else None


def spread_table(spark: SparkSession, table: pa.Table, schema: StructType | str) -> DataFrame:
    """An Arrow table as a DataFrame of one partition."""
    return Distributed.numbered(spark, 1).to_rows(lambda _: table.to_batches(), schema)


def _freeze_modules() -> None:
    """A worker collects garbage after every task, and would search all its modules each time."""
    global _frozen_modules
    if _frozen_modules != len(sys.modules):
        _frozen_modules = len(sys.modules)
        gc.freeze()


def _with_tag[U](tag: int, value: U) -> tuple[int, U]:
    return tag, value


def _in_key_order[U](pairs: list[tuple[int, U]]) -> list[U]:
    return [value for _, value in sorted(pairs, key=lambda pair: pair[0])]


@lru_cache(maxsize=32)
def _route(spark: SparkSession, tasks: int) -> str:
    """SQL for a number that Spark's partitioner, which hashes it, sends to task {} % tasks.

    Hashing the keys themselves would give some tasks three keys and others none.
    """
    # So many numbers miss some task with a chance of e^-12, and then only the balance suffers.
    tried = math.ceil(tasks * (math.log(tasks) + 12))
    # Spark answers a query on VALUES as it plans, with no job.
    query = f"SELECT transform(sequence(0, {tried}), n -> pmod(hash(n), {tasks})) FROM VALUES (0)"
    numbers = np.unique(spark.sql(query).collect()[0][0], return_index=True)[1]
    return f"array({', '.join(map(str, numbers))})[int(pmod({{}}, {len(numbers)}))]"


def _shard(value: Any, index: int, count: int) -> Any:
    """An array is cut by rows, and anything else goes into every shard."""
    if not isinstance(value, np.ndarray):
        return value
    return value[len(value) * index // count : len(value) * (index + 1) // count]


def _joined(*shards: Any) -> Any:
    return np.concatenate(shards) if isinstance(shards[0], np.ndarray) else shards[0]
