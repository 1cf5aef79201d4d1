"""The `auto` model: clusters, item-to-item weights and trend, blended as validation says."""

from typing import Any

import numpy as np

from cflib.kernels.auto.blend import Blend
from cflib.kernels.auto.items import ItemTerms, item_sums
from cflib.kernels.auto.newcomers import WithNewcomers
from cflib.kernels.auto.ridge import Solved
from cflib.kernels.auto.terms import ItemSide, Setting, SortedWeights, mixed_weights, neighbours_of
from cflib.kernels.auto.tuning import START, TOP, Choice, tune
from cflib.kernels.tastes import Tastes
from cflib.lake.working.parcels import Parcels, add_up
from cflib.models.clusters import find_tastes
from cflib.models.fitted import Fitted, ItemModel
from cflib.options.models import ModelOptions
from cflib.progress import stage
from cflib.stages.histories import Histories
from cflib.stages.item_blocks import plan_blocks, solve_blocks, weights_per_item
from cflib.stages.validation import Validation, choose_validation

MIN_VALIDATION_USERS = 30
# A random split that hides less of the entries than this is not worth a second fit.
REFIT_SHARE = 0.01
RECLUSTER_SHARE = 0.05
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


def fit_auto(histories: Histories, options: ModelOptions) -> Fitted:
    with stage("Split for validation"):
        validation = choose_validation(histories)
    tunable = len(validation.train) >= MIN_VALIDATION_USERS
    by_time = validation.split == "time"
    inner = validation.inner if tunable else histories
    follow_time = by_time and inner.survey.has_times
    # The final fit repeats only the parts for which the hidden entries matter.
    hidden = 1 - inner.survey.entries / histories.survey.entries
    refit, recluster = (by_time or hidden > share for share in (REFIT_SHARE, RECLUSTER_SHARE))

    inner_tastes, unexplained = find_tastes(inner, options.seed)
    tastes = find_tastes(histories, options.seed, inner_tastes)[0] if recluster else inner_tastes
    with stage("Solve item blocks"):
        inner_items = _item_terms(inner, follow_time)
        items = _item_terms(histories, follow_time) if refit else inner_items
        blocks, per_item = [], weights_per_item(histories)
        if unexplained >= MIN_UNEXPLAINED or inner.survey.picks < SMALL_LOG:
            # One layout serves both fits, so by time it must place the newest items too.
            layout = (histories, items, tastes) if by_time else (inner, inner_items, inner_tastes)
            blocks = plan_blocks(*layout, options.seed)
        solved = solve_blocks(inner, inner_items, blocks, per_item).frozen(histories.workspace)
        side = ItemSide(inner_items, inner_tastes, _leverage(solved, len(items.users)), per_item)
    choice = Choice("blend", START, {})
    if tunable:
        with stage("Tune"):
            choice = _tuned(validation, side, solved)

    scorer: ItemModel
    if choice.name == "clusters":
        if refit and not recluster:
            tastes, _ = find_tastes(histories, options.seed, tastes)
        scorer = tastes
        if histories.survey.has_times:
            scorer = WithNewcomers(tastes, Tastes.popular(items.popular_now))
    else:
        with stage("Build the blend"):
            if refit:  # whatever the form, its similar items come from these
                solved = solve_blocks(histories, items, blocks, per_item)
            scorer = _blend(solved, choice.setting, items, tastes, per_item)
    return Fitted(scorer, _findings(validation, choice, scorer, len(tastes.shares)))


def _item_terms(histories: Histories, follow_time: bool) -> ItemTerms:
    survey = histories.survey
    return ItemTerms.of(histories.total(lambda block: item_sums(block, survey)), follow_time)


def _leverage(solved: Parcels[Solved], n_items: int) -> np.ndarray:
    return _scattered(solved.map(lambda part: (part.items, part.leverage)).collect(), n_items)


def _scattered(parts: list[tuple[np.ndarray, np.ndarray]], n_items: int) -> np.ndarray:
    values = np.zeros(n_items, np.float32)
    for items, part in parts:
        values[items] = part
    return values


def _tuned(validation: Validation, side: ItemSide, solved: Parcels[Solved]) -> Choice:
    train, targets, known = validation.train, validation.targets, validation.inner.counts > 0
    picked = np.zeros(len(known), bool)
    picked[train.items] = True

    def choose(parts: list[Solved]) -> Choice:
        weights = SortedWeights.of(Solved.joined(parts), side.items)
        parts.clear()
        return tune(train, targets, side, weights, known)

    return solved.map(lambda part: part.leaving(picked)).gather(choose)


def _blend(
    solved: Parcels[Solved], setting: Setting, items: ItemTerms, tastes: Tastes, per_item: int
) -> Blend:
    def finished(part: Solved) -> tuple:
        matrices = mixed_weights(part, setting, items), neighbours_of(part, items)
        return matrices, (part.items, part.leverage)

    parts = solved.map(finished).collect()  # within B's budget
    matrices, leverages = map(list, zip(*parts, strict=True))
    side = ItemSide(items, tastes, _scattered(leverages, len(items.users)), per_item)
    return side.blend(setting, *add_up(matrices))


def _findings(
    validation: Validation,
    choice: Choice,
    scorer: ItemModel,
    clusters: int,
) -> dict[str, Any]:
    chosen = {"form": choice.name, "clusters": clusters}
    if isinstance(scorer, Blend):
        chosen |= {"coefficients": choice.setting, "weights": int(scorer.weights.nnz)}
    summary, quality = DESCRIPTIONS[choice.name].format(clusters=clusters), None
    if choice.quality:
        summary += ", following the trend" if choice.setting.get("trend", 0) > 0 else ""
        chosen["tried"] = {name: row["ndcg"] for name, row in choice.quality.items()}
        quality = {
            "method": f"{validation.split} split",
            "users": len(validation.train),
            "top": TOP,
            "models": {"auto": choice.quality[choice.name], "popular": choice.quality["popular"]},
        }
    return {"chosen": chosen, "summary": f"{summary}.", "quality": quality}
