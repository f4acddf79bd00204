"""Scaling, whitening and PCA as one pipeline step that learns from the normal rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, is_classifier
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from svdd_opt.checks import check_choice, check_count, check_number
from svdd_opt.kernels import SQUARED_DISTANCE
from svdd_opt.models.inputs import checked_rows, checked_weights, negative_rows
from svdd_opt.models.storage import save_model
from svdd_opt.solvers.gram import Term, pairwise, product
from svdd_opt.threads import serial_blas

SCALINGS = ("none", "standard", "minmax", "robust", "whiten", "local", "asinh")
_NEIGHBOUR_ROWS = 1500
_FARTHEST = 1e100  # scaled values stop here, so that their squares stay finite


class Preprocessor(TransformerMixin, BaseEstimator):
    """z = ((u - shift_) * gain_) @ rotation_, where u = (x - center_) / scale_, or asinh of that if `compress_`.

    Parameters
    ----------
    scaling : "standard" (z-scores), "minmax", "robust" (median and MAD), "none", or one that also decorrelates:
        "whiten" by the Ledoit-Wolf covariance, "local" by the covariance of the steps between near neighbours,
        "asinh" half-way, after drawing in values beyond about two standard deviations.
    pca : components to keep, or a share of the variance in (0, 1]; None keeps all features.
    unit_variance : scale the output to a total variance of 1, so that one range of gamma suits all data.
    emphasis : stretch each output by (the labelled anomalies' mean deviation / the normal rows') ** emphasis.
    negatives : whether `y == -1` marks anomalies, which the scaling then leaves out. False for a classifier.

    Rows with under a tenth of the median weight are left out too. A constant column gets a scale far below its
    value, so that any change in it stands out.
    """

    save = save_model

    def __init__(
        self,
        scaling: str = "standard",
        pca: float | None = None,
        unit_variance: bool = False,
        emphasis: float = 0.0,
        negatives: bool = True,
    ) -> None:
        self.scaling = scaling
        self.pca = pca
        self.unit_variance = unit_variance
        self.emphasis = emphasis
        self.negatives = negatives

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_choice("scaling", self.scaling, SCALINGS)
        X = checked_rows(self, X, reset=True)
        weights = checked_weights(sample_weight, len(X))
        anomalous = negative_rows(y if self.negatives else None, len(X))
        normal = ~anomalous & (weights > 0)
        typical = X[normal & (weights >= np.median(weights[normal]) / 10)]

        varies = self._fit_scales(typical, X[normal])
        U = self._scaled(typical)
        self.shift_ = U.mean(axis=0) if self.unit_variance or self.scaling not in ("none", "minmax") else 0 * U[0]
        self.gain_, self.rotation_ = np.ones(X.shape[1]), None
        if self.scaling in ("whiten", "local", "asinh") and varies.sum() > 1:
            self.gain_[varies] = 1 / U[:, varies].std(axis=0)
            self.rotation_ = np.eye(X.shape[1])
            self.rotation_[np.ix_(varies, varies)] = self._decorrelation(((U - self.shift_) * self.gain_)[:, varies])
        if self.pca is not None:
            self._append(self._components(self._project(U)))
        if check_number("emphasis", self.emphasis, at_least=0) and anomalous.any():
            self._emphasise(self._project(U), self._project(self._scaled(X[anomalous])))
        if self.unit_variance:
            self.gain_ /= np.sqrt(self._project(U).var(axis=0).sum()) or 1.0
        return self

    def _fit_scales(self, typical: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """Set `center_`, `scale_` and `compress_`, and return which columns vary in the typical rows."""
        median = np.median(typical, axis=0)
        deviation = _deviation(typical, median)
        varies = deviation > 0
        self.compress_ = self.scaling == "asinh"
        self.center_, scale = median, 2 * deviation if self.compress_ else deviation
        if self.scaling == "minmax":
            self.center_, scale = typical.min(axis=0), np.ptp(typical, axis=0)
        elif self.scaling == "robust":
            mad = 1.4826 * np.median(np.abs(typical - median), axis=0)
            scale = np.where(mad > 1e-3 * deviation, mad, deviation)  # the MAD of a mostly constant column is 0
        if not varies.all():
            rare = _deviation(normal, median)
            tiny = 0.01 * np.where(median != 0, np.abs(median), np.median(rare[rare > 0]) if rare.any() else 1.0)
            scale = np.where(varies, scale, np.where(rare > 0, rare, tiny))
        self.scale_ = scale
        if self.scaling == "none":
            self.center_, self.scale_ = np.zeros(len(scale)), np.ones(len(scale))
        return varies

    def _decorrelation(self, Z: np.ndarray) -> np.ndarray:
        if self.scaling != "local":
            return _inverse_root(Z, 0.25 if self.scaling == "asinh" else 0.5)
        # Clusters inflate the overall covariance; steps between neighbours show the noise within them.
        Z = Z[:: -(-len(Z) // _NEIGHBOUR_ROWS)]
        rotation = _inverse_root(_neighbour_steps(Z, Z), 0.5)
        return _inverse_root(_neighbour_steps(Z, product(Z, rotation)), 0.5)  # again, with better neighbours

    def _components(self, Z: np.ndarray) -> np.ndarray:
        if isinstance(self.pca, float):
            wanted = check_number("pca, as a share of the variance,", self.pca, above=0, at_most=1) % 1 or None
        else:
            wanted = check_count("pca, as a number of components,", self.pca)
            if wanted > min(Z.shape):
                raise ValueError(f"pca can be at most {min(Z.shape)} for rows of shape {Z.shape}, got {wanted}.")
        with serial_blas():
            return PCA(wanted, svd_solver="full").fit(Z).components_.T

    def _emphasise(self, Z: np.ndarray, anomalies: np.ndarray) -> None:
        usual = np.abs(Z).mean(axis=0)
        # Two rows' worth of normal deviation steadies the ratio when anomalies are few.
        seen = (np.abs(anomalies).sum(axis=0) + 2 * usual) / (len(anomalies) + 2)
        stretch = np.clip(np.divide(seen, usual, out=np.ones(len(usual)), where=usual > 1e-9), 0.5, 5) ** self.emphasis
        if self.rotation_ is None:
            self.gain_ = self.gain_ * stretch
        else:
            self.rotation_ = self.rotation_ * stretch

    def _append(self, matrix: np.ndarray) -> None:
        self.rotation_ = np.ascontiguousarray(matrix if self.rotation_ is None else product(self.rotation_, matrix))

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            U = (X - self.center_) / self.scale_
        np.clip(U, -_FARTHEST, _FARTHEST, out=U)
        return np.arcsinh(U) if self.compress_ else U

    def _project(self, U: np.ndarray) -> np.ndarray:
        Z = (U - self.shift_) * self.gain_
        return Z if self.rotation_ is None else np.ascontiguousarray(product(Z, self.rotation_))

    def transform(self, X: Any) -> np.ndarray:
        return self._project(self._scaled(checked_rows(self, X, reset=False)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        if self.pca is not None and self.rotation_ is not None:
            return np.array([f"pc{number + 1}" for number in range(self.rotation_.shape[1])], dtype=object)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)


def _deviation(X: np.ndarray, median: np.ndarray) -> np.ndarray:
    """Standard deviations that neither overflow nor underflow; 0 for a column that varies by rounding alone."""
    reach = np.abs(X / 2 - median / 2).max(axis=0)
    varies = reach > 1e-14 * np.abs(median)
    return np.where(varies, 2 * reach * ((X / 2 - median / 2) / np.where(varies, reach, 1.0)).std(axis=0), 0.0)


def _inverse_root(centred: np.ndarray, power: float) -> np.ndarray:
    """The symmetric power of the shrunk covariance: each output stays as close to its own feature as it can."""
    with serial_blas():
        values, vectors = np.linalg.eigh(ledoit_wolf(centred, assume_centered=True)[0])
        return (vectors / np.maximum(values / (values.mean() or 1.0), 1e-6) ** power) @ vectors.T


def _neighbour_steps(Z: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each row of Z minus its nearest other row, nearest as measured in `positions`."""
    distances = pairwise(Term(SQUARED_DISTANCE), positions, positions)
    distances[distances == 0] = np.inf
    # The first of the rows that tie, so that rounding, as after a change of units, picks no other.
    return Z - Z[(distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-9)).argmax(axis=1)]


def with_preprocessing(model: Any, scaling: str = "standard", pca: float | None = None, **options: Any) -> Pipeline:
    """A pipeline with the steps "preprocess" and "model"."""
    step = Preprocessor(scaling, pca, negatives=not is_classifier(model), **options)
    return Pipeline([("preprocess", step), ("model", model)])
