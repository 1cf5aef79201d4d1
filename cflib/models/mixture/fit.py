"""The `mixture` model, in which an item may belong to several clusters."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from cflib.data.block import Block
from cflib.engine.distributed import Distributed
from cflib.errors import InputError
from cflib.models import Fitted
from cflib.models.mixture.held_out import prior_for_known_weights
from cflib.models.mixture.known_weights import KnownWeights
from cflib.models.mixture.learning import (
    MAX_CLUSTERS,
    MixtureFit,
    fit_sample,
    full_passes,
    most_clusters,
    weights_from_counts,
)
from cflib.models.mixture.left_inverse import left_inverse
from cflib.models.mixture.preferences import expected_counts
from cflib.models.mixture.scorer import Mixture
from cflib.options.models import ModelOptions
from cflib.progress import stage
from cflib.stages.histories import Histories

# The entries that one task is given: to start the weights, or to choose only a prior.
START_ENTRIES = 2_000_000
PRIOR_ENTRIES = 300_000
# One user's repeats of one item count up to here, or a few rows could outweigh the log.
MAX_REPEATS = 100
# Learned weights are all positive, and `clusters/` leaves out the negligible ones.
LEAST_LISTED_SHARE = 0.02


def fit_mixture(histories: Histories, options: ModelOptions) -> Fitted:
    if options.weights is None:
        return _learned(histories, options.clusters, options.seed)
    catalogue, seed = histories.catalogue, options.seed
    known = KnownWeights.read(histories.workspace.spark, options.weights, catalogue.id_type)
    exact = known.for_catalogue(catalogue)
    weights = exact.astype(np.float32)
    with stage("Learn the prior"):
        prior = _on_sample(
            histories, PRIOR_ENTRIES, lambda sample: prior_for_known_weights(sample, weights, seed)
        )
    readout, method = None, "EM"
    if options.preferences == "inverse":
        with stage("Invert the weights"):
            readout = np.ascontiguousarray(left_inverse(exact).T, np.float32)
        method = "their left inverse"
    unweighted = int((~weights.any(axis=1)).sum())
    summary = f"{len(prior):,} clusters of known weights, with preferences by {method}."
    if unweighted:
        summary += f" {unweighted:,} items have no weight, and score 0."
    chosen = {
        "clusters": len(prior),
        "cluster_names": known.names,
        "prior_total": float(prior.sum()),
        "items_without_weight": unweighted,
    }
    return Fitted(Mixture(weights, prior, readout), {"chosen": chosen, "summary": summary})


def _learned(histories: Histories, clusters: int | None, seed: int) -> Fitted:
    counts = histories.counts
    with stage("Start the weights"):
        start = _start(histories, clusters, seed)
    if start is None or len(start.prior) == 1:
        popular = Mixture((counts / counts.sum()).astype(np.float32)[:, None], np.ones(1))
        summary = "one cluster, so everyone gets what is popular."
        return Fitted(popular, {"chosen": {"clusters": 1}, "summary": summary})
    weights, prior = start.weights, start.prior
    with stage("Refine the weights"):
        blocks = histories.coarse(histories.blocks).checkpointed(histories.workspace)
        for _ in range(full_passes(START_ENTRIES, histories.statistics.liked)):
            weights = _em_pass(blocks, histories.ceilings, weights, prior)
    chosen = {
        "clusters": len(prior),
        "prior_total": float(prior.sum()),
        "held_out_log_chance": {str(k): score for k, score in start.held_out.items()},
    }
    how = "" if clusters else ", a number chosen on held-out events"
    findings = {"chosen": chosen, "summary": f"{len(prior):,} overlapping clusters{how}."}
    return Fitted(Mixture(weights, prior, least_share=LEAST_LISTED_SHARE), findings)


def _start(histories: Histories, clusters: int | None, seed: int) -> MixtureFit | None:
    """Weights and prior from a sample, or None if nobody in it has two selections."""
    most = most_clusters(histories.counts)
    if clusters is not None and clusters > most:
        raise InputError(
            f"Cannot learn {clusters:,} clusters from {np.count_nonzero(histories.counts):,} "
            f"picked items. Lower --clusters to {most:,} or less, or leave it out."
        )
    by_count = np.argsort(-histories.counts, kind="stable")

    def learn(sample: sparse.csr_array) -> MixtureFit | None:
        if not (sample.sum(axis=1) >= 2).any():
            return None
        fit = fit_sample(sample[:, by_count], clusters, seed, min(most, MAX_CLUSTERS))
        return MixtureFit(fit.weights[np.argsort(by_count)], fit.prior, fit.held_out)

    start = _on_sample(histories, START_ENTRIES, learn)
    if start is None and (clusters or 1) > 1:
        raise InputError(
            "No user has two selections, so nothing shows which items go together. "
            "Give longer histories or --weights, or use --model popular."
        )
    return start


def _em_pass(
    blocks: Distributed[Block], ceilings: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    credited = blocks.map(
        lambda block: expected_counts(_capped(block, block.counts, ceilings), weights, prior)
    )
    return weights_from_counts(credited.total())


def _on_sample[T](histories: Histories, entries: int, task: Callable[[sparse.csr_array], T]) -> T:
    """Run one task on whole histories with about that many entries, in the order of users' keys."""
    ceilings = np.ceil(histories.ceilings)
    blocks = histories.sample(entries / histories.statistics.liked)
    matrices = blocks.map(lambda block: _capped(block, block.whole_counts(), ceilings))
    return matrices.gather(lambda parts: task(sparse.csr_array(sparse.vstack(parts))))


def _capped(block: Block, counts: np.ndarray, ceilings: np.ndarray) -> sparse.csr_array:
    interactions = block.matrix(counts.astype(np.float32))
    interactions.eliminate_zeros()
    interactions.data = np.minimum(
        interactions.data, np.minimum(ceilings, MAX_REPEATS)[interactions.indices]
    )
    return interactions
