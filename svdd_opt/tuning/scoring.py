"""From a fitted model and labelled rows to the value of a metric."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from svdd_opt.checks import SettingError
from svdd_opt.models.detectors import FollowsPyOD, Ranks, decisions, support_share, through_steps
from svdd_opt.models.svdd import SVDD
from svdd_opt.tuning.conventions import version_1_scores
from svdd_opt.tuning.fitting import Rows
from svdd_opt.tuning.metrics import Metric


@dataclass(frozen=True)
class Scoring:
    metric: Metric
    classes: np.ndarray | None  # None for a detector
    ranked_by_distance: bool | None = None  # set only for a journal of 0.1.0, which had two kinds of SVDD

    def output(self, model: BaseEstimator, X: Rows, pooled: bool = False) -> np.ndarray:
        """What the metric needs. For a detector, 1 means anomaly and a higher score is more anomalous.

        Outputs that are `pooled` with those of other fits are measured from the model's own boundary.
        """
        if self.metric.needs == "support":
            if math.isnan(share := support_share(model)):
                raise SettingError("The metric support_share needs an SVDD or a one-class SVM.")
            return np.full(np.shape(X)[0], share)
        if self.classes is None:
            return self._detector_output(*through_steps(model, X), pooled)
        if self.metric.needs == "predictions" or not is_classifier(model):
            return model.predict(X)
        if hasattr(model, "decision_function"):
            return model.decision_function(X)
        probabilities = model.predict_proba(X)
        return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities

    def _detector_output(self, detector: BaseEstimator, X: Rows, pooled: bool) -> np.ndarray:
        if self.metric.needs == "predictions":
            alarms = detector.predict(X) == (1 if isinstance(detector, FollowsPyOD) else -1)
            return alarms.astype(int)
        if self.ranked_by_distance is not None and isinstance(detector, SVDD):
            return version_1_scores(detector, X, self.ranked_by_distance)
        if issubclass(type(detector), Ranks) and not (pooled or self.metric.custom):
            return -detector.rank_scores(X)
        return -decisions(detector, X)

    def measure(self, y: np.ndarray, output: np.ndarray, weights: np.ndarray) -> float:
        truth = (y == -1).astype(int) if self.classes is None else y
        if self.metric.custom:
            return float(self.metric.function(truth, output))
        if self.classes is not None:
            truth = np.searchsorted(self.classes, truth)
            output = np.searchsorted(self.classes, output) if self.metric.needs == "predictions" else output
        return self.metric.function(truth, output, weights)

    def score(self, model: BaseEstimator, X: Rows, y: np.ndarray) -> float:
        if self.metric.needs == "estimator":
            return float(self.metric.function(model, X, y))
        return self.measure(np.asarray(y), self.output(model, X), np.ones(len(y)))
