"""Small builders that several test files use."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cflib.data.arrays import mix
from cflib.data.block import Block
from cflib.engine.workspace import Workspace
from cflib.stages.counts import count_items

ROOT = Path(__file__).resolve().parents[1]


def planted_rows(users=600, picks=8):
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, 21)
    places = rng.choice(20, (users, picks), p=weights / weights.sum())
    return [(user, user % 3 * 20 + int(place)) for user in range(users) for place in places[user]]


def ring_rows(users=3000, items=300):
    """Each user picks near one place on a ring, which no partition into clusters describes."""
    rng = np.random.default_rng(0)
    picks = (rng.integers(items, size=(users, 1)) + rng.integers(-4, 5, (users, 6))) % items
    return [(user, int(item)) for user in range(users) for item in picks[user]]


def block_of(histories, n_items, **columns):
    """A block from one list of item positions per user; `columns` follow the same order."""
    rows = np.repeat(np.arange(len(histories)), [len(history) for history in histories])
    items = np.array([item for history in histories for item in history], np.int32)
    users = np.arange(len(histories))
    return Block.from_events(users, mix(users, 0), rows, items, n_items, **columns)


def counted_items(events):
    with Workspace(events.sparkSession) as workspace:
        return count_items(events, workspace)


def write_events(path, rows, names=("user", "item")):
    pq.write_table(pa.table(dict(zip(names, zip(*rows, strict=True), strict=True))), path)
    return path


def lists_of(rows, owner="user", item="item"):
    """{user: items by rank}, from a DataFrame or a folder of Parquet files."""
    rows = pq.read_table(rows).to_pylist() if isinstance(rows, Path) else rows.collect()
    lists = {}
    for row in sorted(rows, key=lambda row: row["rank"]):
        lists.setdefault(row[owner], []).append(row[item])
        assert row["rank"] == len(lists[row[owner]])
    return lists
