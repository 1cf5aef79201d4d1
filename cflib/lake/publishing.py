"""Publishing a run folder: built aside, then moved into place whole.

Beside an output `out` there may be `_out.building-ID`, a run under way or killed;
`_out.previous-ID`, the last good result during the swap; and `_out.discarded-ID`, being deleted.
Spark and Hive skip names that start with an underscore.
"""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from cflib.errors import InputError
from cflib.lake.files import Location

ATOMIC_RENAME = ("file", "hdfs", "viewfs", "webhdfs")


@contextmanager
def publishing(output: Location, overwrite: bool, inputs: list[Location]) -> Iterator[Location]:
    """Yield an empty folder to fill. It becomes `output` only if no error is raised.

    Of two runs on one output, the first to finish publishes, and the other fails.
    """
    place = output.resolved()
    _check_apart(output, inputs)
    if not place.exists():
        # A run died between the two moves of its swap.
        for previous in _leftovers(place, "previous"):
            previous.move_to(place)
    _check_replaceable(output, overwrite)
    building = _beside(place, "building")
    building.make_folder()
    # Spark recreates a folder that another run swept away, but not this file in it.
    claim = building / "_claim"
    try:
        with claim.writing() as local:
            local.touch()
        yield building
        _check_replaceable(output, overwrite)
        if place.uri.partition(":")[0] in ATOMIC_RENAME:
            published = claim.move_to(building / "_SUCCESS") and _swap(building, place, overwrite)
        else:
            # An object store renames file by file, and the marker must not arrive first.
            moved = claim.exists() and _swap(building, place, overwrite)
            published = moved and (place / "_claim").move_to(place / "_SUCCESS")
    except Exception as error:
        if claim.exists() or (building / "_SUCCESS").exists():
            raise
        raise _overtaken(output) from error
    finally:
        building.remove()
    if not published:
        raise _overtaken(output)
    for leftover in _leftovers(place, "building|previous|discarded"):
        # Renamed first, so that a half-deleted folder is never taken for a whole one.
        discarded = _beside(place, "discarded")
        if leftover.move_to(discarded):
            discarded.remove()


def earlier_run(output: Location) -> dict | None:
    """The run.json of the result that cflib published at `output`, if there is one."""
    try:
        record = (output / "run.json").read_json() if (output / "run.json").exists() else None
    except ValueError:
        return None
    return record if isinstance(record, dict) and "cflib" in record else None


def _swap(building: Location, place: Location, overwrite: bool) -> bool:
    previous = _beside(place, "previous")
    if overwrite:
        place.move_to(previous)
    if building.move_to(place):
        return True
    previous.move_to(place)
    return False


def _beside(place: Location, role: str) -> Location:
    return place.parent / f"_{place.name}.{role}-{uuid.uuid4().hex}"


def _leftovers(place: Location, roles: str) -> list[Location]:
    parent, pattern = place.parent, rf"_{re.escape(place.name)}\.({roles})-[0-9a-f]{{32}}"
    names = parent.names() if parent.is_folder() else []
    return [parent / name for name in names if re.fullmatch(pattern, name)]


def _overtaken(output: Location) -> InputError:
    return InputError(
        f"Another run published to {output} while this one worked, and its result was kept. "
        "Run one job at a time on an output."
    )


def _check_apart(output: Location, inputs: list[Location]) -> None:
    for source in inputs:
        if output.holds(source):
            raise InputError(
                f"The output {output} holds the input {source}. Choose another --output."
            )
        if source.holds(output):
            raise InputError(
                f"The output {output} lies inside the input {source}, where the next run would "
                "read it. Choose another --output."
            )


def _check_replaceable(output: Location, overwrite: bool) -> None:
    if not output.exists():
        return
    if not overwrite:
        raise InputError(f"{output} already exists. Choose another --output, or add --overwrite.")
    if strangers := _not_ours(output):
        raise InputError(
            f"--overwrite replaces only what cflib wrote, and it did not write {strangers[0]}. "
            "Move that away, or choose another --output."
        )


def _not_ours(output: Location) -> list[Location]:
    if not output.is_folder():
        return [output]
    ours = {".DS_Store"}
    if record := earlier_run(output):
        ours |= {*record["cflib"].get("files", ()), "run.json", "_SUCCESS", "_claim"}
    return [output / name for name in output.names() if name not in ours]
