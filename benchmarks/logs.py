"""Generated logs for the timings."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cflib.data.arrays import run_numbers

USERS_PER_FILE = 125_000


def write_long_tail(
    folder: Path, events: int, n_items: int = 500_000, every_item: bool = False
) -> None:
    """Skewed items and histories, with five users of 100,000 events.

    Items lie on a ring, and each user picks near a few places on it. No partition into clusters
    captures that, so item-to-item weights help. With `every_item`, further users pick each once.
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
        near = _near_few_places(counts, 60 / n_items, rng)
        _write(folder, users, ids[np.searchsorted(reached, near)], rng)
    if every_item:
        _write(folder, len(lengths) + np.arange(n_items) // 10, ids, rng)


def write_shop(folder: Path, events: int) -> None:
    """As a lake would hold it: text ids, times, ratings, and skewed items and histories.

    Items lie on a ring, as in `write_long_tail`, and come into fashion at different times.
    """
    rng = np.random.default_rng(11)
    n_items = int(10 * math.sqrt(events))
    reached = np.cumsum(rng.permutation(np.arange(10, n_items + 10) ** -0.9))
    reached /= reached[-1]
    skus = pa.array([f"SKU-{number:08d}" for number in rng.permutation(n_items)])
    fashionable, merit = rng.random(n_items), rng.normal(0, 0.5, n_items)
    lengths = np.ceil(rng.lognormal(2.2, 1.2, events // 10)).astype(np.int64)
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), events)]
    folder.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(lengths), USERS_PER_FILE):
        counts = lengths[first : first + USERS_PER_FILE]
        users = run_numbers(counts)
        names = pa.array([rng.bytes(16).hex() for _ in counts])
        items = np.searchsorted(reached, _near_few_places(counts, 40 / n_items, rng))
        day = 365 * ((fashionable[items] + rng.exponential(0.3, len(users))) % 1)
        taste = rng.normal(0, 0.7, len(counts))[users] * np.cos(items)
        stars = np.clip(np.rint(3.5 + merit[items] + taste + rng.normal(0, 0.6, len(users))), 1, 5)
        columns = {"user": names.take(users), "item": skus.take(items), "rating": stars}
        columns["time"] = pa.array((1_700_000_000 + day * 86_400).astype("datetime64[s]"))
        pq.write_table(pa.table(columns).take(np.argsort(day)), folder / f"part-{first}.parquet")


def _near_few_places(counts: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """A point on the ring [0, 1) for each event of users with these numbers of events."""
    places = 1 + counts // 8
    centres = rng.random(places.sum())
    firsts = np.repeat(np.cumsum(places) - places, counts)
    chosen = firsts + rng.integers(np.repeat(places, counts))
    return (centres[chosen] + rng.laplace(0, spread, len(chosen))) % 1


def _write(folder: Path, users: np.ndarray, items: np.ndarray, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table = pa.table({"user": users, "item": items}).take(rng.permutation(len(users)))
    pq.write_table(table, folder / f"part-{users[0]}.parquet")


def write_many_clusters(folder: Path, clusters: int, size: int = 30) -> np.ndarray:
    """Each user makes 10 picks from two clusters of 667 users. Returns the items' clusters."""
    rng = np.random.default_rng(7)
    ids, n_users = rng.permutation(clusters * size), round(1000 * clusters / 3)
    for first in range(0, n_users, USERS_PER_FILE):
        users = np.arange(first, min(first + USERS_PER_FILE, n_users))
        tastes = rng.integers(clusters, size=(len(users), 2))
        picked = np.take_along_axis(tastes, rng.integers(2, size=(len(users), 10)), axis=1)
        items = ids[picked * size + rng.integers(size, size=picked.shape)]
        _write(folder, np.repeat(users, 10), items.ravel(), rng)
    return np.argsort(ids) // size
