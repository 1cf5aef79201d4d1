"""What a shop keeps beside its log, generated to match one, for timing the options."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from cflib.data.arrays import encoded

STORES, STOCKED, CATEGORIES, BRANDS, PROMOTED = 500, 20_000, 50, 2000, 100
# Of the events, the share whose ratings are asked for.
ASKED = 0.05
# A user's events of so many days are one order.
ORDER_DAYS = 90


def write_side_files(folder: Path, events: Path, run: Path) -> None:
    """Categories are unions of the run's taste clusters, so that a cap bites."""
    rng, clusters, log = (
        np.random.default_rng(0),
        pq.read_table(run / "clusters"),
        ds.dataset(events),
    )
    items, users = clusters["item"], log.to_table(["user"])["user"].unique()
    stocked = min(STOCKED, len(items) // 2)
    ranges = np.concatenate([rng.choice(len(items), stocked, False) for _ in range(STORES)])
    stores = pa.array([f"store-{number}" for number in range(STORES)])
    tables = {
        "items": {
            "item": items,
            "category": _named("category", clusters["cluster"].to_numpy() % CATEGORIES),
            "brand": _named("brand", rng.integers(BRANDS, size=len(items))),
        },
        "users": {"user": users, "store": stores.take(rng.integers(STORES, size=len(users)))},
        "stock": {
            "store": stores.take(np.arange(STORES).repeat(stocked)),
            "item": items.take(ranges),
        },
        "campaign": {"item": items.take(rng.choice(len(items), PROMOTED, False))},
        "pairs": log.head(int(ASKED * log.count_rows()), columns=["user", "item"]),
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")


def write_orders(folder: Path, events: Path) -> None:
    """The same log with types of event in place of ratings, and with orders."""
    folder.mkdir()
    types = pa.array(["view", "view", "view", "cart", "buy"])
    for number, part in enumerate(sorted(events.glob("*.parquet"))):
        table = pq.read_table(part)
        periods = table["time"].to_numpy().astype("datetime64[D]").astype(np.int64) // ORDER_DAYS
        orders = number << 48 | periods << 32 | encoded(table["user"])[1]
        kinds = types.take(table["rating"].to_numpy().astype(int) - 1)
        table = table.drop_columns("rating").append_column("event", kinds)
        pq.write_table(table.append_column("order_id", pa.array(orders)), folder / part.name)


def _named(kind: str, numbers: np.ndarray) -> list[str]:
    return [f"{kind}-{number}" for number in numbers]
