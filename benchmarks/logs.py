"""Generated logs for the timings."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cflib.options.planting import PlantOptions
from cflib.planted.disjoint import weighted

USERS_PER_FILE = 125_000


def write_planted(folder: Path, events: int) -> None:
    """The Weighted Model: 20,000 items, 100 clusters and 20 picks a user, in shuffled rows."""
    instance = weighted(PlantOptions(items=20_000, clusters=100, seed=7))
    rng = np.random.default_rng(7)
    for first in range(0, events // 20, USERS_PER_FILE):
        users = np.arange(first, min(first + USERS_PER_FILE, events // 20))
        items = instance.draw(instance.preferences(users, rng), 20, rng)
        _write(folder, np.repeat(users, 20), items.ravel(), rng)


def write_long_tail(folder: Path, events: int, n_items: int = 500_000) -> None:
    """Skewed items and histories, with five users of 100,000 events.

    Items lie on a ring, and each user picks near a few places on it. No partition into clusters
    captures that, so item-to-item weights help.
    """
    rng = np.random.default_rng(7)
    reached = np.cumsum(rng.permutation(np.arange(1, n_items + 1) ** -0.8))
    reached /= reached[-1]
    ids = rng.permutation(n_items)
    lengths = np.ceil(rng.lognormal(2.3, 1.1, events // 10)).astype(np.int64)
    lengths[:5] = min(100_000, events // 200)
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), events)]
    for first in range(0, len(lengths), USERS_PER_FILE):
        counts = lengths[first : first + USERS_PER_FILE]
        users = np.repeat(np.arange(first, first + len(counts)), counts)
        places = 1 + counts // 8
        centres = rng.random(places.sum())
        chosen = np.repeat(np.cumsum(places) - places, counts) + rng.integers(
            np.repeat(places, counts)
        )
        near = centres[chosen] + rng.laplace(0, 60 / n_items, len(users))
        _write(folder, users, ids[np.searchsorted(reached, near % 1)], rng)


def _write(folder: Path, users: np.ndarray, items: np.ndarray, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table = pa.table({"user": users, "item": items}).take(rng.permutation(len(users)))
    pq.write_table(table, folder / f"part-{users[0]}.parquet")
