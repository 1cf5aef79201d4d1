"""Collaborative filtering on Spark: events in, recommendations out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cflib.errors import InputError

if TYPE_CHECKING:
    from cflib.api import evaluate, fit, load, simulate
    from cflib.lake.workspace import Workspace
    from cflib.models.model import Model
    from cflib.stages.components import connected_components

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Model",
    "Workspace",
    "connected_components",
    "evaluate",
    "fit",
    "load",
    "simulate",
]

# Loaded on first use, so that `cflib --help` does not wait for PySpark.
_HOMES = {
    "Model": "cflib.models.model",
    "Workspace": "cflib.lake.workspace",
    "connected_components": "cflib.stages.components",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'cflib' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "cflib.api")), name)
