"""The `clusters` model: Kleinberg and Sandler's steps, with thresholds that the data sets."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from cflib.data.arrays import dense_ranks, mix, uniform
from cflib.data.block import Block
from cflib.models import Fitted
from cflib.models.clusters.moves import compact
from cflib.models.clusters.reassignment import MAX_PAIRED_HISTORY, paired, reassign_all, tempered
from cflib.models.clusters.refine import Clustering, refine_sample
from cflib.models.clusters.rounds import correlated_groups
from cflib.models.clusters.scorer import ClusterModel
from cflib.options.models import ModelOptions
from cflib.progress import stage
from cflib.ranking.candidates import BestItems
from cflib.ranking.top_n import best_per_row
from cflib.stages.histories import Histories

# Refinement runs in one task, on a table of about this many entries, counted from at most so
# many pairs and users. It takes as many items as fit, and at least so many.
REFINED_ENTRIES = 20_000_000
COUNTED_PAIRS = 40_000_000
REFINED_USERS = 4_000_000
REFINED_ITEMS = 4000
# Beside those, each component with so many items sends its heaviest.
DELEGATES = 4
# Users who validate the clusters and take no part in finding them. A small log spares none.
VALIDATION_SHARE = 0.1
MAX_VALIDATION_USERS = 10_000
MIN_USERS_TO_VALIDATE = 300
# Where the refined items hold less of the picks, the light ones need a pass to help each other.
ONE_PASS_COVERAGE = 0.6


def fit_clusters(histories: Histories, options: ModelOptions) -> Fitted:
    cluster_model, _ = find_clusters(histories, options.seed)
    summary = f"{len(cluster_model.shares):,} taste clusters."
    if cluster_model.inverse_concentration == 0:
        summary = "the data confirms no taste clusters, so everyone gets what is popular."
    found = {"clusters": len(cluster_model.shares), "focus": cluster_model.inverse_concentration}
    return Fitted(cluster_model, {"chosen": found, "summary": summary})


def find_clusters(
    histories: Histories,
    seed: int,
    start: ClusterModel | None = None,
    everyone: Histories | None = None,
) -> tuple[ClusterModel, float]:
    """The clusters, or plain popularity where held-out users confirm none, and how much of
    the pair counts they leave unexplained.

    The clusters of `start`, found on a part of these histories, stand in for the components.
    If these are only some users, the pairs are counted over `everyone`.
    """
    counts = histories.counts
    if np.count_nonzero(counts) < 2 or not histories.statistics.pairs(2):
        return ClusterModel.popular(counts), 0.0
    users, validation_share = histories.statistics.users, 0.0
    if users >= MIN_USERS_TO_VALIDATE:
        validating = max(MAX_VALIDATION_USERS, len(counts))
        validation_share = min(VALIDATION_SHARE, validating / users)
    if start is None:
        everyone = everyone or histories
        part = histories.blocks.keys / everyone.blocks.keys
        with stage("Count and test pairs"):
            components = correlated_groups(everyone, validation_share * part)
    else:
        components = start.labels
    with stage("Refine clusters"):
        found = _refined(histories, components, validation_share, seed)
    return with_every_item(histories, found.labels, found.inverse_concentration), found.unexplained


def with_every_item(
    histories: Histories, labels: np.ndarray, inverse_concentration: float
) -> ClusterModel:
    """Each item goes to the likeliest of these clusters, or else to the largest."""
    counts = histories.counts
    if inverse_concentration == 0:
        return ClusterModel.popular(counts)
    labels = np.where(counts > 0, labels, -1)
    passes = 1 + (counts[labels >= 0].sum() < ONE_PASS_COVERAGE * counts.sum())
    with stage("Reassign items"):
        for _ in range(passes):
            labels, confidence = reassign_all(histories, compact(labels), inverse_concentration)
    placed = labels >= 0
    labels[~placed] = np.bincount(labels[placed], counts[placed]).argmax()
    numbered = _numbered_by_size(labels, counts)
    return ClusterModel.of(counts, numbered, confidence * placed, inverse_concentration)


def _by_priority(counts: np.ndarray, seed: int) -> np.ndarray:
    """The picked items, ordered so that any first few are a sample weighted by count.

    The most picked items alone could miss a whole cluster whose items are all light.
    """
    picked = np.flatnonzero(counts)
    draws = uniform(mix(np.arange(len(picked)), seed))
    return picked[np.argsort(-counts[picked] / draws, kind="stable")]


def _delegates(components: np.ndarray, counts: np.ndarray) -> np.ndarray:
    best = BestItems.of(counts, components + 1)
    large = np.flatnonzero(np.diff(best.starts)[1:] >= DELEGATES) + 1
    return best.first(DELEGATES, np.zeros_like(large), large)[0]


def _refined(
    histories: Histories, components: np.ndarray, validation_share: float, seed: int
) -> Clustering:
    """Items that the refinement does not take go where most of their component went."""
    statistics, counts = histories.statistics, histories.counts
    by_priority, all_pairs = _by_priority(counts, seed), statistics.pairs(MAX_PAIRED_HISTORY)
    among_first = all_pairs * np.cumsum(counts[by_priority] / counts.sum()) ** 2
    affordable = max(int(np.searchsorted(among_first, REFINED_ENTRIES / 2)), REFINED_ITEMS)
    items = np.union1d(by_priority[:affordable], _delegates(components, counts))
    # Pairs that fall at random leave exp(-pairs / cells) of a table empty.
    cells = len(items) ** 2
    budget = -cells / 2 * math.log1p(-min(REFINED_ENTRIES / cells, 1 - 1e-9))
    budget = COUNTED_PAIRS if cells < REFINED_ENTRIES else min(budget, COUNTED_PAIRS)
    pairs = all_pairs * (counts[items].sum() / counts.sum()) ** 2
    share = min(budget / pairs, REFINED_USERS / statistics.users)
    validation_share, seeds = min(validation_share, VALIDATION_SHARE * share), components[items]

    def marked(block: Block) -> tuple:
        picks = paired(block)
        return picks.scored(tempered(picks))[:, items], uniform(block.keys) < validation_share

    sample = histories.sample(share).map(marked)
    found = sample.gather(lambda parts: refine_sample(parts, seeds, seed))
    both = (seeds >= 0) & (found.labels >= 0)
    votes = counts[items][both], (seeds[both], found.labels[both])
    winners = best_per_row(sparse.csr_array(votes, (len(counts), len(items)), np.float32), 1)
    of_component = np.full(len(counts) + 1, -1)
    of_component[np.flatnonzero(winners.lengths)] = winners.items
    labels = of_component[components]
    labels[items] = np.where(found.labels < 0, labels[items], found.labels)
    return replace(found, labels=labels)


def _numbered_by_size(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    labels = dense_ranks(labels)
    return np.argsort(np.argsort(-np.bincount(labels, counts), kind="stable"))[labels]
