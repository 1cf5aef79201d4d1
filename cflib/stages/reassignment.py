"""One pass over all histories that puts every item in its likeliest cluster."""

import math
from collections.abc import Iterator

import numpy as np

from cflib.kernels.block import Block
from cflib.kernels.clustering.placing import Table, co_picks, place, tempered_picks
from cflib.lake.working.parcels import add_up
from cflib.stages.histories import Histories

# The items x clusters table is cut by item so that no task sums more entries than this.
TASK_ENTRIES = 12_000_000


def reassign_all(
    histories: Histories, labels: np.ndarray, focus: float
) -> tuple[np.ndarray, np.ndarray]:
    """New labels (-1 for an item that meets no labelled one) and the confidence in each."""
    labelled = labels >= 0
    item_shares = histories.counts / histories.counts[labelled].sum()
    shares = np.bincount(labels[labelled], item_shares[labelled])
    entries = len(shares) * min(len(labels) * histories.n_blocks, histories.survey.liked / 4)
    tasks = min(math.ceil(entries / TASK_ENTRIES), len(labels))
    edges = np.linspace(0, len(labels), tasks + 1).astype(int)

    def split(block: Block) -> Iterator[tuple[int, Table]]:
        table = co_picks(tempered_picks(block), labels)
        yield from ((task, table[edges[task] : edges[task + 1]]) for task in range(tasks))

    def decide(task: int, tables: list[Table]) -> tuple[np.ndarray, np.ndarray]:
        part = slice(edges[task], edges[task + 1])
        return place(add_up(tables), item_shares[part], labels[part], shares, focus)

    decided = histories.blocks.exchange(split, decide, tasks).collect()  # two numbers an item
    placed, confidence = zip(*decided, strict=True)
    return np.concatenate(placed), np.concatenate(confidence)
