"""A study's best parameters as a model to use: fitted, with a held-out limit, and taking raw rows."""

from collections.abc import Sequence
from copy import copy

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing

from svdd_opt.detection.calibrated import CalibratedDetector
from svdd_opt.models.detectors import fit_steps, last_step
from svdd_opt.models.linear_svm import LinearSVM
from svdd_opt.search import Study
from svdd_opt.search.space import Params
from svdd_opt.tuning import ModelObjective


def best_model(study: Study, false_alarm_rate: float = 0.05) -> BaseEstimator:
    """The winner of a study on a `ModelObjective`, fitted on all its rows.

    A detector comes as a `CalibratedDetector`, since a ranking metric leaves the model's own boundary untuned.
    A `LinearSVM` has its hyperplane in the units of the raw rows.
    """
    objective = study.objective
    if not isinstance(objective, ModelObjective):
        raise ValueError("best_model needs a study of a ModelObjective. For any other, use study.best.params.")
    rows = np.arange(len(objective.y))
    if objective.is_detector:  # anomalies on which no fold trains may be made up
        rows = np.union1d(rows[objective.y == 1], np.concatenate([train for train, _ in objective.splits]))
    return winner(objective, study.best.params, rows, false_alarm_rate, objective.columns)


def winner(
    objective: ModelObjective,
    params: Params,
    rows: np.ndarray,
    false_alarm_rate: float,
    columns: Sequence[str] | None = None,
    classes: np.ndarray | None = None,
) -> BaseEstimator:
    """`columns` names the features. `classes` are the rows' labels, as a classifier should predict them."""
    model = objective.configured(params)
    rows = objective.training.trainable(rows, last_step(model))
    X, y = _safe_indexing(objective.X, rows), objective.y[rows]
    if columns is not None and isinstance(X, np.ndarray):
        X = pd.DataFrame(X, columns=columns)
    weights = None if objective.sample_weight is None else objective.sample_weight[rows]
    if objective.is_detector:
        return CalibratedDetector(model, false_alarm_rate).fit(X, y, weights)
    fitted = fit_steps(model, X, y if classes is None else classes, weights)
    return _in_raw_units(fitted, X) if isinstance(last_step(fitted), LinearSVM) else fitted


def _in_raw_units(pipeline: BaseEstimator, X: np.ndarray | pd.DataFrame) -> BaseEstimator:
    """A bare `LinearSVM` that decides as the pipeline does; the pipeline itself if its steps bend the plane."""
    rows, machine = np.asarray(X), copy(last_step(pipeline))
    if rows.ndim != 2 or rows.dtype.kind not in "biuf" or not np.isfinite(rows).all():
        return pipeline

    def decide(points: np.ndarray) -> np.ndarray:
        named = pd.DataFrame(points, columns=X.columns) if isinstance(X, pd.DataFrame) else points
        return pipeline.decision_function(named).reshape(len(points), -1)

    centre, steps = rows.mean(axis=0), np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1.0)
    at_centre = decide(centre[None])
    machine.coef_ = (decide(centre + np.diag(steps)) - at_centre).T / steps
    machine.intercept_ = at_centre[0] - machine.coef_ @ centre
    if not np.allclose(rows @ machine.coef_.T + machine.intercept_, decide(rows), rtol=1e-6, atol=1e-6):
        return pipeline
    with np.errstate(divide="ignore"):
        margins = 2 / np.linalg.norm(machine.coef_, axis=1)
    machine.margin_ = float(margins[0]) if len(margins) == 1 else margins
    machine.support_vectors_, machine.n_features_in_ = rows[machine.support_].astype(float), rows.shape[1]
    vars(machine).pop("feature_names_in_", None)
    if hasattr(pipeline, "feature_names_in_"):
        machine.feature_names_in_ = pipeline.feature_names_in_
    return machine
