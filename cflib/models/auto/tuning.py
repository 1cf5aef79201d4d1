"""Choosing the blend's coefficients on validation users, or a simpler model that does as well."""

from dataclasses import dataclass, replace

import numpy as np

from cflib.models.auto.history import ORDER_VIEWS, History
from cflib.models.auto.links import Links
from cflib.models.auto.softmax import fit_softmax
from cflib.models.auto.terms import (
    PLAIN_WEIGHTS,
    ItemSide,
    Setting,
    Terms,
    WeightTerms,
    link_values,
    mixed,
)
from cflib.models.auto.validation import TOP, Cases, leads
from cflib.models.clusters.scorer import ClusterModel
from cflib.options.common import Repeats
from cflib.ranking.metrics import ideal_gains

# For each validation user, so that targets which are not yet in the top have room to rise.
CANDIDATES = 100
# The coefficients are fitted on at most this many users with a target among their candidates.
FITTED_USERS = 3000
# And the forms are compared on this many, with at most so many entries.
USERS = 6000
ENTRIES = 300_000
# Only to find the first candidates, and for logs too small to validate on.
START: Setting = {
    "ease": 100,
    "p3": 100,
    "popular": 100,
    "cluster": 10,
    "latest": 300,
    "trend": 0.5,
    PLAIN_WEIGHTS: 1,
}
START_OF_LINKS: Setting = {"weights*latest": 1, "forward*latest": 5, "content*all": 1}
# The blend must beat the clusters by this share, and then by so many standard errors: they are
# simpler, and exact on data that follows their model.
LEAST_GAIN = 0.02
CLEAR_LEAD = 2.0
# More terms are kept if each raises the log-likelihood by this much, twice Akaike's price.
TERM_PRICE = 2.0
# This share of the evidence goes to a smooth term, since what lists meet is never quite what
# validation held out: by time to recent popularity, and at random to P3.
SHRINKAGE = 0.1
SMOOTH_TERMS = {"time": "recent", "random": "p3"}


@dataclass(frozen=True)
class Choice:
    name: str  # blend, clusters, or the share that ranks alone: popular, latest or recent
    setting: Setting  # the blend's, whichever was chosen
    tried: dict[str, float]  # the NDCG of each form


def tune(cases: Cases, side: ItemSide, weights: WeightTerms, links: Links) -> Choice:
    """On the items that are new to their user: own items are the second stage's."""
    cases = cases.of_lists(Repeats.UNMET)
    cases = cases.take(np.flatnonzero(cases.train.starts[:-1] < ENTRIES)[:USERS])
    if not len(cases):
        return Choice("blend", START, {})

    def lists(setting: Setting, top: int) -> np.ndarray:
        blend = side.blend(setting, {"weights": weights.matrix(setting)} | links)
        return cases.lists(blend, top)

    first = lists(START | START_OF_LINKS, CANDIDATES)
    setting, _ = _fit(cases, first, side, weights, links, selecting=False)
    # Again with the fitted blend's own favourites added, so that it learns from its mistakes.
    both = np.hstack([first, lists(setting, CANDIDATES)])
    setting, sizes = _fit(cases, both, side, weights, links, selecting=True)
    if (smooth := SMOOTH_TERMS.get(side.split)) in sizes:
        # The weights shrink by their shape, so that P3 can be added to that.
        fixed = [name for name in setting if name.startswith("weights*")]
        fixed += [*side.terms["offset"], *side.terms["slope"]]
        setting = _shrunk(setting, smooth, sizes, SHRINKAGE, fixed)

    ndcg = {"clusters": cases.ndcg(side.cluster_model)}
    for name, share in side.items.shares.items():
        ndcg[name] = cases.ndcg(ClusterModel.popular(share))
    ndcg["blend"] = cases.metrics(lists(setting, TOP))[:, 0]
    rival = max(list(ndcg)[:-1], key=lambda name: ndcg[name].mean())
    if not leads(ndcg[rival], ndcg["clusters"], CLEAR_LEAD):
        rival = "clusters"
    lead, gain = (CLEAR_LEAD, LEAST_GAIN) if rival == "clusters" else (0.0, 0.0)
    name = "blend" if leads(ndcg["blend"], ndcg[rival] * (1 + gain), lead) else rival
    return Choice(name, setting, {name: float(found.mean()) for name, found in ndcg.items()})


def _fit(
    cases: Cases,
    items: np.ndarray,
    side: ItemSide,
    weights: WeightTerms,
    links: Links,
    selecting: bool,
) -> tuple[Setting, dict[str, float]]:
    """The setting, and for each smooth term the coefficient that makes it as large as the evidence.

    First the shape of the weights is fitted, then with that held, the links in their views.
    """
    items = np.sort(items, axis=1)
    items[np.diff(items, prepend=-1) == 0] = -1
    hit = cases.targets.holds(np.arange(len(items))[:, None], items)
    users = np.flatnonzero(hit.any(axis=1))[: FITTED_USERS if selecting else FITTED_USERS // 3]
    if not len(users):
        return START, {}
    items, hit, cases = items[users], hit[users], cases.take(users)
    history, shapes = History(cases.train, side.views), weights.values(cases.train, items)
    evidence, correction = side.values(history, items)
    # Centred on the mean length, a slope no longer repeats its offset, and the fit converges.
    centre = float(np.log(np.maximum(history.lengths, 1)).mean())
    slopes = {
        s: o for s, o in (("slope", "log_users"), ("trend_slope", "trend")) if s in correction
    }
    for slope, offset in slopes.items():
        correction[slope] -= centre * correction[offset]
    pulls = 1 / ideal_gains(cases.targets.lengths, TOP)
    labels = items >= 0, hit, pulls
    shaped = fit_softmax(shapes | evidence, correction, *labels)
    shape = {name: shaped.setting[name] for name in shapes}
    values = link_values({"weights": weights.matrix(shape)} | links, history, items)
    inner = {PLAIN_WEIGHTS: values[PLAIN_WEIGHTS]} | evidence
    best = replace(shaped, setting=shaped.setting | {PLAIN_WEIGHTS: 1.0})
    hits = (pulls @ hit.sum(axis=1)) ** 2 / (pulls**2 @ hit.sum(axis=1))
    groups = _groups(values, items >= 0)
    for group in groups if selecting else [{k: v for g in groups for k, v in g.items()}]:
        more = _usable(group, inner) if selecting else group
        if more:
            fit = fit_softmax(inner | more, correction, *labels, start=best)
            is_free = all(name.startswith("weights*") for name in more)
            least = max(TERM_PRICE * len(more) / hits, side.least_gain / (4 if is_free else 1))
            if best.loss - fit.loss > least:
                best, inner = fit, inner | more
    setting = shape | best.setting
    for slope, offset in slopes.items():
        setting[offset] -= setting[slope] * centre
    size = np.abs(mixed(setting, inner))[items >= 0].mean()
    smooth = {"p3": shapes["p3"] * setting[PLAIN_WEIGHTS], "recent": evidence.get("recent")}
    means = {name: term[items >= 0].mean() for name, term in smooth.items() if term is not None}
    return setting, {name: float(size / mean) for name, mean in means.items() if mean > 1e-12}


def _groups(values: Terms, valid: np.ndarray) -> list[Terms]:
    """The terms that stand or fall together, the cheapest to score first."""
    groups: dict[str, Terms] = {}
    for name, term in values.items():
        link, view = name.split("*")
        if name != PLAIN_WEIGHTS and term[valid].any():
            of_weights = "order" if view in ORDER_VIEWS else view.partition(" ")[0]
            group = {"weights": of_weights, "backward": "forward"}.get(link, link)
            groups.setdefault(group, {})[name] = term
    return list(groups.values())


def _usable(group: Terms, kept: Terms) -> Terms:
    """A further link takes the whole history, and only the views that helped the weights."""
    views = {"all", "latest", *(name.partition("*")[2] for name in kept)}
    return {
        name: term
        for name, term in group.items()
        if name.startswith("weights*") or name.partition("*")[2] in views
    }


def _shrunk(
    setting: Setting, term: str, sizes: dict[str, float], share: float, fixed: list[str]
) -> Setting:
    """Move a share of the evidence to one smooth term."""
    moved = {name: value * (1 if name in fixed else 1 - share) for name, value in setting.items()}
    return moved | {term: moved[term] + share * sizes[term]}
