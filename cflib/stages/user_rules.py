"""Joining tables by user to the histories, block to block, so that they stay distributed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from cflib.data.arrays import uniform
from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.engine.distributed import Distributed
from cflib.stages.grouping import block_count, empty_block, group_by_user, tasks_for


@dataclass(frozen=True)
class Side:
    role: str  # users, groups, allow or deny
    rows: DataFrame  # user, item; for groups, the item is the user's group
    catalogue: Catalogue
    size: int


def with_sides(
    histories: Distributed[Block],
    sides: list[Side],
    columns: list[str],
    n_items: int,
    seed: int,
) -> Distributed[Block]:
    """The users of `users`, else of the first `allow`, else all. `columns` are the events'."""
    if any(side.role == "groups" for side in sides):  # which name the same users
        sides = [side for side in sides if side.role != "users"]
    roles = [side.role for side in sides]
    leads = [
        n + 1 for role in ("users", "groups", "allow") for n, r in enumerate(roles) if r == role
    ]
    grouped = [
        group_by_user(s.rows.selectExpr("user", "item", "0 AS problem"), s.catalogue, s.size, seed)
        for s in sides
    ]

    size = sum(side.size for side in sides)
    n_blocks = max(histories.keys, block_count(size))
    tasks = max(histories.tasks, tasks_for(histories.frame.sparkSession, size))

    def split(tagged: tuple[int, Block]) -> Iterator[tuple[int, tuple[int, Block]]]:
        source, block = tagged
        owners = (uniform(block.keys) * n_blocks).astype(np.int64)
        for owner in np.unique(owners):
            users = np.flatnonzero(owners == owner)
            yield int(owner), (source, block if len(users) == len(block) else block.take(users))

    def joined(_: int, pieces: list[tuple[int, Block]]) -> Block:
        parts = [[b for source, b in pieces if source == n] for n in range(len(roles) + 1)]
        nobody = replace(empty_block(columns, n_items), users=pieces[0][1].users[:0])
        blocks = [Block.joined(part, with_ids=True) if part else nobody for part in parts]
        lead = blocks[leads[0] if leads else 0]
        history, *rules = (_for_users(block, lead) for block in blocks)
        of = {role: [b for b, r in zip(rules, roles, strict=True) if r == role] for role in roles}
        groups = [
            block.user_sums(block.items + 1, np.maximum) - 1 for block in of.get("groups", ())
        ]
        return replace(
            history,
            offers=reduce(_in_both, map(Block.bare, of["allow"])) if "allow" in of else None,
            denied=reduce(Block.with_unliked, map(Block.bare, of["deny"]))
            if "deny" in of
            else None,
            groups=np.column_stack(groups) if groups else None,
        )

    return Distributed.tagged([histories, *grouped]).exchange(
        split, joined, tasks, n_blocks // tasks
    )


def _for_users(block: Block, lead: Block) -> Block:
    """The entries of the lead's users; none for one that the block lacks."""
    rows = pc.index_in(lead.users, block.users).fill_null(len(block)).to_numpy()
    starts, keys = np.append(block.starts, block.starts[-1]), np.append(block.keys, np.uint64(0))
    found = replace(block, users=None, keys=keys, starts=starts).take(rows)
    return replace(found, users=lead.users, keys=lead.keys)


def _in_both(first: Block, second: Block) -> Block:
    return first.where(second.holds(first.rows, first.items))
