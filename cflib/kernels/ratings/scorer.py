"""A rating model as the shared ranking and storage see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
from scipy import sparse

from cflib.errors import InputError
from cflib.kernels.arrays import csr, ranges, run_numbers, starts_of
from cflib.kernels.block import Block
from cflib.kernels.ratings.blocks import RatingBlock
from cflib.kernels.ratings.histories import fingerprints, labelled, one_rating_per_pair
from cflib.kernels.ratings.model import RatingModel
from cflib.kernels.ratings.moments import column_table, means_of
from cflib.kernels.ratings.prediction import score_catalogue
from cflib.kernels.ratings.users import fold_in, pair_scores, solve_users


@dataclass(frozen=True)
class RatingScorer:
    """Reads every rating of a history but those held out for the certificate.

    So on the ratings it was fitted to, it is the very predictor that was certified, and a new user
    or a new rating counts in full.
    """

    model: RatingModel
    like_above: float | None
    held_out: np.ndarray  # sorted fingerprints; `bounds.plan_holdout` limits their number

    def histories(self, block: Block) -> RatingBlock:
        block = one_rating_per_pair(block).liked()
        if len(self.held_out):
            prints = fingerprints(block)
            nearest = self.held_out.take(np.searchsorted(self.held_out, prints), mode="clip")
            block = block.where(nearest != prints)
        histories = labelled(block, self.like_above)
        ends = np.array([self.model.lowest, self.model.highest], np.float32)
        return replace(histories, ratings=histories.ratings.clip(*ends))

    def user_vectors(self, block: Block) -> np.ndarray:
        return fold_in(self.model, self.histories(block))

    def stranger(self) -> np.ndarray:
        """The (1, rank + 1) vector of a user with no ratings."""
        nothing = RatingBlock(np.zeros(2, int), np.zeros(0, np.int32), np.zeros(0, np.float32))
        return fold_in(self.model, nothing)

    def scoring(self, eligible: np.ndarray, top: int) -> Callable[[Block], np.ndarray]:
        return lambda batch: score_catalogue(self.model, self.user_vectors(batch))

    def width(self, lengths: np.ndarray, top: int) -> np.ndarray:
        return np.full(len(lengths), max(self.model.item_moments.shape))

    def contributions(self, batch: Block, rows: np.ndarray, items: np.ndarray) -> sparse.csr_array:
        """A rating moves the user from their prior by its surprise, through their covariance."""
        model, histories = self.model, self.histories(batch)
        solved = solve_users(model, histories)
        vectors, means = model.item_vectors(), means_of(solved.moments)
        expected = pair_scores(
            model.user_prior.means(solved.features).astype(np.float32),
            vectors,
            run_numbers(histories.sizes),
            histories.items,
        )
        surprises = solved.weights * model.item_trust[histories.items] * (solved.targets - expected)

        lengths = histories.sizes[rows]
        entries, asked = ranges(histories.indptr[rows], lengths), run_numbers(lengths)
        sources = histories.items[entries]
        vectors[:, 0] = 1  # a user's bias multiplies 1, as their factors multiply the item's
        targets, likeness = vectors[items], np.zeros(len(entries), np.float32)
        for k, columns in enumerate(column_table(model.rank + 1)[1:, 1:]):
            covariances = solved.moments[:, columns] - means * means[:, k, None]
            pull = np.einsum("pj,pj->p", covariances[rows], targets)
            likeness += pull[asked] * vectors[sources, k]
        values = model.scale * surprises[entries] * likeness
        return csr(values, sources, starts_of(lengths), model.items)

    def memberships(self) -> NoReturn:
        raise InputError("A rating model has no clusters. Fit one that has with `cflib.fit`.")

    def for_similar_items(self) -> NoReturn:
        raise InputError("A rating model lists no similar items. Fit one with `cflib.fit`.")
