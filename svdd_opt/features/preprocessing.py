"""Scaling, whitening and PCA as one pipeline step that learns from the normal rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, is_classifier
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from svdd_opt.checks import SettingError, check_choice, check_count, check_number
from svdd_opt.features.drift import further_drift
from svdd_opt.features.gaps import MAX_RELATED_FEATURES
from svdd_opt.features.relevance import deviation_ratios, learn_weights
from svdd_opt.features.sample import MAD_TO_DEVIATION, Sample, counted, standardised
from svdd_opt.inputs import check_some_normal_weight, checked_rows, checked_weights, negative_rows
from svdd_opt.kernels import SQUARED_DISTANCE
from svdd_opt.solvers.gram import Term, pairwise, product
from svdd_opt.storage import State, save_model
from svdd_opt.threads import serial_blas

SCALINGS = ("none", "standard", "minmax", "symmetric", "robust", "whiten", "local", "asinh")
_NEIGHBOUR_ROWS = 1500
_FARTHEST = 1e100  # scaled values stop here, so that their squares stay finite


class Preprocessor(TransformerMixin, BaseEstimator):
    """z = ((u - shift_) * gain_) @ rotation_, where u = (x - center_) / scale_, or asinh of that if `compress_`.

    Parameters
    ----------
    scaling : "standard" (z-scores), "minmax" (0 to 1), "symmetric" (-1 to 1), "robust" (median and MAD), "none", or
        one that also decorrelates: "whiten" by the Ledoit-Wolf covariance, "local" by the covariance of the steps
        between near neighbours, "asinh" half-way, after drawing in values beyond about two standard deviations.
    pca : components to keep, or a share of the variance in (0, 1]; None keeps all features.
    unit_variance : scale the output to a total variance of 1, so that one range of gamma suits all data.
    emphasis : stretch each output by (the labelled anomalies' mean deviation / the normal rows') ** emphasis.
    negatives : whether `y == -1` marks anomalies, which the scaling then leaves out. False for a classifier.
    ignore_below : None lets `sample_weight` weigh each row in the medians, means and covariances. A number leaves out
        the rows with under that share of the median weight, and the others count equally.
    ordered : whether the rows are in time order. A sensor that drifts over them then counts less, as it may drift on.
    feature_weights : a number per feature, for how much it counts in a squared distance. They apply after the scaling
        and before PCA, and only their ratios matter.
    relevance : learn a weight per output by gradient, so that the labelled anomalies lie far from the normal rows, and
        apply it to this power: 0 for not at all, 1 in full.

    A constant column gets a scale far below its value, so that any change in it stands out.
    """

    save = save_model

    def __init__(
        self,
        scaling: str = "standard",
        pca: float | None = None,
        unit_variance: bool = False,
        emphasis: float = 0.0,
        negatives: bool = True,
        ignore_below: float | None = None,
        ordered: bool = False,
        feature_weights: ArrayLike | None = None,
        relevance: float = 0.0,
    ) -> None:
        self.scaling = scaling
        self.pca = pca
        self.unit_variance = unit_variance
        self.emphasis = emphasis
        self.negatives = negatives
        self.ignore_below = ignore_below
        self.ordered = ordered
        self.feature_weights = feature_weights
        self.relevance = relevance

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        check_choice("scaling", self.scaling, SCALINGS)
        rows = checked_rows(self, X, reset=True)
        weights = checked_weights(sample_weight, len(rows))
        anomalous = negative_rows(y if self.negatives else None, len(rows))
        normal = ~anomalous & (weights > 0)
        typical = self._typical(rows, weights * normal)

        varies = self._fit_scales(typical, rows, normal)
        U = typical.with_rows(self._scaled(typical.rows))
        centred = self.unit_variance or self.scaling not in ("none", "minmax", "symmetric")
        self.shift_ = U.mean() if centred else 0 * U.rows[0]
        self.gain_, self.rotation_ = np.ones(rows.shape[1]), None
        if self.scaling in ("whiten", "local", "asinh") and varies.sum() > 1:
            self.gain_[varies] = 1 / np.sqrt(U.with_rows(U.rows[:, varies]).variance())
            self.rotation_ = np.eye(rows.shape[1])
            standard = U.with_rows(((U.rows - self.shift_) * self.gain_)[:, varies])
            self.rotation_[np.ix_(varies, varies)] = self._decorrelation(standard)
        if self.feature_weights is not None:
            self._stretch(np.sqrt(_relative_weights(self.feature_weights, rows.shape[1])))
        if self.pca is not None:
            self._append(self._components(U.with_rows(self._project(U.rows))))
        if check_number("emphasis", self.emphasis, at_least=0) and anomalous.any():
            Z, anomalies = self._project(U.rows), self._project(self._scaled(rows[anomalous]))
            self._stretch(deviation_ratios(Z, anomalies) ** self.emphasis)
        if check_number("relevance", self.relevance, at_least=0) and anomalous.any():
            Z, anomalies = self._project(U.rows), self._project(self._scaled(rows[anomalous]))
            self._stretch(learn_weights(U.with_rows(Z), anomalies) ** (self.relevance / 2))
        may_drift = self.ordered and rows.shape[1] <= MAX_RELATED_FEATURES
        if self.unit_variance:
            self.gain_ /= np.sqrt(U.with_rows(self._project(U.rows, overwrite=not may_drift)).variance().sum()) or 1.0
        if may_drift:
            self._tolerate_drift(U.rows)
        return self

    def _typical(self, rows: np.ndarray, weights: np.ndarray) -> Sample:
        check_some_normal_weight(kept := weights > 0)
        if self.ignore_below is not None:
            kept = counted(weights, check_number("ignore_below", self.ignore_below, above=0, at_most=1))
        equal = self.ignore_below is not None or not np.ptp(weights[kept])
        return Sample(rows if kept.all() else rows[kept], None if equal else weights[kept])

    def _fit_scales(self, typical: Sample, rows: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """Set `center_`, `scale_` and `compress_`, and return which columns vary in the typical rows."""
        median = typical.median()
        deviation = typical.deviation(median)
        varies = deviation > 0
        self.compress_ = self.scaling == "asinh"
        self.center_, scale = median, 2 * deviation if self.compress_ else deviation
        if self.scaling in ("minmax", "symmetric"):
            self.center_, scale = typical.rows.min(axis=0), np.ptp(typical.rows, axis=0)
            if self.scaling == "symmetric":
                self.center_, scale = self.center_ + scale / 2, scale / 2
        elif self.scaling == "robust":
            mad = MAD_TO_DEVIATION * typical.with_rows(np.abs(typical.rows - median)).median()
            scale = np.where(mad > 1e-3 * deviation, mad, deviation)  # the MAD of a mostly constant column is 0
        if not varies.all():
            rare = Sample(rows[normal]).deviation(median)
            tiny = 0.01 * np.where(median != 0, np.abs(median), np.median(rare[rare > 0]) if rare.any() else 1.0)
            scale = np.where(varies, scale, np.where(rare > 0, rare, tiny))
        self.scale_ = scale
        if self.scaling == "none":
            self.center_, self.scale_ = np.zeros(len(scale)), np.ones(len(scale))
        return varies

    def _decorrelation(self, standard: Sample) -> np.ndarray:
        if self.scaling != "local":
            return _inverse_root(standard, 0.25 if self.scaling == "asinh" else 0.5)
        # Clusters inflate the overall covariance; steps between neighbours show the noise within them.
        few = standard.thinned(_NEIGHBOUR_ROWS)
        Z = few.rows
        rotation = _inverse_root(few.with_rows(_neighbour_steps(Z, Z)), 0.5)
        return _inverse_root(few.with_rows(_neighbour_steps(Z, product(Z, rotation))), 0.5)  # with better neighbours

    def _components(self, sample: Sample) -> np.ndarray:
        Z = sample.rows
        if isinstance(self.pca, float):
            wanted = check_number("pca, as a share of the variance,", self.pca, above=0, at_most=1) % 1 or None
        else:
            wanted = check_count("pca, as a number of components,", self.pca)
            if wanted > min(Z.shape):
                raise ValueError(f"pca can be at most {min(Z.shape)} for rows of shape {Z.shape}, got {wanted}.")
        if sample.weights is not None:  # PCA takes no weights, and centres its rows; mirrored ones stay as they are
            Z = sample.with_rows(Z - sample.mean()).stretched()
            Z = np.vstack([Z, -Z])
        with serial_blas():
            return PCA(wanted, svd_solver="full").fit(Z).components_.T

    def _tolerate_drift(self, U: np.ndarray) -> None:
        """Shrink the outputs as if further drift were part of their noise."""
        size = np.where(U.std(axis=0) > 0, U.std(axis=0), 1.0)
        with serial_blas():
            further = further_drift(U / size)
            if further is not None:
                mapping = (size * self.gain_)[:, None] * (
                    np.eye(len(size)) if self.rotation_ is None else self.rotation_
                )
                before = self._project(U).var(axis=0)
                values, vectors = np.linalg.eigh(mapping.T @ further @ mapping / before.mean())
                self._append((vectors / np.sqrt(1 + np.maximum(values, 0))) @ vectors.T)

    def _stretch(self, stretch: np.ndarray) -> None:
        if self.rotation_ is None:
            self.gain_ = self.gain_ * stretch
        else:
            self.rotation_ = self.rotation_ * stretch

    def _append(self, matrix: np.ndarray) -> None:
        self.rotation_ = np.ascontiguousarray(matrix if self.rotation_ is None else product(self.rotation_, matrix))

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        U = standardised(X, self.center_, self.scale_, _FARTHEST)
        return np.arcsinh(U, out=U) if self.compress_ else U

    def _project(self, U: np.ndarray, overwrite: bool = False) -> np.ndarray:
        Z = np.subtract(U, self.shift_, out=U if overwrite else None)
        Z *= self.gain_
        return Z if self.rotation_ is None else np.ascontiguousarray(product(Z, self.rotation_))

    def apply(self, X: ArrayLike) -> np.ndarray:
        """`transform`, always as an array, whatever `set_output` or scikit-learn's settings ask for."""
        return self._project(self._scaled(checked_rows(self, X, reset=False)), overwrite=True)

    def transform(self, X: ArrayLike) -> np.ndarray:
        return self.apply(X)

    def write_state(self) -> dict[str, object]:
        scales = {"center": self.center_, "scale": self.scale_, "compress": self.compress_}
        return scales | {"shift": self.shift_, "gain": self.gain_, "rotation": self.rotation_}

    def read_state(self, state: State) -> None:
        count = self.n_features_in_
        self.center_, self.scale_ = state.array("center", count), state.array("scale", count, positive=True)
        self.shift_, self.gain_ = state.array("shift", count), state.array("gain", count)
        self.rotation_ = state.array("rotation", count, None) if state.has("rotation") else None
        self.compress_ = state.of("compress", bool)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        if self.pca is not None and self.rotation_ is not None:
            return np.array([f"pc{number + 1}" for number in range(self.rotation_.shape[1])], dtype=object)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)


def _relative_weights(given: ArrayLike, count: int) -> np.ndarray:
    weights = np.asarray(given, dtype=np.float64)
    if weights.shape != (count,) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise SettingError(f"feature_weights needs {count} finite numbers, none negative and not all 0; got {given!r}.")
    return weights / weights.mean()


def _inverse_root(centred: Sample, power: float) -> np.ndarray:
    """The symmetric power of the shrunk covariance: each output stays as close to its own feature as it can."""
    with serial_blas():
        values, vectors = np.linalg.eigh(ledoit_wolf(centred.stretched(), assume_centered=True)[0])
        return (vectors / np.maximum(values / (values.mean() or 1.0), 1e-6) ** power) @ vectors.T


def _neighbour_steps(Z: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each row of Z minus its nearest other row, nearest as measured in `positions`."""
    distances = pairwise(Term(SQUARED_DISTANCE), positions, positions)
    distances[distances == 0] = np.inf
    # The first of the rows that tie, so that rounding, as after a change of units, picks no other.
    return Z - Z[(distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-9)).argmax(axis=1)]


def with_preprocessing(
    model: BaseEstimator, scaling: str = "standard", pca: float | None = None, **options: Any
) -> Pipeline:
    """A pipeline with the steps "preprocess" and "model"."""
    step = Preprocessor(scaling, pca, negatives=not is_classifier(model), **options)
    return Pipeline([("preprocess", step), ("model", model)])
