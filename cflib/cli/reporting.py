"""Making report.html. It is a by-product, so nothing here may cost a job its result."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from cflib.lake.files import first_line
from cflib.options.common import RankOptions
from cflib.progress import stage
from cflib.report.contents import Contents, Subject

REPORT = "report.html"


def writes_report(settings: dict[str, Any]) -> bool:
    return "report_user_ids" in settings and settings["output"] is not None


def samples_of(subject: Subject, settings: dict[str, Any]) -> Contents | None:
    """What the report and the terminal's summary show, if either is to be shown."""
    for_terminal = sys.stdout.isatty() and "explain" in settings and not settings.get("pairs")
    if for_terminal or (writes_report(settings) and find_spec("jinja2")):
        with stage("Take samples"), _never_fatal("No samples were taken for the report"):
            return Contents.of(subject, RankOptions.pick(settings))
    return None


def report_page(record: dict[str, Any], contents: Contents | None) -> str | None:
    if not find_spec("jinja2"):
        _warn(f"For {REPORT}, run `pip install jinja2 leather` in the driver's Python.")
    elif contents is not None:
        with _never_fatal(f"No {REPORT} was written"):
            from cflib.report.page import render

            return render(record, contents)
    return None


@contextmanager
def _never_fatal(loss: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _warn(f"{loss}, because of {type(error).__name__}: {first_line(error)}.")


def _warn(line: str) -> None:
    print(f"cflib: {line}", file=sys.stderr)
