"""Options for fitting and comparing the models that make lists."""

from dataclasses import dataclass, fields
from os import PathLike, fspath
from typing import Any

from cflib.errors import InputError
from cflib.options.common import DiversityOptions, RankOptions, SeedOptions
from cflib.options.declaring import Options, flag_of, join_lists, names_in, option

EVERYDAY_MODELS = ("auto", "clusters", "popular")
BASELINES = ("popular", "popular-now", "own-frequent")
MODELS = (*EVERYDAY_MODELS, "paper", "mixture", *BASELINES[1:])
PAPER_CLUSTERS = 10
# The options that only some models read.
OWN_OPTIONS = {
    "auto": ("item_features", "new_items"),
    "paper": (
        "published_constants",
        "clusters",
        "weight_ratio",
        "heavy_count",
        "edge_count",
        "witness_count",
        "tau",
        "max_join_rows",
    ),
    "mixture": ("clusters", "weights", "preferences"),
}


@dataclass(frozen=True, kw_only=True)
class ModelOptions(DiversityOptions, SeedOptions):
    """Fitting."""

    split: str | None = option(
        None,
        choices=("time", "last", "random"),
        help="what lists are for, and so what is held out: the coming period, each user's next "
        "event or basket, or gaps (default: the first of those that the log allows)",
    )
    item_features: str | None = option(
        None,
        metavar="A,B|none",
        help="auto: the columns of --items that describe the items (default: all that help)",
    )
    clusters: int | None = option(
        None,
        low=1,
        high=10_000,
        help=f"paper: the k in its published constants (default: {PAPER_CLUSTERS}); "
        "mixture: how many to learn (default: chosen on held-out events)",
    )
    weights: str | None = option(
        None, metavar="TABLE", help="mixture: known weights, as item, cluster and weight"
    )
    preferences: str = option(
        "em", choices=("em", "inverse"), help="mixture: how to read tastes from known weights"
    )
    gamma: float = option(
        0.1, low=1e-6, high=0.999, help="paper, diagnostics: the share of OPT that may be lost"
    )
    weight_ratio: float = option(
        2.0, low=1, high=1e12, help="paper: the largest of the clusters' top weights over the least"
    )
    published_constants: bool = option(
        False, help="paper: use the printed thresholds, not ones scaled to the sampling noise"
    )
    heavy_count: int | None = option(
        None, low=1, help="paper: the least count of a heavy item, among users' first two picks"
    )
    edge_count: int | None = option(None, low=1, help="paper: the least pair count of an edge")
    witness_count: int | None = option(
        None, low=1, help="paper: the least pair count of a witness with each end"
    )
    tau: float | None = option(
        None, low=0, help="paper: witnesses' ratios may differ by a factor of 1 + tau"
    )
    max_join_rows: int = option(
        500_000_000, low=1, help="paper: refuse a witness join of more rows than this"
    )

    def __post_init__(self) -> None:
        # The library also takes the weights as a Path or a DataFrame.
        given = fspath(self.weights) if isinstance(self.weights, PathLike) else self.weights
        object.__setattr__(self, "weights", _recorded(given))
        join_lists(self, "item_features")
        super().__post_init__()
        object.__setattr__(self, "weights", given)
        if self.preferences == "inverse" and given is None:
            raise InputError("--preferences inverse is for known weights. Give --weights too.")

    def recorded(self) -> dict[str, Any]:
        return vars(self) | {"weights": _recorded(self.weights)}

    def refuse_unused(self, models: list[str]) -> None:
        """An option that none of these models reads would silently change nothing."""
        for declared in fields(self):
            readers = [model for model, own in OWN_OPTIONS.items() if declared.name in own]
            is_given = getattr(self, declared.name) != declared.default
            if is_given and readers and not set(readers) & set(models):
                raise InputError(
                    f"{flag_of(declared.name)} is for the model {' or '.join(readers)}, not "
                    f"{' or '.join(models)}. Leave it out, or change the model."
                )
        if self.clusters and self.weights is not None and "paper" not in models:
            raise InputError("--weights already sets the clusters. Leave out --clusters.")


def _recorded(table: Any) -> Any:
    return "(a DataFrame)" if hasattr(table, "sparkSession") else table


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    """The model."""

    model: str = option(MODELS[0], choices=MODELS, help="the model to fit")
    validate: bool = option(False, help="also measure held-out quality, which takes a second fit")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(RankOptions):
    """The comparison."""

    models: str = option(
        ",".join(EVERYDAY_MODELS), help=f"any of {', '.join(MODELS)}, with commas between"
    )

    def __post_init__(self) -> None:
        join_lists(self, "models")
        super().__post_init__()
        for name in self.names or [self.models]:
            if name not in MODELS:
                raise InputError(f"There is no model {name!r}. Use any of {', '.join(MODELS)}.")

    @property
    def names(self) -> list[str]:
        return names_in(self.models)
