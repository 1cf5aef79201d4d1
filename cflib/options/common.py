"""Options that most jobs share."""

from dataclasses import dataclass

from cflib.options.declaring import Options, option

MAX_TOP = 10_000


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    """Randomness."""

    seed: int = option(0, low=0, high=2**31 - 1, help="the same rows and seed give the same result")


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
