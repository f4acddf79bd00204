"""The monitors that process engineers use today, as detectors with a higher score for a more normal row."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler


class PCAMonitor:
    """Hotelling's T2 within the components that hold 90% of the variance, and the squared error (SPE) outside them.

    Each is divided by its 99th training percentile, and the larger counts. With `lags`, a row is joined to those
    before it: dynamic PCA.
    """

    def __init__(self, lags: int = 0) -> None:
        self.lags = lags

    def _lagged(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X[np.maximum(np.arange(len(X)) - lag, 0)] for lag in range(self.lags + 1)])

    def _statistics(self, X: np.ndarray) -> np.ndarray:
        Z = self.scaler.transform(self._lagged(X))
        scores = self.pca.transform(Z)
        errors = Z - self.pca.inverse_transform(scores)
        return np.column_stack([(scores**2 / self.pca.explained_variance_).sum(axis=1), (errors**2).sum(axis=1)])

    def fit(self, X: np.ndarray) -> "PCAMonitor":
        self.scaler = StandardScaler().fit(self._lagged(X))
        self.pca = PCA(0.9, svd_solver="full").fit(self.scaler.transform(self._lagged(X)))
        self.limits = np.maximum(np.quantile(self._statistics(X), 0.99, axis=0), 1e-9)
        return self

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        return -(self._statistics(X) / self.limits).max(axis=1)


BASELINES = {
    "PCA T2/SPE": PCAMonitor,
    "dynamic PCA": lambda: PCAMonitor(lags=2),
    "isolation forest": lambda: IsolationForest(random_state=0),
}
