"""The options that the library and the command line share, each declared once.

Flags, job files, keyword arguments and the settings saved with a run all come from these classes.
"""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Self, get_args

from cflib.columns import find_column
from cflib.errors import InputError

MODELS = ("clusters", "popular")
MAX_TOP = 10_000


def option(
    default: Any = MISSING,
    *,
    help: str,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Sequence[str] = (),
    metavar: str | None = None,
) -> Any:
    """Declare an option. One without a default is required."""
    metadata = {"help": help, "low": low, "high": high, "choices": choices, "metavar": metavar}
    return field(default=default, metadata=metadata)


def flag_of(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")


def type_of(declared: Field) -> Any:
    """The option's type, without its `| None`."""
    return (get_args(declared.type) or (declared.type,))[0]


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, checked against their declarations when it is made."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is not None or declared.default is not None:
                object.__setattr__(self, declared.name, _checked(declared, value))

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Make this group from the values that belong to it."""
        for declared in fields(cls):
            if declared.default is MISSING and declared.name not in values:
                raise InputError(f"Give {flag_of(declared.name)}: {declared.metadata['help']}.")
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})


def refuse_unknown(values: Mapping[str, Any], *groups: type[Options]) -> None:
    known = [declared.name for group in groups for declared in fields(group)]
    for name in values:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            cure = f"Did you mean {close[0]!r}?" if close else f"Use any of {', '.join(known)}."
            raise InputError(f"There is no option {name!r}. {cure}")


def _checked(declared: Field, value: Any) -> Any:
    kind, flag = type_of(declared), flag_of(declared.name)
    accepted, described = {
        bool: (bool, "true or false"),
        int: (Integral, "a whole number"),
        float: (Real, "a number"),
        str: (str, "text that is not empty"),
    }[kind]
    if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool) or value == "":
        raise InputError(f"{flag} must be {described}, not {value!r}.")
    low, high, choices = (declared.metadata[key] for key in ("low", "high", "choices"))
    if choices and value not in choices:
        raise InputError(f"{flag} must be one of {', '.join(choices)}, not {value!r}.")
    if kind in (int, float) and not (low <= value <= high and math.isfinite(value)):
        limits = f"from {low:,} to {high:,}" if high < math.inf else f"finite and at least {low:,}"
        raise InputError(f"{flag} must be {limits}, not {value!r}.")
    return kind(value)


@dataclass(frozen=True, kw_only=True)
class EventOptions(Options):
    """Reading events."""

    user_col: str | None = option(None, help="the user id column, if unusually named")
    item_col: str | None = option(None, help="the item id column, if unusually named")
    time_col: str | None = option(None, help="the time column: timestamps, dates or numbers")
    rating_col: str | None = option(None, help="the rating column")
    count_col: str | None = option(
        None, help="how many selections each row stands for; 0 or less is none"
    )
    min_rating: float | None = option(None, help="lower ratings count as seen, but not as liked")

    def within(self, columns: list[str]) -> Self:
        """These options for a second table: without those that need a column which it lacks."""
        changed: dict[str, Any] = {
            f"{role}_col": None
            for role in ("user", "item", "time", "rating", "count")
            if not find_column(role, columns, getattr(self, f"{role}_col"))
        }
        if "rating_col" in changed and not find_column("rating", columns):
            changed["min_rating"] = None
        return replace(self, **changed)


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    """Randomness."""

    seed: int = option(0, low=0, high=2**31 - 1, help="the same rows and seed give the same result")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(SeedOptions):
    """Fitting."""


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    """The model."""

    model: str = option(MODELS[0], choices=MODELS, help="the model to fit")
    validate: bool = option(False, help="also measure held-out quality, which takes a second fit")


@dataclass(frozen=True, kw_only=True)
class ScratchOptions(Options):
    """Working data."""

    scratch: str | None = option(
        None, metavar="DIR", help="a folder for working tables, which every executor can reach"
    )


@dataclass(frozen=True, kw_only=True)
class RankOptions(Options):
    """Ranking."""

    top: int = option(10, low=1, high=MAX_TOP, help="items in each list")
    include_seen: bool = option(False, help="allow items that the user already picked")


@dataclass(frozen=True, kw_only=True)
class ListOptions(RankOptions):
    """The lists."""

    explain: bool = option(False, help="add `because`: the past picks behind each recommendation")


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
