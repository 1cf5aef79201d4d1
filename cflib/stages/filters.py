"""Who gets a list, and which items may be on it: read and checked before the costly work."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from cflib.data.block import Block
from cflib.data.catalogue import Catalogue
from cflib.engine.distributed import Distributed, collect_table
from cflib.errors import InputError
from cflib.lake.cleaning.events import columns_used
from cflib.lake.cleaning.id_lists import Ids, as_table, with_ids
from cflib.lake.cleaning.ids import ids_as, label_in
from cflib.lake.cleaning.rule_tables import RuleTable, Users, refuse_unmatched_columns
from cflib.options.common import KindOptions
from cflib.options.events import EventOptions
from cflib.ranking.rules import GroupRule, compressed
from cflib.stages.grouping import block_count, group_by_user
from cflib.stages.scan import Scan
from cflib.stages.user_rules import Side, with_sides

# Every executor holds each group's items. A rule that needs more belongs in a table by user.
MAX_GROUPS = 100_000
GROUP_BYTES = 256 << 20
# So many users' ids are sent to every task, to pass over the events of all others.
FEW_USERS = 100_000
FIRST_EVENTS = 5000
Tables = Ids | list[DataFrame] | None


@dataclass(frozen=True)
class Filters:
    eligible: np.ndarray  # for at least someone
    by_group: tuple[GroupRule, ...]
    sides: list[Side]  # what is to be joined to the histories; `users` first, if there are any
    record: list[dict[str, Any]]  # for run.json

    @classmethod
    def of(
        cls,
        spark: SparkSession,
        catalogue: Catalogue,
        allow: Tables = None,
        deny: Tables = None,
        users: Ids | None = None,
        *,
        columns: dict[str, str | None],
        new_items: bool,
        events: DataFrame | None = None,
    ) -> Self:
        """`columns` are the events' own names for `user` and `item`.

        An item with no events needs `new_items`, or to be allowed.
        """
        user_type = StringType() if events is None else events.schema["user"].dataType
        types, listed = {"user": user_type, "item": catalogue.id_type}, None
        if users is not None:
            listed = Users(*with_ids(as_table(spark, users, "user"), "user", columns["user"]))
        tables = [
            RuleTable.of(kind, as_table(spark, one, "item"), listed, columns, types)
            for kind, given in (("allow", allow), ("deny", deny))
            for one in _each(given)
        ]
        refuse_unmatched_columns(tables, listed)
        eligible, by_group, sides, record = np.ones(len(catalogue), bool), [], [], []
        if not new_items and not _each(allow):
            eligible[len(catalogue) - catalogue.new :] = False
        if listed is not None:
            ids = f"{ids_as(listed.table, listed.name, user_type)} AS user"
            rows = listed.table.selectExpr(ids, "string(NULL) AS item")
            sides.append(_side("users", rows, Catalogue(pa.array([""]), StringType()), events))
        for table in tables:
            if table.per and events is None:
                raise InputError(
                    f"The {table.kind} table has a column of users, and these lists are of items, "
                    "which would hold for every user. Drop the column."
                )
            if listed is not None and table.per not in (None, "user"):
                text = label_in(listed.table.schema[table.per])
                rows = listed.table.selectExpr(ids, f"{text} AS item").dropna(subset="user")
                groups = _groups(rows, table)
                rule, named, counts = _group_rule(table, groups, catalogue)
                by_group.append(rule)
                sides.append(Side("groups", rows, groups, sides[0].size))
            else:
                named, counts = _named_items(table, catalogue)
                if table.per and counts["rows"]:
                    sides.append(_side(table.kind, table.rows, catalogue, events, counts["rows"]))
            record.append(
                {"kind": table.kind, "per": table.per, "items": int(named.sum()), **counts}
            )
            if table.kind == "allow" or table.per is None:
                eligible &= named == (table.kind == "allow")
        if not eligible.any():
            raise InputError("The allow and deny lists leave no item to recommend. Check both.")
        return cls(eligible, tuple(by_group), sides, record)

    @classmethod
    def for_events(
        cls,
        events: DataFrame,
        catalogue: Catalogue,
        reading: EventOptions,
        kind: KindOptions,
        users: Ids | None,
        allow: Tables = None,
        deny: Tables = None,
    ) -> Self:
        columns = {"user": columns_used(events)["user"], "item": reading.item_col}
        given = events.sparkSession, catalogue, allow, deny, users
        return cls.of(*given, columns=columns, new_items=kind.new_items, events=events)

    @property
    def chosen_users(self) -> Side | None:
        """The table whose users get lists, if not everyone does."""
        return next((side for side in self.sides if side.role in ("users", "allow")), None)

    def histories(
        self,
        events: DataFrame,
        catalogue: Catalogue,
        rows: int,
        seed: int,
        scan: Scan | None = None,
    ) -> Distributed[Block]:
        """Those of the users who get lists, with their rules."""
        if not scan and (chosen := self.chosen_users) is not None and chosen.size <= FEW_USERS:
            events = events.join(F.broadcast(chosen.rows.select("user")), "user", "left_semi")
        blocks = group_by_user(events, catalogue, rows, seed, scan)
        return self.applied(blocks, events, len(catalogue), seed)

    def applied(
        self, blocks: Distributed[Block], events: DataFrame, n_items: int, seed: int
    ) -> Distributed[Block]:
        """The same, from histories that are already grouped."""
        return (
            with_sides(blocks, self.sides, events.columns, n_items, seed) if self.sides else blocks
        )


def _each(given: Tables) -> list[Any]:
    """A list of DataFrames is several rules, and any other list is one of ids."""
    if isinstance(given, list | tuple) and given and all(hasattr(t, "columns") for t in given):
        return list(given)
    return [] if given is None else [given]


def _named_items(table: RuleTable, catalogue: Catalogue) -> tuple[np.ndarray, dict[str, int]]:
    """A mask over the catalogue, and counts for the record. The driver receives one row an item."""
    blank = "count_if(blank AND item IS NOT NULL)" if table.per else "0"
    totals = F.expr("count(*) AS rows"), F.expr(f"{blank} AS blank")
    found = collect_table(table.rows.groupBy("item").agg(*totals))
    named, counts = np.zeros(len(catalogue), bool), {"rows": 0, "unknown_items": 0}
    if found is not None:
        positions = catalogue.positions(found["item"])
        named[positions[positions >= 0]] = True
        unknown = len(found) - found["item"].null_count - int(named.sum())
        counts = {"rows": int(found["rows"].to_numpy().sum()), "unknown_items": unknown}
    _check(table, catalogue, named, counts["rows"], bool(found and found["blank"].to_numpy().any()))
    return named, counts


def _check(
    table: RuleTable, catalogue: Catalogue, named: np.ndarray, rows: int, has_blanks: bool
) -> None:
    if not named.any() and (rows or table.kind == "allow"):
        raise InputError(
            f"The {table.kind} list names none of the {len(catalogue):,} known items, whose ids "
            f"look like {str(catalogue.ids[0])!r}. Check the file and its column."
        )
    if has_blanks:
        raise InputError(
            f"The {table.kind} table has rows with no {table.per}, which could be for everyone or "
            f"for nobody. Remove them, or give them in a second --{table.kind}."
        )


def _side(
    role: str, rows: DataFrame, of: Catalogue, events: DataFrame | None, size: int | None = None
) -> Side:
    rows = rows.dropna(subset="user")
    side = Side(role, rows, of, rows.count() if size is None else size)
    if events is None:
        return side
    usable, users = events.where("problem = 0"), rows.select("user")
    if side.size <= FEW_USERS:
        tries = [usable.join(F.broadcast(users), "user", "left_semi")]
    else:  # the first events nearly always settle it, with no shuffle
        first = F.broadcast(usable.select("user").limit(FIRST_EVENTS))
        tries = [users.join(others, "user", "left_semi") for others in (first, usable)]
    if all(matches.isEmpty() for matches in tries):
        whose = "the listed users" if role == "users" else f"the users in the {role} table"
        raise InputError(
            f"None of {whose} appears in the events. Check the file and its column; "
            "new users get lists only beside at least one known user."
        )
    return side


def _groups(members: DataFrame, table: RuleTable) -> Catalogue:
    """In: user, and as item their group. Out: the groups."""
    group = "xxhash64(item)"
    by_user = members.groupBy(F.xxhash64("user")).agg(
        F.expr(f"min({group}) != max({group}) AS several")
    )
    if several := by_user.where("several").count():
        raise InputError(
            f"--users gives {several:,} users more than one {table.per}, so it is unclear which "
            "rule is theirs. Give each user one row."
        )
    found = collect_table(members.select("item").dropna().distinct().limit(MAX_GROUPS + 1))
    if found is not None and len(found) > MAX_GROUPS:
        raise _too_large(table)
    values = pa.array([], pa.string()) if found is None else found["item"].combine_chunks()
    return Catalogue(values, StringType())


def _group_rule(
    table: RuleTable, groups: Catalogue, catalogue: Catalogue
) -> tuple[GroupRule, np.ndarray, dict[str, int]]:
    """The rule, the items that it names for any group, and counts for the record."""
    n_items, size = len(catalogue), table.rows.count()

    def masks(block: Block) -> tuple:
        positions, found = groups.positions(block.users), {}
        for row in np.flatnonzero((positions >= 0) & (block.lengths > 0)):
            items = block.items[block.starts[row] : block.starts[row + 1]]
            found[int(positions[row])] = compressed(items, n_items)
        is_small = sum(map(len, found.values())) <= GROUP_BYTES // block_count(size)
        has_blanks = block.lengths[pc.equal(block.users, "").to_numpy(False)].any()
        return found if is_small else None, np.unique(block.items), has_blanks

    rows = table.rows.selectExpr("nvl(user, '') AS user", "item", "0 AS problem")
    parts = group_by_user(rows, catalogue, size, 0).map(masks).collect()  # within GROUP_BYTES
    named = np.zeros(n_items, bool)
    by_group: dict[int, bytes] = {}
    for found, items, _ in parts:
        if found is None:
            raise _too_large(table)
        named[items], by_group = True, by_group | found
    _check(table, catalogue, named, size, any(has_blanks for *_, has_blanks in parts))
    if size and not by_group:
        example = f", such as {str(groups.ids[0])!r}," if len(groups) else ""
        raise InputError(
            f"No {table.per} in --users{example} has a known item in the {table.kind} table. "
            "Check that both spell it alike."
        )
    nothing = compressed(np.empty(0, int), n_items)
    rule = GroupRule(table.kind == "allow", [by_group.get(n, nothing) for n in range(len(groups))])
    return rule, named, {"rows": size}


def _too_large(table: RuleTable) -> InputError:
    return InputError(
        f"A rule by {table.per} may have {MAX_GROUPS:,} groups and take {GROUP_BYTES >> 20} MB. "
        f"Join the {table.kind} table to --users, and give it as a rule for each user."
    )
