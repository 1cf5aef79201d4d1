"""`Blocks` on Spark, for a fit that makes many passes."""

from collections.abc import Callable
from dataclasses import dataclass

from cflib.data.block import Block
from cflib.engine.distributed import Distributed
from cflib.engine.workspace import Workspace


@dataclass(frozen=True)
class SparkBlocks:
    blocks: Distributed[Block]
    workspace: Workspace

    def total[T](self, task: Callable[[Block], T], result_bytes: int = 0) -> T:
        return self.blocks.map(task).total(result_bytes)

    def stored(self, prepare: Callable[[Block], Block]) -> SparkBlocks:
        return SparkBlocks(self.blocks.map(prepare).checkpointed(self.workspace), self.workspace)
