"""The paper's steps over all users: count pairs, test them, take components, pool and repeat."""

from functools import partial

import numpy as np

from cflib.data.arrays import uniform
from cflib.data.block import Block
from cflib.engine.distributed import collect_table, spread_table
from cflib.models.clusters.components import propagate_labels
from cflib.models.clusters.correlation import GROUP_SCHEMA, correlated_edges, group_table
from cflib.models.clusters.pairs import multiplicities
from cflib.stages.histories import Histories

# An item with fewer picks is in too few pairs for any to recur.
LEAST_PICKS = 4
# A round draws so many pairs for each item, but at most so many for an event, and at least these.
PAIRS_PER_ITEM = 30
PAIRS_PER_EVENT = 0.3
LEAST_PAIRS = 200_000
MOST_SELECTIONS = 100
# Rounds end when one leaves more than this share of the groups.
SETTLED = 0.7
MAX_ROUNDS = 6
# They also end once the groups are so few that refining will merge them sooner.
FEW_GROUPS = 1000


def correlated_groups(histories: Histories, validation_share: float) -> np.ndarray:
    """Each item's component in the correlation graph, named by one of its items; -1 for a loner.

    The first `validation_share` of the users take no part.
    """
    workspace, is_testable = histories.workspace, histories.counts >= LEAST_PICKS
    chances = partial(_chances, is_testable, validation_share, _selections(histories, is_testable))
    totals = histories.total(lambda block: _expected_ends(*chances(block)))
    labels, all_pairs = np.where(totals > 0, np.arange(len(totals)), -1), totals.sum() / 2
    for number in range(MAX_ROUNDS if all_pairs else 0):

        def drawn(block: Block, labels: np.ndarray = labels, salt: int = 20 + number) -> tuple:
            # Each round draws anew, so that the luck which joined a group does not judge it.
            picks, chance = chances(block)
            picks = picks.where((picks.draws(salt) < chance) & (labels[picks.items] >= 0))
            return labels[picks.items], picks.lengths

        table = group_table(labels, totals)
        pairs = workspace.checkpoint(
            multiplicities(histories.blocks, drawn, all_pairs).where("n > 1")
        )
        groups = spread_table(workspace.spark, table, GROUP_SCHEMA)
        edges = correlated_edges(pairs, groups, all_pairs, tests=len(table))
        components = propagate_labels(edges.toDF("id", "other"), len(table), workspace)
        found = collect_table(components)  # at most one row a group
        workspace.release(pairs)
        if found is None:
            break
        component = np.append(np.arange(len(labels)), -1)
        component[found["id"].to_numpy()] = found["component"].to_numpy()
        labels, merged = component[labels], len(found) - len(found["component"].unique())
        left = len(np.unique(_without_loners(labels)))
        if left > SETTLED * (left + merged) or (number and left <= FEW_GROUPS):
            break
    return _without_loners(labels)


def _selections(histories: Histories, is_testable: np.ndarray) -> int:
    """How many to draw from a history: the paper's two, or more where pairs would be scarce."""
    statistics = histories.statistics
    wanted = min(PAIRS_PER_ITEM * is_testable.sum(), PAIRS_PER_EVENT * statistics.interactions)
    budget = max(float(wanted), LEAST_PAIRS)
    return max(r for r in range(2, MOST_SELECTIONS) if r == 2 or statistics.pairs(r) <= budget)


def _chances(
    is_testable: np.ndarray, validation_share: float, selections: int, block: Block
) -> tuple[Block, np.ndarray]:
    """Each user's testable items, and the chance that each is among their selections."""
    takes_part = np.repeat(uniform(block.keys) >= validation_share, block.lengths)
    picks = block.bare().where(is_testable[block.items] & (block.counts > 0) & takes_part).by_item()
    totals = np.repeat(picks.user_sums(picks.counts), picks.lengths)
    return picks, np.minimum(picks.counts / totals * np.float32(selections), 1)


def _expected_ends(picks: Block, chances: np.ndarray) -> np.ndarray:
    """For each item, the pairs that it can expect to be in."""
    others = np.repeat(picks.user_sums(chances), picks.lengths) - chances
    return np.bincount(picks.items, chances * np.maximum(others, 0), picks.n_items)


def _without_loners(labels: np.ndarray) -> np.ndarray:
    return np.where(np.bincount(labels + 1)[labels + 1] > 1, labels, -1)
