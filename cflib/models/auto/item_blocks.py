"""Cutting the catalogue into overlapping blocks of related items, and solving each."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from cflib.data.arrays import run_numbers, uniform
from cflib.data.block import Block
from cflib.data.sums import add_up
from cflib.engine.distributed import MAX_FAN_OUT, Distributed
from cflib.engine.tasks import width
from cflib.models.auto import layout
from cflib.models.auto.ease import Solved, solve_block
from cflib.models.auto.history import distinct_interactions, scaled_by_length
from cflib.models.auto.items import ItemTerms
from cflib.models.auto.layout import ItemBlock
from cflib.models.auto.links import strongest
from cflib.models.clusters.scorer import ClusterModel
from cflib.stages.grouping import in_runs
from cflib.stages.histories import Histories

# A catalogue this small is solved whole. A larger one is cut into cores, each solved with a halo
# of as many outside items. Work grows as items x core², so cores shrink as catalogues grow.
ONE_BLOCK = 4000
CORE_SIZES = (250, 1000)
SOLVER_WORK = 2e10
# The line is ordered this much finer than a core, since the cuts fall anywhere on it.
FINENESS = 4
# B holds at most this many weights, of 8 bytes each.
EASE_WEIGHTS = 12_000_000
P3_WEIGHTS = 4_000_000
# As many as the longest list of similar items, which come from these.
MOST_P3_WEIGHTS = 100
# Scoring takes a step for each weight of each pick, and few weights matter: on five real logs, an
# item's strongest 50 gave 99% of the NDCG of a thousand. So a larger log keeps fewer.
SCORING_WORK = 8e7
WEIGHTS_PER_ITEM = (30, 400)
# Solved beyond those that will stay: which are the strongest is known only after tuning.
SPARE_WEIGHTS = 30
# A task whose items have more picks than this takes a sample of the users.
TASK_ENTRIES = 12_000_000
# Blocks are laid out from a sample with this many entries for each item.
LAYOUT_ENTRIES = 100
# A task adds up the closeness to the cores of so many items.
SHARD_ITEMS = 300_000


def plan_blocks(
    histories: Histories, items: ItemTerms, cluster_model: ClusterModel, seed: int
) -> list[ItemBlock]:
    labels, n_items = cluster_model.labels, len(cluster_model.labels)
    if n_items <= ONE_BLOCK:
        return [(np.arange(n_items, dtype=np.int32), n_items)]
    size = int(np.clip(math.sqrt(SOLVER_WORK / n_items), *CORE_SIZES))
    sampled = min(LAYOUT_ENTRIES * n_items, TASK_ENTRIES)
    sample = histories.sample(sampled / histories.statistics.interactions)
    links = sample.map(lambda b: layout.cluster_links(layout.short_histories(b), labels)).total()
    places = layout.chain(links)[labels]
    line = np.argsort(places, kind="stable").astype(np.int32)
    clusters = np.split(line, np.flatnonzero(np.diff(places[line])) + 1)

    def ordered(number: int, by_item: sparse.csr_array, share: float) -> np.ndarray:
        order = layout.spectral_order(
            by_item, size // FINENESS, np.random.default_rng([seed, number])
        )
        return clusters[number][order]

    if max(map(len, clusters)) > size // FINENESS:
        parts = _with_rows(histories, items, clusters, ordered, list).collect()
        line = np.concatenate([cluster for part in parts for cluster in part])
    cores = np.array_split(line, math.ceil(n_items / size))
    core_of = np.empty(n_items, np.int32)
    core_of[line] = run_numbers(np.array([len(core) for core in cores]))
    close = _closeness(histories.coarse(sample), core_of, items.users, size)
    return layout.blocks_around(close, core_of, items.users, size)


def _closeness(
    sample: Distributed[Block], core_of: np.ndarray, users: np.ndarray, size: int
) -> sparse.csr_array:
    """Added up and pruned on executors, a few cores to a task, as it has several cells an item."""
    shards = math.ceil(len(core_of) / SHARD_ITEMS)
    edges = np.linspace(0, core_of.max() + 1, shards + 1).astype(int)

    def split(block: Block) -> Iterator[tuple[int, sparse.csr_array]]:
        table = layout.closeness(layout.short_histories(block), core_of, users, 4 * size)
        return enumerate(table[first:last] for first, last in pairwise(edges))

    summed = sample.exchange(split, lambda _, parts: strongest(add_up(parts), 8 * size), shards)
    return sparse.vstack(summed.collect(), format="csr")


def solve_blocks(
    histories: Histories, items: ItemTerms, blocks: list[ItemBlock], per_item: int
) -> Distributed[Solved]:
    if not blocks:
        return Distributed.numbered(histories.workspace.spark, 1).map(lambda _: Solved.nothing())
    # An item sends half as many weights from each halo that it is in as from its own core.
    halos = np.concatenate([block[size:] for block, size in blocks])
    uses = 1 + np.bincount(halos, minlength=len(items.users)) / 2
    ease_kept = _shared_out(items.users, uses, EASE_WEIGHTS, per_item + SPARE_WEIGHTS)
    p3_kept = _shared_out(items.users, np.ones_like(uses), P3_WEIGHTS, MOST_P3_WEIGHTS)

    def solve(number: int, by_item: sparse.csr_array, share: float) -> Solved:
        block, size = blocks[number]
        sent = ease_kept[block]
        sent[size:] //= 2
        kept = sent, p3_kept[block[:size]]
        return solve_block(by_item, block, items, kept, share)

    return _with_rows(histories, items, [block for block, _ in blocks], solve, Solved.joined)


def weights_per_item(histories: Histories) -> int:
    """The most weights that a pick adds to its user's scores."""
    return int(np.clip(SCORING_WORK / histories.statistics.interactions, *WEIGHTS_PER_ITEM))


def _shared_out(users: np.ndarray, uses: np.ndarray, budget: int, most: int) -> np.ndarray:
    """Weights for each item, within the budget: the rarer an item, the fewer."""
    claims = users.astype(np.float64) ** 0.25
    return np.clip(claims * (budget - uses.sum()) / (claims @ uses) + 1, 1, most).astype(np.int64)


def _with_rows[T](
    histories: Histories,
    items: ItemTerms,
    groups: list[np.ndarray],
    work: Callable[[int, sparse.csr_array, float], T],
    join: Callable[[list[T]], object],
) -> Distributed:
    """Call `work(number, the group's items x users rows, share of users)` for each group of items.

    Neighbouring groups share a task, and each task's results are joined.
    """
    # The data alone says which groups share a sample, and the cluster how many tasks share those.
    count = min(len(groups), max(8, min(histories.blocks.keys // 8, len(groups) // 4, MAX_FAN_OUT)))
    cuts = min(width(histories.workspace.spark), MAX_FAN_OUT) // count
    numbers, shares = list[np.ndarray](), list[float]()
    for bundle in np.array_split(np.arange(len(groups)), count):
        picks = float(items.users[_items_of(groups, bundle)].sum())
        numbers += np.array_split(bundle, np.clip(cuts, 1, len(bundle)))
        shares += [min(1.0, TASK_ENTRIES / picks)] * (len(numbers) - len(shares))
    wanted = [_items_of(groups, part) for part in numbers]

    def split(block: Block) -> Iterator[tuple[int, sparse.csr_array]]:
        by_item = scaled_by_length(block, -0.25).T.tocsr()
        for task, (rows, share) in enumerate(zip(wanted, shares, strict=True)):
            # Users are in key order, so a sample is the first few columns.
            sampled = int(np.searchsorted(uniform(block.keys), share))
            piece = by_item[rows][:, :sampled]
            yield task, piece[:, np.bincount(piece.indices, minlength=sampled) > 0]

    def combine(task: int, pieces: list[sparse.csr_array]) -> object:
        table = sparse.hstack(pieces, format="csr")
        rows = ((number, np.searchsorted(wanted[task], groups[number])) for number in numbers[task])
        return join([work(int(number), table[part], shares[task]) for number, part in rows])

    return in_runs(
        histories.sample(max(shares)).map(lambda b: distinct_interactions(b.bare()))
    ).exchange(split, combine, len(numbers))


def _items_of(groups: list[np.ndarray], numbers: np.ndarray) -> np.ndarray:
    return np.unique(np.concatenate([groups[number] for number in numbers]))
