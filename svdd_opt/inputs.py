"""Checking the arrays that estimators receive."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from svdd_opt.solvers.gram import as_rows


def checked_rows(estimator: BaseEstimator, X: object, *, reset: bool, **options: Any) -> Any:
    """scikit-learn's `validate_data`, skipped for plain finite arrays: it costs more than a small fit."""
    if not reset and not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    if (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.ndim == 2
        and X.size
        and not hasattr(estimator, "feature_names_in_")
        and (reset or X.shape[1] == estimator.n_features_in_)
        and np.isfinite(X).all()
    ):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        return as_rows(X)
    X = validate_data(estimator, X, reset=reset, dtype=np.float64, order="C", **options)
    return as_rows(X) if isinstance(X, np.ndarray) else X


def checked_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight needs one value per row: expected shape {(count,)}, got {weights.shape}.")
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        place = valid.argmin()
        raise ValueError(f"A sample weight must be finite and not negative, got {weights[place]:g} at index {place}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give at least one row a weight above zero.")
    return weights


def check_some_normal_weight(weighted_normal: np.ndarray) -> None:
    if not weighted_normal.any():
        raise ValueError("Every normal row has a sample weight of zero. Give at least one a weight above zero.")


def negative_rows(y: ArrayLike | None, count: int) -> np.ndarray:
    """Only the label -1 marks a negative example; scikit-learn's checks pass any other label as normal."""
    if y is None:
        return np.zeros(count, dtype=bool)
    labels = np.asarray(y).ravel()
    if len(labels) != count:
        raise ValueError(f"y needs one label per row: got {len(labels)} labels for {count} rows.")
    negative = np.asarray(labels == -1, dtype=bool)
    if negative.all():
        raise ValueError("There are no normal rows: every label is -1. Label the normal rows +1.")
    return negative
