"""Every user's history, stored once, and the passes that models make over it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from cflib.data.arrays import uniform
from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.data.descriptions import Descriptions
from cflib.data.item_counts import ItemCounts
from cflib.data.splits import Rule
from cflib.data.statistics import Statistics
from cflib.engine.distributed import Distributed
from cflib.engine.tasks import power_of_two, task_count
from cflib.engine.workspace import Workspace
from cflib.progress import stage
from cflib.stages.grouping import TASK_EVENTS, group_by_user
from cflib.stages.scan import Scan

SUM_BYTES_PER_ITEM = 48
# With so many entries for each item, a block's own work outweighs that of its sums by item.
COARSE_ENTRIES_PER_ITEM = 25


@dataclass(frozen=True)
class Histories:
    blocks: Distributed[Block]
    catalogue: Catalogue
    user_type: DataType
    counts: np.ndarray  # (items,) selections in these histories
    ceilings: np.ndarray  # (items,) the most that one user adds to a count
    statistics: Statistics
    workspace: Workspace
    descriptions: Descriptions | None = None

    @classmethod
    def build(
        cls,
        events: DataFrame,
        catalogue: Catalogue,
        rows: int,
        workspace: Workspace,
        seed: int,
        step: str = "Group histories",
        scan: Scan | None = None,
    ) -> Self:
        """Group about `rows` clean events by user, keep the blocks, and count what they hold."""
        blocks = group_by_user(events, catalogue, rows, seed, scan)
        return cls.stored(blocks, events, catalogue, workspace, step)

    @classmethod
    def stored(
        cls,
        blocks: Distributed[Block],
        events: DataFrame,
        catalogue: Catalogue,
        workspace: Workspace,
        step: str = "Group histories",
    ) -> Self:
        with stage(step):
            blocks = blocks.checkpointed(workspace)
            counted = _counted(blocks, len(catalogue))
        user_type = events.schema["user"].dataType
        return cls(blocks, catalogue, user_type, workspace=workspace, **counted)

    def total[T](self, function: Callable[[Block], T]) -> T:
        """One pass: the sum over the blocks of `function`, which gives a few arrays by item."""
        return self.blocks.map(function).total(SUM_BYTES_PER_ITEM * len(self.counts))

    def coarse(self, blocks: Distributed[Block]) -> Distributed[Block]:
        """Some of these blocks in larger ones, for passes that make a long row for each item."""
        size = self.statistics.entries / self.blocks.keys + 1
        wanted = min(COARSE_ENTRIES_PER_ITEM * len(self.counts), TASK_EVENTS / 2)
        run = power_of_two(wanted / size)
        count = power_of_two(blocks.keys / run)
        tasks = task_count(self.workspace.spark, count, size * blocks.keys / (4 * TASK_EVENTS))
        return blocks.grouped(lambda key: key // run, Block.joined, tasks, count // tasks)

    def sample(self, share: float) -> Distributed[Block]:
        """A seeded random share of the users. A larger share holds every smaller one."""
        if share >= 1:
            return self.blocks
        first = self.blocks.keys_below(math.ceil(share * self.blocks.keys))
        return first.map(lambda block: block.take(np.flatnonzero(uniform(block.keys) < share)))

    def timeless(self) -> Self:
        """The same histories, for a model that is to take no notice of times."""
        nothing = np.empty(0)
        return replace(
            self, statistics=replace(self.statistics, times=nothing, time_weights=nothing)
        )

    def without(self, held_out: Rule) -> Self:
        """The histories less some entries, counted anew so that nothing held out can leak."""
        return self.changed(lambda block: block.where(~held_out(block)))

    def changed(self, change: Callable[[Block], Block]) -> Self:
        return self._recounted(self.blocks.map(change))

    def cut_to(self, interactions: float) -> Self:
        """As few blocks as hold this many picks, as a log of its own: a random part of users."""
        count = self.blocks.keys
        kept = math.ceil(count * interactions / max(self.statistics.interactions, 1))
        if kept > count // 2:
            return self
        # Samples are drawn by key, so the keys must again fill their whole range.
        first = self.blocks.keys_below(kept)
        return self._recounted(
            first.map(lambda b: replace(b, keys=b.keys // np.uint64(kept) * np.uint64(count)))
        )

    def _recounted(self, blocks: Distributed[Block]) -> Self:
        return replace(self, blocks=blocks, **_counted(blocks, len(self.counts)))


def _counted(blocks: Distributed[Block], n_items: int) -> dict[str, Any]:
    n_blocks = blocks.keys

    def count(block: Block) -> tuple[np.ndarray, ItemCounts, Statistics]:
        # Only a bare array is added up in shards.
        items = ItemCounts.of(block)
        return items.totals, replace(items, totals=np.empty(0)), Statistics.of(block, n_blocks)

    totals, items, statistics = blocks.map(count).total(8 * n_items)
    items = replace(items, totals=totals)
    return {"counts": items.counts, "ceilings": items.ceilings, "statistics": statistics}
