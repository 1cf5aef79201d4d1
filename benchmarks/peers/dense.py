"""Single-machine peers. Each yields (setting, a function from users to their dense scores)."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, sparse

Scorers = Iterator[tuple[str, Callable[[np.ndarray], np.ndarray]]]
MAX_EASE_ITEMS = 15_000


def ranked_by(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda users: np.tile(values.astype(np.float64), (len(users), 1))


def popular(picks: sparse.csr_array) -> Scorers:
    yield "", ranked_by(picks.sum(axis=0))


def recent_popularity(items: np.ndarray, times: np.ndarray, n_items: int) -> Scorers:
    days = (times.max() - times) / np.timedelta64(1, "D")
    for half_life in (0.5, 1, 3, 7, 14, 30):
        yield (
            f"half-life {half_life} d",
            ranked_by(np.bincount(items, 0.5 ** (days / half_life), n_items)),
        )


def ease(picks: sparse.csr_array) -> Scorers:
    """Steck (2019), with one dense inverse for each ridge."""
    if picks.shape[1] > MAX_EASE_ITEMS:
        return
    gram = (picks.T @ picks).toarray()
    for ridge in (50, 200, 800):
        weights = linalg.inv(gram + ridge * np.eye(len(gram), dtype=np.float32), assume_a="pos")
        weights /= -weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        yield f"ridge {ridge}", lambda users, weights=weights: picks[users] @ weights  # type: ignore[misc]


def implicit_als(picks: sparse.csr_array) -> Scorers:
    from implicit.als import AlternatingLeastSquares

    for factors, alpha, ridge in ((16, 2, 10), (64, 5, 30), (128, 20, 100)):
        model = AlternatingLeastSquares(factors, ridge, alpha, random_state=0)
        model.fit(sparse.csr_matrix(picks), show_progress=False)
        yield (
            f"{factors} factors, alpha {alpha}, ridge {ridge}",
            lambda users, model=model: model.user_factors[users] @ model.item_factors.T,  # type: ignore[misc]
        )
