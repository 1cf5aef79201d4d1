"""A small neural network that corrects the blend's scores, and its training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cflib.data.arrays import ranges, run_numbers, starts_of

# Twice as many units gained nothing on ten real logs.
HIDDEN = 32
# Users in a step, the most steps, and the most passes over the users.
BATCH_USERS = 96
MAX_STEPS = 1000
MAX_EPOCHS = 100
# Adam's step size, and the decay of the weights for each unit of it.
LEARNING_RATE = 0.02
WEIGHT_DECAY = 0.05
# The weights that are kept are a running mean over about this many steps, to even out the noise.
AVERAGED_STEPS = 50
# Training is checked this often on other users, and stops after so many checks in vain.
CHECK_STEPS = 50
PATIENCE = 4
# A step looks at the hits, and at about this many of each user's other candidates.
NEGATIVES = 40
# So many candidates' features and units stay in the processor's cache.
CACHED_ROWS = 1024


@dataclass(frozen=True)
class Network:
    """Inputs are held to the range seen in training, so the correction is bounded."""

    low: np.ndarray  # (features,)
    high: np.ndarray
    weights: np.ndarray  # (features, hidden + 1); the last unit is linear
    bias: np.ndarray
    output: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        corrections = np.empty(len(features), np.float32)
        for first in range(0, len(features), CACHED_ROWS):
            rows = features[first : first + CACHED_ROWS]
            low, high = self._ranges[:, : len(rows)]
            rows = np.maximum(rows, low)
            units = _units(np.minimum(rows, high, out=rows), self.weights, self.bias)
            corrections[first : first + CACHED_ROWS] = self.output @ units
        return corrections

    @cached_property
    def _ranges(self) -> np.ndarray:
        """Written out for each row, since NumPy is slow to repeat a short one."""
        return np.array([self.low, self.high])[:, None].repeat(CACHED_ROWS, axis=1)

    @classmethod
    def mean_of(cls, networks: list[Network]) -> Self:
        """One network with the hidden units of all."""
        linear = [(n.weights[:, -1:] * n.output[-1], n.bias[-1:] * n.output[-1]) for n in networks]
        weights, bias = map(sum, zip(*linear, strict=True))
        return cls(
            np.max([network.low for network in networks], axis=0),
            np.min([network.high for network in networks], axis=0),
            np.hstack([*(network.weights[:, :-1] for network in networks), weights]),
            np.hstack([*(network.bias[:-1] for network in networks), bias]),
            np.hstack([*(n.output[:-1] for n in networks), np.float32(1)]) / len(networks),
        )


def _units(features: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """(units, candidates)"""
    units = weights.T @ features.T
    units += bias[:, None]
    np.maximum(units[:-1], 0, out=units[:-1])
    return units


@dataclass(frozen=True)
class Choices:
    """Users' candidates, laid end to end, and how much each was chosen. Every user chose some."""

    lengths: np.ndarray
    features: np.ndarray
    logits: np.ndarray  # before the correction
    chosen: np.ndarray
    corrected: np.ndarray  # False for a candidate that only stands for all the others

    def take(self, users: np.ndarray) -> Self:
        cells = ranges(starts_of(self.lengths)[users], self.lengths[users])
        return self._with(self.lengths[users], cells, self.logits)

    def sampled(self, users: np.ndarray, rng: np.random.Generator) -> Self:
        """A few of these users' candidates, each standing for those like it that were left out."""
        lengths = self.lengths[users]
        cells = ranges(starts_of(self.lengths)[users], lengths)
        chances = np.repeat(NEGATIVES / lengths, lengths).clip(max=1)
        chances[(self.chosen[cells] > 0) | ~self.corrected[cells]] = 1
        kept = np.flatnonzero(rng.random(len(cells)) < chances)
        lengths = np.bincount(run_numbers(lengths)[kept])
        few = self._with(lengths, cells[kept], self.logits)
        few.logits[:] -= np.log(chances[kept])
        return few

    def _with(self, lengths: np.ndarray, cells: np.ndarray, logits: np.ndarray) -> Self:
        columns = self.features, logits, self.chosen, self.corrected
        return type(self)(lengths, *(column.take(cells, axis=0) for column in columns))

    def log_chances(self, corrections: np.ndarray | float) -> np.ndarray:
        logits = self.logits + corrections * self.corrected
        return logits - np.repeat(log_sum_exp(logits, self.lengths), self.lengths)

    def likelihoods(self, corrections: np.ndarray | float) -> np.ndarray:
        """(users,)"""
        return self.user_sums(self.chosen * self.log_chances(corrections))

    def user_sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts_of(self.lengths)[:-1])


def log_sum_exp(logits: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each run, none of which is empty."""
    firsts = starts_of(lengths)[:-1]
    tops = np.maximum.reduceat(logits, firsts)
    shifted = np.maximum(logits - np.repeat(tops, lengths), -60)
    return tops + np.log(np.add.reduceat(np.exp(shifted), firsts))


def train(learning: Choices, checking: Choices, sharpness: float, seed: int) -> Network:
    """Maximise the likelihood of the choices. Logits are `sharpness` times the scores."""
    rng = np.random.default_rng(seed)
    rows = np.flatnonzero(learning.corrected)
    some = learning.features[rows[:: len(rows) // 50_000 + 1]]
    low, high = some.min(axis=0), some.max(axis=0)
    centre, spread = some.mean(axis=0), np.maximum(some.std(axis=0), (high - low) / 30)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
    standard = learning.features.clip(low, high)
    standard -= centre
    standard *= scale
    learning = replace(learning, features=standard)
    best, best_fit, waited = None, -np.inf, 0
    for weights, bias, output in _descent(learning, rng):
        weights = weights * scale[:, None]
        network = Network(low, high, weights, bias - centre @ weights, output / sharpness)
        fit = checking.likelihoods(sharpness * network(checking.features)).sum()
        best, best_fit, waited = (
            (network, fit, 0) if fit > best_fit else (best, best_fit, waited + 1)
        )
        if waited == PATIENCE:
            break
    assert best is not None
    return best


def _descent(choices: Choices, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """AdamW (Loshchilov and Hutter) on standardised features. Yields the averaged weights."""
    n_users, n_features = len(choices.lengths), choices.features.shape[1]
    point = np.zeros((n_features + 2, HIDDEN + 1), np.float32)
    weights, bias, output = point[:-2], point[-2], point[-1]
    weights[:, :-1] = rng.normal(0, n_features**-0.5, (n_features, HIDDEN))
    output[-1] = 1
    mean, square, average = np.zeros_like(point), np.zeros_like(point), point.copy()
    steps = max(min(MAX_STEPS, MAX_EPOCHS * n_users // BATCH_USERS), CHECK_STEPS)
    for step in range(1, steps + 1):
        batch = choices.sampled(rng.integers(n_users, size=BATCH_USERS), rng)
        units = _units(batch.features, weights, bias)
        pulls = np.repeat(batch.user_sums(batch.chosen), batch.lengths)
        chances = np.exp(batch.log_chances(output @ units))
        slopes = (pulls * chances - batch.chosen) * batch.corrected
        to_output = units @ slopes
        # From here on it holds each unit's part in the slopes.
        np.greater(units, 0, out=units, casting="unsafe")
        units[-1] = 1
        units *= slopes
        gradient = np.vstack([(units @ batch.features).T, units.sum(axis=1)]) * output
        gradient = np.vstack([gradient, to_output])
        mean += 0.1 * (gradient - mean)
        square += max(0.01, 1 / step) * (gradient**2 - square)
        point -= LEARNING_RATE * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * point)
        output[-1] = 1
        average += max(1 / AVERAGED_STEPS, 2 / (step + 1)) * (point - average)
        if step % CHECK_STEPS == 0:
            yield [average[:-2].copy(), average[-2].copy(), average[-1].copy()]
