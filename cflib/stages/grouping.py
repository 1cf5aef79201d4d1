"""The one shuffle of events: from rows to blocks of whole histories."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from cflib.kernels.arrays import starts_of, uniform
from cflib.kernels.block import Block
from cflib.lake.events import with_id_type
from cflib.lake.parcels import Batches, Parcels
from cflib.stages.counts import Catalogue

BLOCK_EVENTS = 2_000_000
PACK_EVENTS = 1_000_000
# Event columns that a block keeps, where the events have them.
CARRIED = {"count": "counts", "time": "times", "rating": "ratings", "held_out": "held_out"}


def block_count(rows: int) -> int:
    """Set by the data alone, never by the cluster, so that any cluster gives the same sums."""
    if rows < 20_000:
        return 1
    return 4 * math.ceil(rows / (4 * BLOCK_EVENTS))


def group_by_user(events: DataFrame, catalogue: Catalogue, blocks: int, seed: int) -> Parcels[Block]:
    """Block b holds the users whose key lies in the b-th part of the key range, in key order.

    So the first blocks are a random sample of users. A user with only unknown or null items
    gets an empty history.
    """
    carried = [name for name in CARRIED if name in events.columns]
    key = f"xxhash64(string(user), {seed}) AS key"
    usable = with_id_type(events.where("problem = 0"), "item", catalogue.id_type)
    rows = usable.selectExpr("user", key, "item", *carried)

    def split(pack: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        pack = pack.set_column(2, "item", pa.array(catalogue.positions(pack["item"])))
        owners = (uniform(pack["key"].to_numpy().view(np.uint64)) * blocks).astype(np.uint16)
        order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners)
        starts = starts_of(sizes)
        for owner in np.flatnonzero(sizes):
            yield int(owner), pack.take(order[starts[owner] : starts[owner + 1]])

    n_items = len(catalogue)
    return Parcels(rows, _packs).exchange(split, lambda _, packs: _block(packs, n_items), blocks)


def _packs(batches: Batches) -> Iterator[tuple[int, pa.Table]]:
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += len(batch)
        if size >= PACK_EVENTS:
            yield 0, pa.Table.from_batches(waiting).combine_chunks()
            waiting, size = [], 0
    if size:
        yield 0, pa.Table.from_batches(waiting).combine_chunks()


def _block(packs: list[pa.Table], n_items: int) -> Block:
    events = pa.concat_tables(packs)
    # The hash only orders and places users. Their identity is the id itself.
    encoded = events["user"].combine_chunks().dictionary_encode()
    codes = encoded.indices.to_numpy()
    keys = np.empty(len(encoded.dictionary), np.uint64)
    keys[codes] = events["key"].to_numpy().view(np.uint64)
    by_key = np.argsort(keys)
    position = np.empty_like(by_key)
    position[by_key] = np.arange(len(keys))
    carried = {CARRIED[name]: events[name].to_numpy() for name in events.column_names[3:]}
    users, items = encoded.dictionary.take(by_key), events["item"].to_numpy()
    return Block.from_events(users, keys[by_key], position[codes], items, n_items, **carried)
