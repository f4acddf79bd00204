"""CalibratedDetector: a held-out limit and p-values for any detector."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import _num_samples, check_is_fitted, validate_data

from svdd_opt.detection import folds
from svdd_opt.detection.backtest import Backtest
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.features.drift import drifting_sensors
from svdd_opt.inputs import checked_weights, negative_rows
from svdd_opt.models.detectors import LearnsFromAnomalies, Ranks, fit_steps, is_detector, last_step, normality
from svdd_opt.storage import State

_SHARED_ROWS = 300  # on which a fold's scores are compared with the final model's
_SAME_RANKING = 0.9  # the correlation from which two models differ in their scores' units alone


class CalibratedDetector(LimitedDetector):
    """Fit any detector, and set its limit so that a known share of fresh normal rows alarms.

    Parameters
    ----------
    estimator : a detector of ours, scikit-learn's or PyOD's, or a pipeline that ends in one. It is cloned.
    false_alarm_rate : the share of fresh normal rows that may alarm. `set_params` moves it without refitting.
    cv : the folds whose held-out scores set the limit, as in `ModelObjective`; a number means contiguous folds.
        By default there are ten, with gaps between them if the rows are in time order.

    Attributes
    ----------
    estimator_ : the detector, fitted on all rows.
    offset_, calibration_scores_ : the limit, and the sorted scores of which it is a quantile.
    """

    def __init__(self, estimator: BaseEstimator, false_alarm_rate: float = 0.05, cv: object = None) -> None:
        self.estimator = estimator
        self.false_alarm_rate = false_alarm_rate
        self.cv = cv

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """`y == -1` marks known anomalies. They never set the limit, and only SVDD trains on them."""
        self._rate()
        if not is_detector(self.estimator):
            raise ValueError(f"CalibratedDetector takes an anomaly detector, got {self.estimator!r}.")
        rows = indexable(X if hasattr(X, "__getitem__") else np.asarray(X))[0]
        anomalous = negative_rows(y, _num_samples(rows))
        weights, signs = checked_weights(sample_weight, len(anomalous)), np.where(anomalous, -1, 1)
        normal = ~anomalous & (weights > 0)
        trainable = weights > 0 if isinstance(last_step(self.estimator), LearnsFromAnomalies) else normal

        def fit_on(positions: np.ndarray) -> BaseEstimator:
            used = positions[trainable[positions]]
            labels = signs[used] if anomalous[used].any() else None  # PyOD warns about any labels
            given = None if sample_weight is None else weights[used]
            return fit_steps(clone(self.estimator), _safe_indexing(rows, used), labels, given)

        self.estimator_ = fit_on(np.arange(len(signs)))
        validate_data(self, rows, skip_check_array=True)
        if normal.sum() < 2:
            raise ValueError(f"A held-out limit needs at least 2 normal rows, got n_samples={normal.sum()}.")
        numbers = _numbers(_safe_indexing(rows, normal.nonzero()[0]))
        ordered = self.cv is None and folds.is_ordered(numbers)
        splits = (
            folds.contiguous_folds(len(signs), ordered) if self.cv is None else folds.given_folds(self.cv, rows, signs)
        )

        def held_out(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            model, shared = fit_on(train), train[normal[train]]
            scores = normality(model, _safe_indexing(rows, test[normal[test]]))
            return self._in_final_units(scores, model, _safe_indexing(rows, shared[:: -(-len(shared) // _SHARED_ROWS)]))

        def held_out_of(splits: list[folds.Split]) -> list[np.ndarray]:
            return [held_out(train, test) for train, test in splits if normal[train].any() and normal[test].any()]

        if not (scores := held_out_of(splits)):
            raise ValueError("No fold of cv has normal rows on both its training and its test side.")
        forecasts = held_out_of(folds.halves(len(signs))) if ordered else []
        return self._set_limit(
            Backtest.of(scores, "folds", ordered, forecasts, ordered and bool(drifting_sensors(numbers).any()))
        )

    def _in_final_units(self, scores: np.ndarray, model: BaseEstimator, shared: ArrayLike) -> np.ndarray:
        """Some scores, such as the one-class SVM's, grow with the count of training rows, and a fold has fewer."""
        if isinstance(last_step(model), Ranks):
            return scores
        own, final = normality(model, shared), normality(self.estimator_, shared)
        if not (own.std() > 0 and final.std() > 0 and np.corrcoef(own, final)[0, 1] > _SAME_RANKING):
            return scores
        return final.mean() + (scores - own.mean()) * final.std() / own.std()

    def calibrate(self, X_normal: ArrayLike) -> Self:
        """Set the limit and the p-values from a separate run of normal rows. The model stays as it is."""
        scores = self.score_samples(X_normal)
        ordered = folds.is_ordered(scores[:, None])
        return self._set_limit(Backtest.of(folds.blocks(scores, ordered), "separate run", ordered))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Higher is more normal."""
        check_is_fitted(self)
        return normality(self.estimator_, X)

    def wrapped(self) -> BaseEstimator:
        return self.estimator_

    def write_params(self) -> dict[str, Any]:
        return self.get_params(deep=False) | {"cv": folds.storable(self.cv)}

    @classmethod
    def read_params(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored

    def write_state(self) -> dict[str, object]:
        return super().write_state() | {"estimator": self.estimator_}

    def read_state(self, state: State) -> None:
        super().read_state(state)
        self.estimator_ = state.of("estimator", BaseEstimator)
        for step in self.estimator_ if isinstance(self.estimator_, Pipeline) else [self.estimator_]:
            if isinstance(step, BaseEstimator):
                check_is_fitted(step)


def _numbers(rows: Any) -> np.ndarray:
    """The numeric columns of any table; none of a sparse matrix, whose rows are rarely a record in time."""
    values = np.asarray(rows.select_dtypes("number") if hasattr(rows, "select_dtypes") else rows)
    return (
        values.astype(float) if values.ndim == 2 and values.dtype.kind in "biuf" else np.empty((_num_samples(rows), 0))
    )
