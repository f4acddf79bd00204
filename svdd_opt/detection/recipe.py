"""TunedSVDD's model and default space."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from svdd_opt.features.preprocessing import with_preprocessing
from svdd_opt.features.sample import SLIGHT_WEIGHT
from svdd_opt.models.detectors import fit_steps
from svdd_opt.models.svdd import SVDD
from svdd_opt.search.space import Choice, Dimension, Float, Params, SearchSpace
from svdd_opt.tuning.label_free import MAX_DECORRELATED_FEATURES
from svdd_opt.tuning.spaces import kernel_space, with_bounds


def pipeline(kernel: Any, pca: float | None) -> Pipeline:
    # A large nu spreads the support over the data, so that no single row carries much of the score.
    # Labelled anomalies steer the scaling only: as negatives they would break the logarithmic score.
    model = SVDD(kernel[0] if isinstance(kernel, list | tuple) else kernel, gamma=8.0, nu=0.8, C_negative=0.0)
    return with_preprocessing(model, pca=pca, unit_variance=True, ignore_below=SLIGHT_WEIGHT)


def space(
    kernel: Any, features: int, anomalies: int, given: Mapping[str, Any] | None, bounds: Mapping[str, Any]
) -> SearchSpace:
    if given is not None:
        return with_bounds(SearchSpace(given), bounds)
    dimensions: dict[str, Dimension] = kernel_space(kernel)
    if kernel in ("gaussian", "rbf", "laplacian"):
        # Narrower kernels learn the anomalies hidden in the training rows, and pseudo-anomalies cannot reveal that.
        dimensions["gamma"] = Float(2.0, 32.0 if anomalies else 16.0, log=True)
    decorrelating = ["whiten", "local", "asinh"] if features <= MAX_DECORRELATED_FEATURES else []
    dimensions["scaling"] = Choice(["standard", "minmax", *decorrelating])
    if anomalies:
        dimensions["emphasis"] = Choice([0.0, 0.5, 1.0])
    return with_bounds(dimensions, bounds)


def fit(objective: Any, params: Params, X: np.ndarray, weights: np.ndarray, anomalies: np.ndarray) -> Pipeline:
    """The pipeline with these parameters, fitted as in the objective's folds."""
    labels = np.r_[np.ones(len(X)), -np.ones(len(anomalies))]
    weights = np.r_[weights, np.ones(len(anomalies))]
    model = objective.configured(params)
    return fit_steps(model, np.vstack([X, anomalies]), labels, weights)
