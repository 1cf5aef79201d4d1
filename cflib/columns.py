"""The input's columns, and the spellings that are recognised with no option."""

from cflib.errors import InputError

# In order of preference. Letter case, spaces and punctuation are ignored.
SPELLINGS = {
    "user": ("user", "userid", "customer", "customerid", "visitorid", "uid"),
    "item": ("item", "itemid", "product", "productid", "movieid", "articleid", "sku"),
    "time": ("time", "timestamp", "eventtime", "datetime", "date", "ts"),
    "rating": ("rating",),
    "count": ("count",),
    "title": ("title", "name", "description"),
}


def find_column(role: str, available: list[str], chosen: str | None = None) -> str | None:
    """The column that plays `role`: the one the user chose, else one with a usual spelling."""
    if chosen in available and [c.lower() for c in available].count(chosen.lower()) == 1:
        return chosen
    for spelling in SPELLINGS[role] if chosen is None else (_plain(chosen),):
        matches = [name for name in available if _plain(name) == spelling]
        if len(matches) > 1:
            raise InputError(
                f"Columns {_listed(matches)} could each be the {role} column. Rename or drop one."
            )
        if matches:
            return matches[0]
    return None


def require_column(role: str, available: list[str], chosen: str | None = None) -> str:
    """As `find_column`, but a column that is not there is an error."""
    if (name := find_column(role, available, chosen)) is not None:
        return name
    wanted = f"{role} column" if chosen is None else f"column {chosen!r}"
    raise InputError(
        f"There is no {wanted}; the columns are {_listed(available)}. "
        f"Name the right one with --{role}-col ({role}_col in Python)."
    )


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
