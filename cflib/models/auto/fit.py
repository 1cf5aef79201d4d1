"""Fitting `auto`: a trial fit with some entries held out, tuning on those, then the final fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cflib.engine.distributed import Distributed
from cflib.models import Fitted
from cflib.models.auto.choosing import Parts, Tuned, choose
from cflib.models.auto.content import Content
from cflib.models.auto.ease import Solved
from cflib.models.auto.item_blocks import plan_blocks, solve_blocks, weights_per_item
from cflib.models.auto.items import ItemTerms, item_sums
from cflib.models.auto.layout import ItemBlock
from cflib.models.auto.links import Links, count_transitions, links_per_item
from cflib.models.auto.new_item_scorer import WithNewItems
from cflib.models.auto.new_items import with_new_items
from cflib.models.auto.reranker import Reranker
from cflib.models.auto.scorer import Blend, WithColdUsers
from cflib.models.auto.terms import ItemSide, WeightTerms
from cflib.models.auto.validation import Validation, choose_validation
from cflib.models.baselines import target_counts
from cflib.models.clusters.fit import find_clusters, with_every_item
from cflib.models.clusters.scorer import ClusterModel
from cflib.options.models import ModelOptions
from cflib.progress import stage
from cflib.ranking.scorer import Scorer
from cflib.stages.histories import Histories

# A trial that misses less of the log than this is kept as the final fit.
REFIT_SHARE = 0.01
# Clusters are one term among many, so a blend keeps the trial's up to here. It then places the
# items anew, and where events are scarce also refines the clusters.
RECLUSTER_SHARE = 0.05
SCARCE_LOG = 500_000
# Where the clusters explain the pair counts to within this, B is not even solved. Small logs
# always try it: there it is cheap, and noise can hide what it would add.
MIN_UNEXPLAINED = 0.02
SMALL_LOG = 2_000_000
DESCRIPTIONS = {
    "blend": "a blend of item-to-item weights, {clusters:,} taste clusters and popularity",
    "clusters": "{clusters:,} taste clusters, as nothing else did clearly better",
    "popular": "popularity, as nothing personal did better",
    "latest": "what is popular right now, as nothing personal did better",
    "recent": "what is popular lately, as nothing personal did better",
}


@dataclass(frozen=True)
class ItemFit:
    """What is learnt of single items from some histories."""

    histories: Histories
    items: ItemTerms
    cluster_model: ClusterModel


def fit_auto(histories: Histories, options: ModelOptions) -> Fitted:
    with stage("Split for validation"):
        validation = choose_validation(histories, options.split)
    seed, per_item = options.seed, weights_per_item(histories)
    cluster_model, unexplained = find_clusters(validation.inner, seed, everyone=validation.everyone)
    trial = ItemFit(validation.inner, _item_terms(validation.inner, validation), cluster_model)
    final = _on_all_events(trial, histories, validation, seed)

    with stage("Solve item blocks"):
        # One layout serves both fits, so by time it must place the newest items too.
        laid_out = final if validation.split == "time" else trial
        blocks = _blocks(laid_out, seed) if _may_gain_by_weights(trial, unexplained) else []
        solved = solve_blocks(trial.histories, trial.items, blocks, per_item)
        solved = solved.checkpointed(histories.workspace)
        leverages = solved.map(lambda part: (part.items, part.leverage)).collect()
    parts = _parts(trial, leverages, per_item, validation, validation.split != "random")
    with stage("Tune"):
        tuning = _tuning(validation, parts, solved, options)
        if final is trial:
            (tuned,) = tuning.collect()
        else:  # whatever the blend's form, its similar items come from these
            solved = solve_blocks(histories, final.items, blocks, per_item)
            (tuned,), solved = tuning.collect_beside(solved, histories.workspace)

    if tuned.form == "clusters":
        scorer = _clusters_alone(final, validation, seed)
    else:
        with stage("Build the blend"):
            scorer = _blend(final, solved, tuned, per_item, validation)
    return Fitted(scorer, _findings(tuned, scorer, len(blocks)))


def _item_terms(histories: Histories, validation: Validation) -> ItemTerms:
    statistics, by_place = histories.statistics, validation.split == "last"
    with stage("Sum by item"):
        sums = histories.total(lambda block: item_sums(block, statistics, by_place))
    return ItemTerms.of(sums, follow_time=validation.split != "random")


def _on_all_events(
    trial: ItemFit, histories: Histories, validation: Validation, seed: int
) -> ItemFit:
    if validation.missed <= REFIT_SHARE:
        return trial
    clusters = trial.cluster_model
    if _refines_again(histories, validation):
        clusters, _ = find_clusters(histories, seed, start=clusters)
    elif validation.missed > RECLUSTER_SHARE:
        labels = np.where(clusters.confidence > 0, clusters.labels, -1)
        clusters = with_every_item(histories, labels, clusters.inverse_concentration)
    return ItemFit(histories, _item_terms(histories, validation), clusters)


def _refines_again(histories: Histories, validation: Validation) -> bool:
    return validation.missed > RECLUSTER_SHARE and histories.statistics.interactions < SCARCE_LOG


def _may_gain_by_weights(trial: ItemFit, unexplained: float) -> bool:
    return unexplained >= MIN_UNEXPLAINED or trial.histories.statistics.interactions < SMALL_LOG


def _blocks(fit: ItemFit, seed: int) -> list[ItemBlock]:
    return plan_blocks(fit.histories, fit.items, fit.cluster_model, seed)


def _parts(
    fit: ItemFit,
    leverages: list[tuple[np.ndarray, np.ndarray]],
    per_item: int,
    validation: Validation,
    with_transitions: bool,
) -> Parts:
    histories, leverage = fit.histories, np.zeros(len(fit.items.users), np.float32)
    for items, part in leverages:
        leverage[items] = part
    side = ItemSide(fit.items, fit.cluster_model, leverage, per_item, validation.split)
    links: Links = {}
    if with_transitions:
        with stage("Count transitions"):
            links = count_transitions(histories, links_per_item(len(leverage), per_item))
    now, descriptions = histories.statistics.now, histories.descriptions
    return Parts(side, links, descriptions, now, target_counts(histories))


def _tuning(
    validation: Validation, parts: Parts, solved: Distributed[Solved], options: ModelOptions
) -> Distributed[Tuned]:
    cases, (tuning, judging) = validation.cases, validation.folds
    events = np.append(cases.train.items, cases.targets.items)
    picked = np.bincount(events, minlength=len(cases.known)) > 0
    is_tuned = len(cases) > 0

    def in_one_task(pieces: list[Solved]) -> Tuned:
        if not is_tuned:
            return Tuned.untuned()
        weights = WeightTerms.of(Solved.joined(pieces), parts.side.items)
        pieces.clear()
        return choose(tuning, judging, parts, weights, options)

    return solved.map(lambda part: part.leaving(picked)).grouped(lambda _: 0, in_one_task, 1)


def _clusters_alone(final: ItemFit, validation: Validation, seed: int) -> Scorer:
    cluster_model = final.cluster_model
    if validation.missed > REFIT_SHARE and not _refines_again(final.histories, validation):
        cluster_model, _ = find_clusters(final.histories, seed, start=cluster_model)
    if not final.histories.statistics.has_clock:
        return cluster_model
    return WithColdUsers(
        cluster_model, ClusterModel.popular(final.items.popular_now), final.items.selling
    )


def _blend(
    final: ItemFit, solved: Distributed[Solved], tuned: Tuned, per_item: int, validation: Validation
) -> Scorer:
    items, setting = final.items, tuned.setting

    needs_near = "two_steps" in tuned.used or final.histories.descriptions is not None

    def mix(part: Solved) -> tuple:
        weights = WeightTerms.of(part, items)
        matrices = weights.matrix(setting), part.similar_items(len(items.users))
        near = weights.neighbours() if needs_near else sparse.csr_array(matrices[0].shape)
        # As cells, so that a task's part does not take a number for every item.
        return [matrix.tocoo() for matrix in (*matrices, near)], (part.items, part.leverage)

    pieces = solved.map(mix).collect()  # within B's budget
    matrices, leverages = map(list, zip(*pieces, strict=True))
    weights, similar, near = map(_summed, zip(*matrices, strict=True))
    parts = _parts(final, leverages, per_item, validation, tuned.needs_transitions)
    scorer = tuned.scorer(parts, weights, near, similar)
    if (described := parts.descriptions) is None or described.n_items == len(parts.counts):
        return scorer
    content = parts.content(near) or Content.unweighted(described)
    return with_new_items(scorer, near, content, validation.cases)


def _summed(parts: tuple[sparse.coo_array, ...]) -> sparse.csr_array:
    values, *places = map(np.concatenate, zip(*((p.data, *p.coords) for p in parts), strict=True))
    return sparse.csr_array((values, tuple(places)), parts[0].shape)


def _first_stage(scorer: Scorer) -> Blend:
    scorer = scorer.known if isinstance(scorer, WithNewItems) else scorer
    scorer = scorer.blend if isinstance(scorer, Reranker) else scorer
    assert isinstance(scorer, Blend)
    return scorer


def _findings(tuned: Tuned, scorer: Scorer, blocks: int) -> dict[str, Any]:
    clusters = int(scorer.memberships()[1].max()) + 1
    chosen: dict[str, Any] = {"form": tuned.form, "clusters": clusters, "item_blocks": blocks}
    summary = DESCRIPTIONS[tuned.form].format(clusters=clusters)
    if tuned.form != "clusters":
        chosen |= {"coefficients": tuned.setting, "weights": int(_first_stage(scorer).links.nnz)}
        chosen["evidence"] = tuned.evidence(_first_stage(scorer).views.kinds > 1)
    if tuned.tried:
        chosen["tried"] = tuned.tried
        if evidence := chosen.get("evidence"):
            summary += f"; it also learnt from {', '.join(evidence)}"
    return {"chosen": chosen, "summary": f"{summary}.", "quality": tuned.quality}
