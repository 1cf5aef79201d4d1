"""Fitting the blend's coefficients, so that each user's held-out items lead their candidates."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cflib.data.arrays import slices_within, starts_of
from cflib.models.auto.kernels import asinh_in_place
from cflib.models.auto.terms import Setting, Terms

# A hit that no setting could rank high stops pulling once its probability is under the floor.
FLOOR = 0.005
# A slight ridge on the standardised coefficients, as several terms are nearly the same.
PENALTY = 3e-5
# Bounds the time of a fit: each is a pass over every candidate's terms.
EVALUATIONS = 60
# Being popular or in the user's cluster may be worth nothing, but never counts against an item.
NEVER_NEGATIVE = ("popular", "latest", "recent", "cluster")
# So many candidates' terms stay in the processor's cache from their sum to their gradient.
CACHED_CANDIDATES = 16_000


@dataclass(frozen=True)
class Fit:
    setting: Setting
    sharpness: float
    loss: float  # in nats for a hit


@dataclass(frozen=True)
class _Candidates:
    """Those of a few users, laid end to end."""

    lengths: np.ndarray
    inside: np.ndarray  # (terms, candidates)
    outside: np.ndarray
    hits: np.ndarray  # positions among the candidates
    owners: np.ndarray  # of the hits
    pulls: np.ndarray

    def loss(self, sharpness: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The loss, and after it the gradient."""
        firsts, evidence = starts_of(self.lengths)[:-1], a @ self.inside
        asinh_in_place(curved := evidence.copy())
        logits = sharpness * curved + b @ self.outside
        logits -= np.maximum.reduceat(logits, firsts).repeat(self.lengths)
        odds = np.exp(np.maximum(logits, -40, out=logits), out=logits)
        totals = np.add.reduceat(odds, firsts)
        of_hits = odds[self.hits] / totals[self.owners]
        pull = self.pulls * of_hits / (of_hits + FLOOR)
        scales = (np.bincount(self.owners, pull, len(totals)) / totals).astype(np.float32)
        slopes = odds * scales.repeat(self.lengths)
        slopes[self.hits] -= pull
        through_curve = sharpness * (self.inside @ (slopes / np.sqrt(1 + evidence * evidence)))
        value = -self.pulls @ np.log(of_hits + FLOOR)
        return np.concatenate([[value, slopes @ curved], through_curve, self.outside @ slopes])


def fit_softmax(
    inner: Terms,
    outer: Terms,
    valid: np.ndarray,
    hit: np.ndarray,
    user_weights: np.ndarray,
    start: Fit | None = None,
) -> Fit:
    """Maximise the hits' likelihood under softmax(γ · (asinh(a · inner) + b · outer)).

    Every array but the last is users x places, and every user has a hit.
    Returns a and b by name, and γ.
    """
    lengths, cells = valid.sum(axis=1), np.flatnonzero(valid)
    starts, cuts = starts_of(lengths), [1, 1 + len(inner)]
    terms = np.array([term.take(cells) for term in (inner | outer).values()], np.float32)
    inside, outside = np.split(terms, [len(inner)])
    means = np.add.reduceat(outside, starts[:-1], axis=1) / lengths.astype(np.float32)
    outside -= means.repeat(lengths, axis=1)
    sizes = np.sqrt(np.append(1, np.vecdot(terms, terms) / valid.size))
    sizes[sizes < 1e-12] = 1
    terms /= sizes[1:, None].astype(np.float32)
    pulls = user_weights / (user_weights @ hit.sum(axis=1))

    def of_users(users: slice) -> _Candidates:
        own, owners = slice(starts[users.start], starts[users.stop]), hit[users].nonzero()[0]
        hits = np.flatnonzero(hit[users][valid[users]]), owners, pulls[users][owners]
        return _Candidates(lengths[users], inside[:, own], outside[:, own], *hits)

    parts = list(map(of_users, slices_within(lengths, CACHED_CANDIDATES)))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        given = np.split(point.astype(np.float32), cuts)
        total = np.sum([part.loss(*given) for part in parts], axis=0)
        return total[0] + PENALTY * point @ point, total[1:] + 2 * PENALTY * point

    names = [*inner, *outer]
    point = np.zeros(1 + len(names))
    point[[0, 1 + int(np.argmax(inside.any(axis=1)))]] = 1, 2
    if start is not None:
        point = sizes * [1, *(start.setting.get(name, 0) for name in names)]
        point[0], point[cuts[1] :] = start.sharpness, point[cuts[1] :] * start.sharpness
    lows = (0 if name.removesuffix("_growth") in NEVER_NEGATIVE else None for name in names)
    bounds = [(0.05, None), *((low, None) for low in lows)]
    limits = {"maxfun": EVALUATIONS, "ftol": 1e-6}
    best = minimize(loss, point, jac=True, method="L-BFGS-B", bounds=bounds, options=limits)
    sharpness, a, b = np.split(best.x / sizes, cuts)
    setting = dict(zip(names, np.append(a, b / sharpness).tolist(), strict=True))
    return Fit(setting, float(sharpness[0]), float(best.fun))
