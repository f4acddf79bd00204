"""From held-out scores to an alarm limit and p-values. Higher scores are more normal throughout."""

import math
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from svdd_opt.checks import check_number
from svdd_opt.detection.backtest import Backtest, Promise
from svdd_opt.storage import State, save_model

ROUNDING = 1e-6  # scores this close count as equal, so that a repeat of a held-out row does not alarm


def alarm_rank(rate: float, count: int) -> int:
    """A row alarms below the k-th lowest of `count` held-out scores: a fresh one with chance k / (count + 1)."""
    return min(math.floor(rate * (count + 1) + 1e-9), count)


def p_values(sorted_scores: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of held-out normal rows, the row itself counted in, that score no higher; 0 for a score of -inf."""
    no_higher = np.searchsorted(sorted_scores, scores + ROUNDING, side="right")
    return np.where(scores == -np.inf, 0.0, (1 + no_higher) / (len(sorted_scores) + 1))


class LimitedDetector(OutlierMixin, BaseEstimator):
    """Base of the detectors whose limit is a quantile of held-out scores. Subclasses give `fit` and `score_samples`."""

    false_alarm_rate: float
    n_features_in_: int
    schema_: dict[str, Any] | None = None  # how its training file was read, if there was one
    save = save_model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "calibration_scores_")

    def _set_limit(self, backtest: Backtest) -> Self:
        self.backtest_, self.calibration_scores_ = backtest, backtest.calibration_scores()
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
    def held_out_scores_(self) -> np.ndarray:
        return self.backtest_.scores

    @property
    def offset_(self) -> float:
        """The limit: a row alarms if its score is below it."""
        return float(self.calibration_scores_[self._rank() - 1] - ROUNDING)

    @property
    def expected_false_alarm_rate_(self) -> float:
        """The rate that the held-out rows support: at most `false_alarm_rate`, unless they are too few."""
        return self._rank() / (len(self.calibration_scores_) + 1)

    @property
    def promise_(self) -> Promise:
        """The range in which to expect the false-alarm rate, and whether the training rows can tell."""
        return self.backtest_.promise(self.offset_, self.expected_false_alarm_rate_)

    @property
    def lingering_rows(self) -> int:
        """For how many rows after its end a fault can still raise the scores."""
        return 0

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

    def write_state(self) -> dict[str, object]:
        return {
            "calibration_scores": self.calibration_scores_,
            "backtest": vars(self.backtest_),
            "schema": self.schema_,
        }

    def read_state(self, state: State) -> None:
        self._rate()
        self.calibration_scores_ = state.array("calibration_scores", None)
        if not len(self.calibration_scores_) or (np.diff(self.calibration_scores_) < 0).any():
            raise ValueError("calibration_scores is not sorted")
        self.backtest_ = Backtest.read(State(state.of("backtest", dict)))
        self.schema_ = state.of("schema", dict) if state.has("schema") else None
