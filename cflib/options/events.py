"""Options for reading events."""

from dataclasses import dataclass, replace
from typing import Any, Self

from cflib.columns import find_column
from cflib.options.declaring import Options, option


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
