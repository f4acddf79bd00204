"""The evaluation summary of a fitted detector on labelled rows."""

import math
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from svdd_opt.data.labels import read_labels
from svdd_opt.models.detectors import decisions, innermost, is_detector, support_share
from svdd_opt.tuning.metrics import roc_auc


@dataclass(frozen=True)
class Evaluation:
    """Anomalies are the positive class. A figure that the rows cannot give is NaN."""

    normal_label: str
    rows: int
    anomalies: int
    accuracy: float
    error_rate: float
    auroc: float
    sensitivity: float
    specificity: float
    precision: float
    recall: float
    alarms: int
    false_alarm_rate: float
    support_vectors: int
    support_share: float
    iterations: int
    fit_seconds: float
    score_seconds: float
    positive_class: str = "anomaly"

    def __str__(self) -> str:
        lines = {
            "Positive class": f"anomaly (every label but {self.normal_label!r})",
            "Rows": f"{self.rows:,}, of which {self.anomalies:,} anomalies",
            "Accuracy": f"{self.accuracy:.2%} (error rate {self.error_rate:.2%})",
            "AUROC": f"{self.auroc:.4f}",
            "Sensitivity, recall": f"{self.recall:.2%}, at a false-alarm rate of {self.false_alarm_rate:.2%}",
            "Specificity": f"{self.specificity:.2%}",
            "Precision": f"{self.precision:.2%} of {self.alarms:,} alarms",
            "Support vectors": f"{self.support_vectors:,} ({self.support_share:.1%} of the training rows)",
            "Iterations": f"{self.iterations:,}",
            "Time": f"{self.fit_seconds:.3g} s to fit, {self.score_seconds:.3g} s to score",
        }
        if math.isnan(self.support_share):
            del lines["Support vectors"], lines["Iterations"]
        if math.isnan(self.fit_seconds):
            lines["Time"] = f"{self.score_seconds:.3g} s to score"
        return "\n".join(f"{name:<20} {text}".replace("nan%", "n/a") for name, text in lines.items())


def _share(hits: np.ndarray) -> float:
    return float(hits.mean()) if len(hits) else math.nan


def evaluate(detector: BaseEstimator, X: ArrayLike, y: ArrayLike, normal_label: object = None) -> Evaluation:
    """Measure a detector (ours, scikit-learn's or PyOD's), bare or in a pipeline, on rows with labels."""
    if not is_detector(detector):
        raise ValueError(
            f"evaluate takes a detector, got {type(detector).__name__}. For a classifier, use its score()."
        )
    check_consistent_length(X, y)
    labels = read_labels(y, normal_label, trust_signs=True, must_occur=False)
    start = time.perf_counter()
    margins = decisions(detector, X)
    seconds = time.perf_counter() - start
    anomalous, alarm, model = labels.signs < 0, margins < 0, innermost(detector)
    both_classes = 0 < anomalous.sum() < len(anomalous)
    return Evaluation(
        normal_label=labels.normal,
        rows=len(alarm),
        anomalies=int(anomalous.sum()),
        accuracy=_share(alarm == anomalous),
        error_rate=_share(alarm != anomalous),
        auroc=roc_auc(anomalous, -margins, np.ones(len(alarm))) if both_classes else math.nan,
        sensitivity=_share(alarm[anomalous]),
        specificity=_share(~alarm[~anomalous]),
        precision=_share(anomalous[alarm]),
        recall=_share(alarm[anomalous]),
        alarms=int(alarm.sum()),
        false_alarm_rate=_share(alarm[~anomalous]),
        support_vectors=len(getattr(model, "support_", ())),
        support_share=support_share(detector),
        iterations=int(np.sum(getattr(model, "n_iter_", 0))),
        fit_seconds=getattr(model, "fit_seconds_", math.nan),
        score_seconds=seconds,
    )
