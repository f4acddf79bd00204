"""One way to read any detector: ours, scikit-learn's or PyOD's, bare or at the end of a pipeline."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


@runtime_checkable
class Ranks(Protocol):
    """A detector with scores that never tie far from the data, and that mean the same from one fit to the next."""

    def rank_scores(self, X: ArrayLike) -> np.ndarray: ...


@runtime_checkable
class LearnsFromAnomalies(Protocol):
    """A detector whose `fit` takes rows with the label -1 as negative examples, at this cost."""

    C_negative: float | None


@runtime_checkable
class Wraps(Protocol):
    """A fitted detector that is built around another."""

    def wrapped(self) -> BaseEstimator: ...


@runtime_checkable
class FollowsPyOD(Protocol):
    """PyOD's detectors, and those written to its interface, score anomalies high. Only they have this method."""

    def predict_confidence(self, X: ArrayLike) -> np.ndarray: ...


def last_step(estimator: BaseEstimator) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def through_steps(estimator: BaseEstimator, X: ArrayLike) -> tuple[Any, Any]:
    """The last step of a fitted pipeline, and X as that step sees it."""
    while isinstance(estimator, Pipeline):
        X, estimator = estimator[:-1].transform(X) if len(estimator) > 1 else X, estimator[-1]
    return estimator, X


def _follows_pyod(detector: object) -> bool:
    return issubclass(type(detector), FollowsPyOD)


def is_detector(estimator: BaseEstimator) -> bool:
    final = last_step(estimator)
    return _follows_pyod(final) or (hasattr(final, "__sklearn_tags__") and is_outlier_detector(final))


def normality(detector: BaseEstimator, X: ArrayLike) -> np.ndarray:
    """A score per row; higher is more normal."""
    final, rows = through_steps(detector, X)
    if isinstance(final, Ranks):
        return final.rank_scores(rows)
    if _follows_pyod(final):
        return -np.ravel(final.decision_function(rows))
    return np.ravel((final.score_samples if hasattr(final, "score_samples") else final.decision_function)(rows))


def decisions(detector: BaseEstimator, X: ArrayLike) -> np.ndarray:
    """A score per row that is negative where the detector alarms."""
    final, rows = through_steps(detector, X)
    scores = np.ravel(final.decision_function(rows))
    return final.threshold_ - scores if _follows_pyod(final) else scores


def fit_steps(estimator: BaseEstimator, X: ArrayLike, y: np.ndarray | None, weights: np.ndarray | None) -> Any:
    """Fit in place, with the weights going to every step that takes them, whatever scikit-learn's routing settings."""

    def options(step: BaseEstimator) -> dict[str, np.ndarray]:
        return {"sample_weight": weights} if weights is not None and has_fit_parameter(step, "sample_weight") else {}

    final = estimator
    while isinstance(final, Pipeline):
        for _, step in final.steps[:-1]:
            X = X if step in (None, "passthrough") else step.fit_transform(X, y, **options(step))
        final = final[-1]
    if weights is not None and not options(final):
        raise ValueError(f"{type(final).__name__} takes no sample weights.")
    final.fit(X, y, **options(final))
    return estimator


def innermost(detector: BaseEstimator) -> Any:
    """The model inside all pipelines and wrappers."""
    final = last_step(detector)
    return innermost(final.wrapped()) if isinstance(final, Wraps) else final


def support_share(detector: BaseEstimator) -> float:
    """The share of its training rows that a fitted support vector detector keeps; NaN for any other."""
    model = innermost(detector)
    if hasattr(model, "training_scores_"):
        return len(model.support_) / len(model.training_scores_)
    model = getattr(model, "detector_", model)  # PyOD keeps scikit-learn's there
    return len(model.support_) / model.shape_fit_[0] if hasattr(model, "shape_fit_") else np.nan
