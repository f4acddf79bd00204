"""The named metrics. scikit-learn's versions spend longer checking their input than a small fit takes.

Each takes `truth` (n,) and `output` as class numbers or scores, and a weight per row. With two classes, class 1 is
positive. With more, scores have a column per class, and the classes count equally.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Literal

import numpy as np

from svdd_opt.checks import check_choice


def _by_score(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of positive and of other rows at each distinct score, from the highest down."""
    if np.isnan(scores).any():
        raise ValueError("The model's scores hold NaN.")
    levels = np.unique(-scores, return_inverse=True)[1]
    return np.bincount(levels, weights * positive), np.bincount(levels, weights * ~positive)


def _one_against_rest(binary: Callable[[np.ndarray, np.ndarray], float]) -> Callable[..., float]:
    @wraps(binary, assigned=("__module__", "__name__", "__qualname__"))  # so that it pickles by name
    def metric(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
        columns = [(1, scores)] if scores.ndim == 1 else enumerate(scores.T)
        return float(np.mean([binary(*_by_score(truth == number, column, weights)) for number, column in columns]))

    return metric


@_one_against_rest
def roc_auc(hits: np.ndarray, others: np.ndarray) -> float:
    return (others * (hits.cumsum() - hits / 2)).sum() / (hits.sum() * others.sum())


@_one_against_rest
def average_precision(hits: np.ndarray, others: np.ndarray) -> float:
    return (hits * hits.cumsum() / np.maximum((hits + others).cumsum(), 1e-300)).sum() / hits.sum()


def accuracy(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(truth == predicted, weights=weights))


def balanced_accuracy(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    return float(np.mean(np.bincount(truth, weights * (truth == predicted)) / np.bincount(truth, weights)))


def f1(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    both = np.bincount(np.r_[truth, predicted], np.r_[weights, weights])
    scores = 2 * np.bincount(truth, weights * (truth == predicted), len(both)) / both
    return float(scores[1] if len(scores) == 2 else scores.mean())


def g_mean(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """The geometric mean of the classes' recalls."""
    recalls = np.bincount(truth, weights * (truth == predicted)) / np.bincount(truth, weights)
    return float(recalls.prod() ** (1 / len(recalls)))


def mcc(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Matthews' correlation, from -1 to 1; 0 if one class alone is predicted."""
    classes, shares = max(truth.max(), predicted.max()) + 1, weights / weights.sum()
    true, said = np.bincount(truth, shares, classes), np.bincount(predicted, shares, classes)
    if min(np.count_nonzero(true), np.count_nonzero(said)) < 2:
        return 0.0
    return float((shares[truth == predicted].sum() - true @ said) / np.sqrt((1 - true @ true) * (1 - said @ said)))


MetricLike = str | Callable[..., float]


@dataclass(frozen=True)
class Metric:
    """A measure of a fitted model; higher is better."""

    function: Callable[..., float]
    needs: Literal["scores", "predictions", "support", "estimator"]  # the last for a scikit-learn scorer
    custom: bool = False


METRICS = {
    "roc_auc": Metric(roc_auc, "scores"),
    "average_precision": Metric(average_precision, "scores"),
    "accuracy": Metric(accuracy, "predictions"),
    "balanced_accuracy": Metric(balanced_accuracy, "predictions"),
    "f1": Metric(f1, "predictions"),
    "mcc": Metric(mcc, "predictions"),
    "g_mean": Metric(g_mean, "predictions"),
}


def _recall_of(wanted: int) -> Callable[..., float]:
    def recall(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
        if truth.max() > 1:
            raise ValueError("Misses and false alarms need two classes.")
        return float(np.average(predicted == wanted, weights=weights * (truth == wanted)))

    return recall


# Shares to keep low, to trade against another metric. As a metric each is 1 minus the share, which is then the loss.
SHARES = {
    "miss_rate": Metric(_recall_of(1), "predictions"),
    "false_alarm_rate": Metric(_recall_of(0), "predictions"),
    "support_share": Metric(lambda _, shares, weights: 1 - float(np.average(shares, weights=weights)), "support"),
}


def find_metric(metric: MetricLike) -> Metric:
    """A name, a scorer (estimator, X, y), or a function (y_true, y_score); one that says `y_pred` gets predictions."""
    if not callable(metric):
        return (METRICS | SHARES)[check_choice("metric", metric, METRICS | SHARES)]
    required = [
        parameter.name
        for parameter in inspect.signature(metric).parameters.values()
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    if len(required) != 2:
        return Metric(metric, "estimator", custom=True)
    return Metric(metric, "predictions" if "pred" in required[1] else "scores", custom=True)
