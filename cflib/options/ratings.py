"""Options for predicting ratings."""

import math
from dataclasses import dataclass

from cflib.errors import InputError
from cflib.options.common import SeedOptions
from cflib.options.declaring import Options, option

MAX_RANK = 256


@dataclass(frozen=True, kw_only=True)
class RatingOptions(SeedOptions):
    """Fitting."""

    rank: int | None = option(
        None, low=0, high=MAX_RANK, help="factors beside the biases (default: chosen on validation)"
    )
    regularisation: float | None = option(
        None, low=1e-6, high=1e9, help="a ridge penalty on biases and factors (default: learnt)"
    )
    loss: str | None = option(
        None,
        choices=("squared", "logistic"),
        help="default: logistic for ratings of +1 and -1 or with --like-above, else squared",
    )
    like_above: float | None = option(
        None, low=-1e38, high=1e38, help="predict likes: a higher rating is +1, any other is -1"
    )
    rating_range: str | None = option(
        None,
        metavar="LOW,HIGH",
        help="the lowest and highest possible rating (default: those of the fitted ratings)",
    )
    delta: float = option(0.05, low=1e-12, high=0.5, help="the chance that the certificate fails")

    def __post_init__(self) -> None:
        if isinstance(self.rating_range, list | tuple):
            object.__setattr__(self, "rating_range", ",".join(map(str, self.rating_range)))
        super().__post_init__()
        if self.like_above is not None and self.loss == "squared":
            raise InputError("--like-above makes signs, which take logistic loss. Drop --loss.")
        if self.ends and not -1e38 < self.ends[0] < self.ends[1] < 1e38:
            raise InputError(
                "--rating-range must be the lowest and then the highest rating, such as 1,5, "
                f"not {self.rating_range!r}."
            )

    @property
    def ends(self) -> tuple[float, float] | None:
        if self.rating_range is None:
            return None
        try:
            low, high = map(float, self.rating_range.split(","))
        except ValueError:
            return math.nan, math.nan
        return low, high


@dataclass(frozen=True, kw_only=True)
class GateOptions(Options):
    """The quality gate."""

    max_error: float | None = option(
        None, low=0, help="fail if the certified RMSE, or share of wrong signs, is above this"
    )
