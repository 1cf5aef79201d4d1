"""Options for fitting and comparing the models that make lists."""

from dataclasses import dataclass

from cflib.errors import InputError
from cflib.options.common import RankOptions, SeedOptions
from cflib.options.declaring import Options, option

MODELS = ("clusters", "popular")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(SeedOptions):
    """Fitting."""


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    """The model."""

    model: str = option(MODELS[0], choices=MODELS, help="the model to fit")
    validate: bool = option(False, help="also measure held-out quality, which takes a second fit")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(RankOptions):
    """The comparison."""

    models: str = option(",".join(MODELS), help="the models to compare, with commas between")
    split: str | None = option(
        None,
        choices=("random", "time", "last"),
        help="hold out a fifth of the pairs, the last tenth of the events, or each user's last "
        "(default: time where there are times, else random)",
    )

    def __post_init__(self) -> None:
        if isinstance(self.models, list | tuple):
            object.__setattr__(self, "models", ",".join(map(str, self.models)))
        super().__post_init__()
        for name in self.names:
            if name not in MODELS:
                raise InputError(f"There is no model {name!r}. Use any of {', '.join(MODELS)}.")

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name.strip() for name in self.models.split(",")))
