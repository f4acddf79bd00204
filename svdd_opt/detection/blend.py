"""From the scores of a row and of its views to one score, on one scale whatever past the row has."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from svdd_opt.features.forecast import LAGS
from svdd_opt.storage import State

_USED = (1, 2, None)  # scores per tier: the row alone; with its step; with every view
_DEEP = 8  # rows of past from which a span, even though it is not yet full, says something
_TOP = len(_USED) - 1
_LEAST_ROWS = 30  # of a tier, to put the lower tiers on its scale
_KNOTS = np.array([0.1, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.997])
_SMOOTHING_CAP = 3.0  # a spike may lift the rows after it no further than this would
_SPIKE_DISCOUNT = 0.5  # by which a single row must exceed the smoothed level to count by itself
_LEAST_UNIT = 0.02


class Blend(BaseEstimator):
    """Each view's score becomes a level: asinh of its distance from the held-out median, in units of median to 90th
    percentile. The logarithm of the levels' mean exponential lets one view alarm alone and several add up.
    """

    def __init__(self, smoothing: int = 8) -> None:
        self.smoothing = smoothing

    def tiers(self, depths: np.ndarray) -> np.ndarray:
        return np.minimum((depths >= LAGS).astype(int) + (depths >= _DEEP), self.top_)

    def fit(self, scores: np.ndarray, depths: np.ndarray) -> Self:
        """From held-out normal rows in their order: `scores` (rows, 1 + views), and each row's rows of past."""
        self.n_features_in_, self.top_ = scores.shape[1], _TOP
        while self.top_ and (self.tiers(depths) == self.top_).sum() < _LEAST_ROWS:
            self.top_ -= 1  # the record is too short or too broken to say what is normal for the deeper views
        self.medians_, lows = np.quantile(scores[self.tiers(depths) == self.top_], [0.5, 0.1], axis=0)
        self.units_ = np.maximum(self.medians_ - lows, _LEAST_UNIT)
        self.knots_ = np.zeros((_TOP + 1, len(_KNOTS)))
        return self.align(scores, depths)

    def align(self, scores: np.ndarray, depths: np.ndarray) -> Self:
        """Match the tiers' quantiles, so that one limit gives all of them the same false-alarm rate."""
        deep = self.tiers(depths) == self.top_
        if deep.sum() >= _LEAST_ROWS:
            levels = self.levels(scores[deep])
            blends = [_pooled(levels[:, :used]) for used in _USED]
            blends[_TOP] = self._smoothed(blends[_TOP], depths[deep], self.new_memory())
            self.knots_ = np.quantile(blends, _KNOTS, axis=1).T + 1e-9 * _KNOTS  # they must rise, even among ties
        return self

    def levels(self, scores: np.ndarray) -> np.ndarray:
        return np.arcsinh((self.medians_ - np.maximum(scores, -1e250)) / self.units_)

    def weights(self, scores: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """How much each score tells of a row's departure; 0 for a view that lacks its past."""
        used = np.array([count or self.n_features_in_ for count in _USED])[self.tiers(depths)]
        levels = np.where(np.arange(self.n_features_in_) < used[:, None], self.levels(scores), -np.inf)
        return np.exp(2 * (levels - levels.max(axis=1, keepdims=True)))

    def new_memory(self) -> np.ndarray:
        return np.zeros(self.smoothing - 1)

    def _smoothed(self, pooled: np.ndarray, depths: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """Rows before a break, or too soon after one, count as typical. `memory` moves on."""
        line = np.concatenate([memory, np.minimum(pooled, _SMOOTHING_CAP)])
        memory[:] = line[len(pooled) :]
        # Added lag by lag, not by a running sum, so that a row has the same bits wherever a file is cut.
        total = sum(line[len(memory) - lag :][: len(pooled)] * (depths >= _DEEP + lag) for lag in range(self.smoothing))
        return np.maximum(total / self.smoothing, pooled - _SPIKE_DISCOUNT)

    def _on_top_scale(self, levels: np.ndarray, tier: int) -> np.ndarray:
        pooled, own, top = _pooled(levels[:, : _USED[tier]]), self.knots_[tier], self.knots_[self.top_]
        return np.interp(pooled, own, top) + pooled - np.clip(pooled, own[0], own[-1])

    def alone(self, row_scores: np.ndarray) -> np.ndarray:
        """The scores of rows that have no past, from their own scores (rows,)."""
        scores = np.broadcast_to(row_scores[:, None], (len(row_scores), self.n_features_in_))
        return -np.exp(self._on_top_scale(self.levels(scores), 0))

    def apply(self, scores: np.ndarray, depths: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """One score per row, negative; higher is more normal, and about -1 is typical."""
        levels, tiers = self.levels(scores), self.tiers(depths)
        blended = self._smoothed(_pooled(levels), depths, memory)
        for tier in range(_TOP):
            if (rows := tiers == tier).any():
                blended[rows] = self._on_top_scale(levels[rows], tier)
        return -np.exp(blended)

    def write_state(self) -> dict[str, object]:
        return {"top": self.top_, "medians": self.medians_, "units": self.units_, "knots": self.knots_}

    def read_state(self, state: State) -> None:
        self.top_, self.knots_ = range(_TOP + 1)[state.of("top", int)], state.array("knots", _TOP + 1, len(_KNOTS))
        self.medians_ = state.array("medians", self.n_features_in_)
        self.units_ = state.array("units", self.n_features_in_, positive=True)


def _pooled(levels: np.ndarray) -> np.ndarray:
    return np.log(sum(np.exp(column) for column in levels.T) / levels.shape[1])
