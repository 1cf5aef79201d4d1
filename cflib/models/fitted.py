"""What fitting a model returns."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from cflib.kernels.ranking import Scorer


class ItemModel(Scorer, Protocol):
    """A scorer that can also describe its items."""

    def memberships(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(item positions, clusters, weights): the rows of `clusters/`."""

    def for_similar_items(self) -> Scorer:
        """The scorer whose list for a history of one item is that item's similar items."""


@dataclass(frozen=True)
class Fitted:
    scorer: ItemModel
    findings: dict[str, Any] = field(default_factory=dict)  # JSON values, for run.json
