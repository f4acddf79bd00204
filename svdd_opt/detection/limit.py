"""From held-out scores to an alarm limit and p-values. Higher scores are more normal throughout."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from svdd_opt.checks import check_number
from svdd_opt.storage import State, save_model

ROUNDING = 1e-6  # scores this close count as equal, so that a repeat of a held-out row does not alarm
_LOWEST = -1e300  # stands for a held-out score that overflowed
_ODD_FOLDS = 2  # so many folds may hold something that the others lack
_ODD_REACH = 2.0  # and may lie this many times as far from the median as the rest


def alarm_rank(rate: float, count: int) -> int:
    """A row alarms below the k-th lowest of `count` held-out scores: a fresh one with chance k / (count + 1)."""
    return min(math.floor(rate * (count + 1) + 1e-9), count)


def p_values(sorted_scores: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of held-out normal rows, the row itself counted in, that score no higher; 0 for a score of -inf."""
    no_higher = np.searchsorted(sorted_scores, scores + ROUNDING, side="right")
    return np.where(scores == -np.inf, 0.0, (1 + no_higher) / (len(sorted_scores) + 1))


def rate_interval(rank: int, count: int) -> tuple[float, float]:
    """Where the true false-alarm rate of one limit lies with 90% probability, if the rows are independent."""
    from scipy.special import betaincinv

    low, high = betaincinv(rank, count + 1 - rank, [0.05, 0.95])
    return float(low), float(high)


def reined_in(folds: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The folds of an ordered record, with no fold's scores far below those of the others.

    A stretch that is unlike the rest gets very low scores from the model that has not seen it. The final model has
    seen it and never gives such scores, so a limit among them would be blind.
    """
    if len(folds) <= 2 * _ODD_FOLDS:
        return list(folds)
    middle = np.median(np.concatenate(folds))
    usual_worst = np.sort([fold.min() for fold in folds])[_ODD_FOLDS]
    steps = np.linspace(0, 1, 101)
    usual = np.sort([np.quantile(fold, steps) for fold in folds], axis=0)[_ODD_FOLDS]
    # Each score is compared with the others' at a more extreme place, so that chance alone moves none.
    floors = middle - _ODD_REACH * (middle - np.minimum(usual, usual[5]))
    floors[0] = middle - _ODD_REACH * (middle - usual_worst)
    places = [fold.argsort().argsort() / max(len(fold) - 1, 1) for fold in folds]
    return [np.maximum(fold, np.interp(place, steps, floors)) for fold, place in zip(folds, places, strict=True)]


class LimitedDetector(OutlierMixin, BaseEstimator):
    """Base of the detectors whose limit is a quantile of held-out scores. Subclasses give `fit` and `score_samples`."""

    false_alarm_rate: float
    n_features_in_: int
    save = save_model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "calibration_scores_")

    def _set_limit(self, folds: Sequence[np.ndarray], ordered: bool = False) -> Self:
        folds = [np.maximum(fold, _LOWEST) for fold in folds if len(fold)]
        self.held_out_scores_ = np.concatenate(folds)
        if np.isnan(self.held_out_scores_).any():
            raise ValueError("The detector's scores hold NaN, so they give no limit. Check the rows for gaps.")
        self.calibration_scores_ = np.sort(np.concatenate(reined_in(folds) if ordered else folds))
        self._rank()
        return self

    def _rate(self) -> float:
        return check_number("false_alarm_rate", self.false_alarm_rate, above=0, at_most=0.5)

    def _rank(self) -> int:
        check_is_fitted(self)
        rate, count = self._rate(), len(self.calibration_scores_)
        rank = alarm_rank(rate, count)
        if not rank:
            warnings.warn(
                f"Too few rows for a false-alarm rate of {100 * rate:g}%: that takes {np.ceil(1 / rate - 1):,.0f} "
                f"normal rows, and there are {count:,}. Expect about {1 / (count + 1):.2%}, or calibrate on more.",
                stacklevel=3,
            )
        return max(rank, 1)

    @property
    def offset_(self) -> float:
        """The limit: a row alarms if its score is below it."""
        return float(self.calibration_scores_[self._rank() - 1] - ROUNDING)

    @property
    def expected_false_alarm_rate_(self) -> float:
        """The rate that the held-out rows support: at most `false_alarm_rate`, unless they are too few."""
        return self._rank() / (len(self.calibration_scores_) + 1)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """`score_samples` minus `offset_`: negative for an alarm."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """+1 for a normal row, -1 for an alarm."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, **options: Any) -> np.ndarray:
        return self.fit(X, y, **options).predict(X)  # the inherited method drops y

    def p_values(self, X: ArrayLike) -> np.ndarray:
        """The chance that a fresh normal row scores as low."""
        scores = self.score_samples(X)
        return p_values(self.calibration_scores_, scores)

    def write_state(self) -> dict[str, Any]:
        return {"calibration_scores": self.calibration_scores_}

    def read_state(self, state: State) -> None:
        self._rate()
        self.calibration_scores_ = state.array("calibration_scores", None)
        if not len(self.calibration_scores_) or (np.diff(self.calibration_scores_) < 0).any():
            raise ValueError("calibration_scores is not sorted")
