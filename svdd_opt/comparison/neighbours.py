"""The nearest-neighbour baseline. scikit-learn has the search, but no detector on it."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.neighbors import NearestNeighbors

from svdd_opt.checks import check_choice, check_count, check_number


class NeighbourDistance(OutlierMixin, BaseEstimator):
    """A row's anomaly score is the largest, or the mean, distance to its `n_neighbors` nearest training rows.

    `contamination` is the share of the training rows that lie beyond the limit.
    """

    def __init__(self, n_neighbors: int = 5, method: str = "largest", contamination: float = 0.1) -> None:
        self.n_neighbors = n_neighbors
        self.method = method
        self.contamination = contamination

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        check_choice("method", self.method, ("largest", "mean"))
        share = check_number("contamination", self.contamination, above=0, at_most=0.5)
        self.search_ = NearestNeighbors(n_neighbors=check_count("n_neighbors", self.n_neighbors)).fit(X)
        self.offset_ = float(np.quantile(self._scores(None), share))
        return self

    def _scores(self, X: ArrayLike | None) -> np.ndarray:
        """Without X, those of the training rows, none of which is its own neighbour."""
        distances = self.search_.kneighbors(X)[0]
        return -(distances[:, -1] if self.method == "largest" else distances.mean(axis=1))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        return self._scores(X)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        return self._scores(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        return np.where(self.decision_function(X) >= 0, 1, -1)
