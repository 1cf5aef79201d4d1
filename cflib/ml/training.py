"""A fitted model together with its events, which stand in for ALS's user factors."""

import atexit
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from cflib.data.block import Block
from cflib.engine.distributed import Distributed
from cflib.engine.workspace import Workspace
from cflib.model import Model
from cflib.options.events import EventOptions


@dataclass(frozen=True)
class Training:
    model: Model
    events: DataFrame  # the usable rows of `clean_events`, from a kept copy
    rows: int
    # As they came. Cleaning turns whole floats, which StringIndexer makes, into integers.
    user_type: DataType
    item_type: DataType
    scratch: str | None

    @classmethod
    def of(cls, model: Model, table: DataFrame, options: EventOptions, scratch: str | None) -> Self:
        events, _, rows, _ = model.counted_events(table, options)
        user, item = (table.schema[str(name)] for name in (options.user_col, options.item_col))
        return cls(model, events.where("problem = 0"), rows, user.dataType, item.dataType, scratch)

    def events_of(self, users: DataFrame) -> DataFrame:
        return self.events.join(users.select("user"), "user", "left_semi")

    def blocks(self, events: DataFrame) -> Distributed[Block]:
        """The histories in some of the events."""
        return self.model.blocks(events, self.rows)

    def scored(self, pairs: DataFrame) -> DataFrame:
        """In: user, item; distinct pairs. Out: those, prediction, known_user, known_item."""
        keyed = pairs.selectExpr("*", "user AS user_key", "item AS item_key")
        blocks = self.blocks(self.events_of(pairs))
        return self.model.pair_scoring.of_table(blocks, keyed, marks=True).frame()

    @cached_property
    def profiles(self) -> DataFrame:
        """Out: user_key, profile. Kept, as a stream joins it anew in every batch."""
        user_type = self.events.schema["user"].dataType
        profiles = self.model.pair_scoring.profiles(self.blocks(self.events), user_type)
        return kept_copy(profiles, self.scratch)


def kept_copy(table: DataFrame, scratch: str | None) -> DataFrame:
    """The rows as they are now, whatever becomes of their source.

    A lazy result may outlive its model, so Spark frees its own copy when nothing refers to it,
    and one under `scratch` goes when Python exits.
    """
    workspace = Workspace(table.sparkSession, scratch)
    if scratch is not None:
        atexit.register(_close, workspace)
    copy = workspace.checkpoint(table, bulky=True)
    copy.count()
    return copy


def _close(workspace: Workspace) -> None:
    # The JVM may have gone first.
    with suppress(Exception), workspace:
        pass
