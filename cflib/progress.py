"""Stages announce themselves through logging; only the command line draws them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Log the start and end of a stage. Records carry `stage`, and the last one `seconds`."""
    log.info("%s ...", name, extra={"stage": name})
    started = time.monotonic()
    yield
    seconds = time.monotonic() - started
    log.info("%s: %.1f s", name, seconds, extra={"stage": name, "seconds": seconds})
