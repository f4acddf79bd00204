"""The final model and the held-out ones for rows of very many readings, from one table of distances."""

import numpy as np
from sklearn.pipeline import Pipeline

from svdd_opt.detection.scorer import Scorer, with_anomalies
from svdd_opt.features.gaps import MAX_RELATED_FEATURES

_MOST_ROWS = 11_000  # the table then takes 1 GB


class WideFits:
    """All models take their multipliers from the distances under the final model's scaling.

    A held-out model still scores under a scaling of its own, so a held-out row is as strange to it as a fresh one.
    """

    @staticmethod
    def suits(pipeline: Pipeline, rows: int, readings: int) -> bool:
        wide = readings > MAX_RELATED_FEATURES and pipeline["preprocess"].pca is None
        return wide and rows <= _MOST_ROWS and pipeline["model"].needs_only_distances()

    def __init__(self, pipeline: Pipeline, X: np.ndarray, weights: np.ndarray, anomalies: np.ndarray) -> None:
        self._data, self._anomalies = with_anomalies(X, weights, anomalies), len(anomalies)
        step, model = pipeline["preprocess"], pipeline["model"]
        Z = step.fit(*self._data).apply(self._data[0])
        self._training = model.prepare(Z, *self._data[1:]).tabulated(Z[:0])[0]
        self.final = Scorer(step, model.fit_prepared(self._training).with_vectors(Z[model.support_]))

    def on_part(self, pipeline: Pipeline, chosen: np.ndarray) -> Scorer:
        """`chosen` is a mask over X."""
        chosen = np.r_[chosen, np.ones(self._anomalies, dtype=bool)]
        X, labels, weights = self._data
        step = pipeline["preprocess"].fit(X, labels, weights * chosen)
        model = pipeline["model"].fit_prepared(self._training.part(chosen))
        return Scorer(step, model.with_vectors(step.apply(X[chosen.nonzero()[0][model.support_]])))
