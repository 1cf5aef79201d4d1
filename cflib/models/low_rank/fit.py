"""Fitting the low-rank rating model, with its certificate."""

from dataclasses import replace
from functools import partial

import numpy as np

from cflib.data.block import Block
from cflib.data.statistics import Scale
from cflib.data.sums import LocalBlocks
from cflib.engine.passes import SparkBlocks
from cflib.errors import InputError
from cflib.models import Fitted
from cflib.models.low_rank.certifying import fit_and_certify
from cflib.models.low_rank.posterior import moment_columns
from cflib.options.ratings import RatingOptions
from cflib.progress import stage
from cflib.stages.histories import Histories

# Up to here a pass in one task takes less time than Spark needs to hand one out.
ONE_TASK_RATINGS = 2_500_000
# Bounds the item moments at a given rank, which every task of every pass is sent.
MODEL_BYTES = 1 << 30


def fit_low_rank(histories: Histories, options: RatingOptions) -> Fitted:
    statistics, items = histories.statistics, len(histories.catalogue)
    scale, shape = statistics.scale, (statistics.users, items)
    _check(scale, items, options)
    options = replace(options, like_above=_like_threshold(scale, options))
    fit = partial(fit_and_certify, shape=shape, ratings=statistics.liked, options=options)
    rated = histories.blocks.map(lambda block: replace(block.liked(), times=None))
    with stage("Fit and certify"):
        if statistics.liked <= ONE_TASK_RATINGS:
            scorer, found = rated.gather(lambda blocks: fit(LocalBlocks([Block.joined(blocks)])))
        else:
            scorer, found = fit(SparkBlocks(histories.coarse(rated), histories.workspace))
    findings = {
        "input_range": list(options.ends or (scale.lowest, scale.highest)),
        "summary": f"rank {scorer.model.rank} with biases, {found['fit']['loss']} loss.",
    }
    return Fitted(scorer, findings | found)


def _check(scale: Scale, items: int, options: RatingOptions) -> None:
    if options.ends is not None:
        low, high = np.array(options.ends, np.float32)
        if scale.lowest < low or scale.highest > high:
            raise InputError(
                f"{_span(scale)}, outside --rating-range {options.rating_range}. "
                "Widen the range, or drop those rows."
            )
    if 4 * items * moment_columns(min(options.rank or 0, items) + 1) > MODEL_BYTES:
        raise InputError(
            f"At rank {options.rank}, {items:,} items make a model of over 1 GB. "
            "Lower --rank, or leave it out to have it chosen."
        )


def _like_threshold(scale: Scale, options: RatingOptions) -> float | None:
    """The rating above which lie the likes, or None for squared loss."""
    if options.like_above is not None:
        if not scale.lowest <= np.float32(options.like_above) < scale.highest:
            raise InputError(
                f"{_span(scale)}, so --like-above {options.like_above:g} puts them all on one "
                "side. Give a value with some ratings above it and some not."
            )
        return options.like_above
    if options.loss == "logistic" and scale.not_signs:
        raise InputError(
            f"Logistic loss needs ratings of +1 or -1, and {scale.not_signs:,} are neither. "
            "Say where likes begin with --like-above, or drop --loss."
        )
    two_signs = not scale.not_signs and scale.lowest < 0 < scale.highest
    return 0.0 if options.loss == "logistic" or (options.loss is None and two_signs) else None


def _span(scale: Scale) -> str:
    return f"The ratings run from {scale.lowest:g} to {scale.highest:g}"
