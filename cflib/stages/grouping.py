"""The one shuffle of events: from rows to blocks of whole histories."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from cflib.kernels.arrays import hash_texts, starts_of, uniform
from cflib.kernels.block import Block
from cflib.lake.events import with_id_type
from cflib.lake.parcels import Batches, Parcels
from cflib.stages.counts import Catalogue

BLOCK_EVENTS = 2_500_000
PACK_EVENTS = 1_000_000
# Event columns that a block keeps, where the events have them.
CARRIED = {"count": "counts", "time": "times", "rating": "ratings", "held_out": "held_out"}


def block_count(rows: int) -> int:
    """Set by the data alone, never by the cluster, so that any cluster gives the same sums."""
    if rows < 20_000:
        return 1
    return 4 * math.ceil(rows / (4 * BLOCK_EVENTS))


def group_by_user(
    events: DataFrame, catalogue: Catalogue, blocks: int, seed: int
) -> Parcels[Block]:
    """Block b holds the users whose key lies in the b-th part of the key range, in key order.

    So the first blocks are a random sample of users. A user with only unknown or null items
    gets an empty history.
    """
    carried = [name for name in CARRIED if name in events.columns]
    usable = with_id_type(events.where("problem = 0"), "item", catalogue.id_type)
    n_items = len(catalogue)

    def split(pack: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        positions = catalogue.positions(pack["item"]).astype(np.min_scalar_type(-n_items))
        pack = pack.set_column(1, "item", pa.array(positions))
        _, keys, codes = _distinct_users(pack, seed)
        owners = (uniform(keys) * blocks).astype(np.uint16)[codes]
        order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners)
        starts = starts_of(sizes)
        for owner in np.flatnonzero(sizes):
            yield int(owner), pack.take(order[starts[owner] : starts[owner + 1]])

    packs = Parcels(usable.select("user", "item", *carried), _packs)
    return packs.exchange(split, lambda _, pieces: _block(pieces, n_items, seed), blocks)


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


def _distinct_users(events: pa.Table, seed: int) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct ids, a hash of each one's text, and each event's position among them.

    The hash only orders and places users. Their identity is the id itself.
    """
    encoded = events["user"].dictionary_encode().combine_chunks()
    _, starts, data = encoded.dictionary.cast(pa.large_string()).buffers()
    starts = np.frombuffer(starts, np.int64, len(encoded.dictionary) + 1)
    keys = hash_texts(np.frombuffer(data, np.uint8), starts, seed)
    return encoded.dictionary, keys, encoded.indices.to_numpy()


def _block(packs: list[pa.Table], n_items: int, seed: int) -> Block:
    events = pa.concat_tables(packs).combine_chunks()
    users, keys, codes = _distinct_users(events, seed)
    by_key = np.argsort(keys)
    position = np.empty_like(by_key)
    position[by_key] = np.arange(len(keys))
    carried = {CARRIED[name]: events[name].to_numpy() for name in events.column_names[2:]}
    items = events["item"].to_numpy()
    return Block.from_events(
        users.take(by_key), keys[by_key], position[codes], items, n_items, **carried
    )
