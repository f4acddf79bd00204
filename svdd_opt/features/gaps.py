"""Standing in for absent readings, so that a row is judged by the readings that it has."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.covariance import ledoit_wolf

from svdd_opt.features.sample import center_and_scale, standardised
from svdd_opt.solvers.gram import product
from svdd_opt.storage import State
from svdd_opt.threads import serial_blas

MAX_RELATED_FEATURES = 500  # more are treated as unrelated: a covariance would cost more than all else
_DONORS = 200
_MOST_ROWS = 4000
_ROUNDS = 4  # of estimating the covariance and the gaps from each other
_LEAST_VARIANCE = 1e-3  # no relation between sensors is trusted more closely than this
_FARTHEST = 1e6  # standard deviations
_VALUES_AT_ONCE = 2_000_000


class GapFiller(BaseEstimator):
    """Fills a gap from the training row that best matches the readings present, corrected for the difference in them.

    The mean would make a filled row too normal, or put it between two operating modes. A real row's value has the
    right mode and the right noise, so filled rows alarm about as often as whole ones.
    """

    def fit(self, X: np.ndarray) -> Self:
        """X has NaN for an absent reading."""
        self.n_features_in_ = X.shape[1]
        self.center_, self.scale_ = center_and_scale(X)
        Z = self._standard(X[:: -(-len(X) // _MOST_ROWS)])
        absent = np.isnan(Z)
        Z[absent] = 0.0
        for _ in range(_ROUNDS if absent.any() else 0):
            self._learn(Z, Z.mean(axis=0, keepdims=True))
            Z = self._filled(Z, absent, 1)
        self._learn(Z, Z[np.linspace(0, len(Z) - 1, min(len(Z), _DONORS)).astype(int)])
        return self

    def _learn(self, Z: np.ndarray, donors: np.ndarray) -> None:
        self.donors_, self.precision_ = donors, None
        if 1 < Z.shape[1] <= MAX_RELATED_FEATURES:
            with serial_blas():
                self.precision_ = np.linalg.inv(ledoit_wolf(Z)[0] + _LEAST_VARIANCE * np.eye(Z.shape[1]))
        self._pulls = self._pull(donors)

    def _pull(self, Z: np.ndarray) -> np.ndarray:
        return Z if self.precision_ is None else product(Z, self.precision_)

    def _standard(self, X: np.ndarray) -> np.ndarray:
        return standardised(X, self.center_, self.scale_, _FARTHEST)

    def _filled(self, Z: np.ndarray, absent: np.ndarray, donors: int) -> np.ndarray:
        Z, counts = np.where(absent, 0.0, Z), absent.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            step = max(1, _VALUES_AT_ONCE // (count * (len(self.donors_) + count)))
            for start in range(0, len(alike), step):
                rows = alike[start : start + step]
                columns = absent[rows].nonzero()[1].reshape(-1, count)
                Z[rows[:, None], columns] = self._best_values(Z[rows], columns, donors)
        return Z

    def _best_values(self, Z: np.ndarray, columns: np.ndarray, donors: int) -> np.ndarray:
        """Per row and donor, the values in `columns` that bring the two closest; then the closest donors' mean."""
        slopes = self._pulls.T[columns] - np.take_along_axis(self._pull(Z), columns, 1)[:, :, None]  # (n, k, donors)
        values = slopes
        if self.precision_ is not None:
            values = np.linalg.inv(self.precision_[columns[:, :, None], columns[:, None, :]]) @ slopes
        distances = (self._pulls * self.donors_).sum(axis=1) - 2 * product(Z, self._pulls.T) - (slopes * values).sum(1)
        best = distances.argmin(axis=1)[:, None] if donors == 1 else distances.argsort(axis=1)[:, :donors]
        return np.take_along_axis(values, best[:, None, :], 2).mean(axis=2)

    def fill(self, X: np.ndarray, donors: int = 1) -> np.ndarray:
        """X without NaN. With several `donors` the result is the value to expect, not a typical noisy one."""
        absent = np.isnan(X)
        rows = np.flatnonzero(absent.any(axis=1))
        if not len(rows):
            return X
        filled = X.copy()
        guesses = self.center_ + self.scale_ * self._filled(self._standard(X[rows]), absent[rows], donors)
        filled[rows] = np.where(absent[rows], guesses, X[rows])
        return filled

    def write_state(self) -> dict[str, object]:
        return {"center": self.center_, "scale": self.scale_, "precision": self.precision_, "donors": self.donors_}

    def read_state(self, state: State) -> None:
        count = self.n_features_in_
        self.center_, self.scale_ = state.array("center", count), state.array("scale", count, positive=True)
        self.precision_ = state.array("precision", count, count) if state.has("precision") else None
        self.donors_ = state.array("donors", None, count)
        self._pulls = self._pull(self.donors_)


def too_empty(X: np.ndarray) -> np.ndarray:
    """Which rows have under half of their readings, too few to judge them by."""
    return 2 * np.isnan(X).sum(axis=1) > X.shape[1]
