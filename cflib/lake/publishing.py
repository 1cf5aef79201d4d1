"""Publishing a run folder: built aside, then moved into place whole."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from cflib.errors import InputError
from cflib.lake.files import Location


@contextmanager
def publishing(output: Location, overwrite: bool, inputs: list[Location]) -> Iterator[Location]:
    """Yield an empty folder to fill. It becomes `output` only if no error is raised."""
    previous = output.sibling(f"_{output.name}.previous")
    if previous.exists() and not output.exists():
        # An earlier run died between its two moves.
        previous.move_to(output)
    _check_replaceable(output, overwrite, inputs)
    building = output.sibling(f"_{output.name}.building-{uuid.uuid4().hex[:12]}")
    building.make_folder()
    try:
        yield building
        with (building / "_SUCCESS").writing() as marker:
            marker.touch()
        _check_replaceable(output, overwrite, inputs)
        if output.exists():
            previous.remove()
            output.move_to(previous)
        building.move_to(output)
        previous.remove()
    finally:
        building.remove()


def _check_replaceable(output: Location, overwrite: bool, inputs: list[Location]) -> None:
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
    names = output.names()
    ours = set()
    if "run.json" in names:
        try:
            ours = {*(output / "run.json").read_json()["cflib"]["files"], "run.json", "_SUCCESS"}
        except (ValueError, KeyError, TypeError):
            return [output / "run.json"]
    return [output / name for name in names if name not in ours and name != ".DS_Store"]
