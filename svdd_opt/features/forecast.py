"""Each reading's surprise: how far it lies from its forecast, a ridge regression on the two rows before."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from svdd_opt.features.drift import drifting_sensors
from svdd_opt.features.sample import center_and_scale, standardised
from svdd_opt.features.timeline import bridged
from svdd_opt.simd import compiled
from svdd_opt.storage import State
from svdd_opt.threads import serial_blas

LAGS = 2
NOISE_FLOOR = 0.03  # of a sensor's spread. Finer relations break when a later file is rounded otherwise.
_PENALTIES = NOISE_FLOOR**2 * 4.0 ** np.array([0, 1, 2, 3, 4, 5, 6, 7, 10])  # per row
_MOSTLY_DRIFT = 0.6  # share of the variance from which a sensor is judged against its own slow average
_BASELINE_RATE = 0.02  # a drifting sensor's slow average looks back about a hundred rows
_JUMP = 10.0  # usual steps. A drifting sensor that leaps so far has not drifted, and its average stays behind.
_BAND = 1.0  # training ranges beyond the training range, in which a drifting sensor may start a run
_BRIDGED_ROWS = 3  # without any reading; after more, the past is forgotten
_FARTHEST = 1e6


@dataclass
class Past:
    """What a forecast carries from one row to the next."""

    lags: np.ndarray  # the last rows, newest first, with forecasts in place of absent readings
    last: np.ndarray  # the last row's readings, NaN where absent
    baseline: np.ndarray
    held: np.ndarray  # which baselines wait for their sensor to come back from a leap
    counts: np.ndarray  # rows since the last break; blank rows in succession

    @classmethod
    def empty(cls, count: int) -> "Past":
        lags, baseline = np.zeros(LAGS * count), np.full(count, np.nan)
        return cls(lags, baseline.copy(), baseline, np.zeros(count, dtype=bool), np.zeros(2, dtype=np.int64))


@compiled
def _detrend(
    Z: np.ndarray,
    follows: np.ndarray,
    drifting: np.ndarray,
    limits: np.ndarray,
    last: np.ndarray,
    baseline: np.ndarray,
    held: np.ndarray,
    levels: np.ndarray,
    moves: np.ndarray,
) -> None:
    """Write each reading less its slow average, if it drifts, and its move since the row before."""
    for row in range(Z.shape[0]):
        for sensor in range(Z.shape[1]):
            value, leap = Z[row, sensor], limits[2, sensor]
            if not follows[row]:
                last[sensor] = baseline[sensor] = np.nan
            move = value - last[sensor]
            moves[row, sensor], last[sensor], levels[row, sensor] = move, value, value
            if drifting[sensor] and value == value:
                if baseline[sensor] != baseline[sensor]:
                    baseline[sensor] = min(max(value, limits[0, sensor]), limits[1, sensor])
                    held[sensor] = baseline[sensor] != value
                level = value - baseline[sensor]
                held[sensor] = abs(level) > leap / 2 and (held[sensor] or abs(move) > leap)
                if not held[sensor]:
                    baseline[sensor] += _BASELINE_RATE * level
                levels[row, sensor] = level


@compiled
def _surprises(
    levels: np.ndarray,
    moves: np.ndarray,
    follows: np.ndarray,
    coefficients: np.ndarray,
    precision: np.ndarray,
    whitening: np.ndarray,
    lags: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
    depths: np.ndarray,
) -> None:
    size = levels.shape[1]
    forecast, error, white = np.empty(size), np.empty(size), np.empty(size)
    for row in range(levels.shape[0]):
        unknown = absent = 0
        for sensor in range(size):
            unknown += moves[row, sensor] != moves[row, sensor]
            absent += levels[row, sensor] != levels[row, sensor]
            forecast[sensor], white[sensor] = coefficients[LAGS * size, sensor], 0.0
        counts[1] = counts[1] + 1 if absent == size else 0
        if not follows[row] or counts[1] > _BRIDGED_ROWS:
            counts[0] = 0
        depths[row], ready = counts[0], counts[0] >= LAGS
        for source in range(LAGS * size if ready else 0):
            for sensor in range(size):
                forecast[sensor] += lags[source] * coefficients[source, sensor]
        for sensor in range(size):
            known = moves[row, sensor] == moves[row, sensor]
            error[sensor] = levels[row, sensor] - forecast[sensor] if known else 0.0
        # An unknown error is the one that the known ones make likeliest, so that it breaks no relation between them.
        for _ in range(6 if ready and unknown else 0):
            for sensor in range(size):
                if moves[row, sensor] != moves[row, sensor]:
                    pull = 0.0
                    for other in range(size):
                        pull += precision[sensor, other] * error[other]
                    error[sensor] -= pull / precision[sensor, sensor]
        for source in range(size):
            for sensor in range(size):
                white[sensor] += error[source] * whitening[source, sensor]
        for place in range(LAGS * size - 1, size - 1, -1):
            lags[place] = lags[place - size]
        for sensor in range(size):
            value = levels[row, sensor]
            guess = min(max(forecast[sensor] + error[sensor], -5.0), 5.0) if ready else 0.0
            lags[sensor] = value if value == value else guess
            out[row, sensor] = white[sensor] if ready and moves[row, sensor] == moves[row, sensor] else np.nan
        counts[0] += counts[1] <= _BRIDGED_ROWS


class Forecast(BaseEstimator):
    """Gives each reading's surprise and its move since the row before, both in units of their usual size."""

    def fit(self, X: np.ndarray, follows: np.ndarray, rows: np.ndarray) -> Self:
        """Learn from `rows` of X, which has NaN for an absent reading. A drifting sensor gets a slow average."""
        self.n_features_in_ = size = X.shape[1]
        used = np.zeros(len(X), dtype=bool)
        used[rows] = True
        self.center_, self.scale_ = center_and_scale(X[rows])
        Z = np.where(used[:, None], self._standard(X), np.nan)
        moves = np.diff(Z, axis=0)[follows[1:]]
        self.drifting_, self.usual_move_ = (
            drifting_sensors(X[rows], _MOSTLY_DRIFT),
            np.maximum(_root_mean_square(moves), 1e-3),
        )
        low, high = np.nan_to_num([np.fmin.reduce(Z), np.fmax.reduce(Z)])
        self.limits_ = np.array([low - _BAND * (high - low), high + _BAND * (high - low), _JUMP * self.usual_move_])

        levels = self._levels_and_moves(Z, follows, Past.empty(size))[0]
        ready = np.flatnonzero(used[2:] & used[1:-1] & used[:-2] & follows[2:] & follows[1:-1]) + LAGS
        self.coefficients_ = np.zeros((LAGS * size + 1, size))
        errors = np.ones((1, size))
        if len(ready) > 1:
            filled = bridged(levels)
            with serial_blas():
                errors = self._regress(np.hstack([filled[ready - 1], filled[ready - 2]]), filled[ready])
            errors[np.isnan(levels[ready]) | np.isnan(levels[ready - 1])] = np.nan
        self._decorrelate(errors)
        return self

    def _regress(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Choose each sensor's penalty by its leave-one-out errors, and return those."""
        means = before.mean(axis=0), now.mean(axis=0)
        before, now = before - means[0], now - means[1]
        strengths, directions = np.linalg.eigh(before.T @ before)
        parts = before @ directions
        products, errors, least = parts.T @ now, now.copy(), np.full(now.shape[1], np.inf)
        for penalty in len(now) * _PENALTIES:
            weights = products / (strengths + penalty)[:, None]
            leverage = parts**2 @ (1 / (strengths + penalty)) + 1 / len(now)
            left_out = (now - parts @ weights) / np.maximum(1 - leverage, 1e-3)[:, None]
            losses = (left_out**2).mean(axis=0)
            better = losses < least
            least[better], errors[:, better] = losses[better], left_out[:, better]
            self.coefficients_[:-1, better] = directions @ weights[:, better]
        self.coefficients_[-1] = means[1] - means[0] @ self.coefficients_[:-1]
        return errors

    def _decorrelate(self, errors: np.ndarray) -> None:
        """Half-way: full whitening would spread one sensor's fault over its partners, and trust their tie too far."""
        size = np.hypot(_root_mean_square(errors), NOISE_FLOOR)
        known, standard = (~np.isnan(errors)).astype(float), np.nan_to_num(errors / size)
        with serial_blas():
            correlation = standard.T @ standard / np.maximum(known.T @ known, 1) + np.diag((NOISE_FLOOR / size) ** 2)
            values, vectors = np.linalg.eigh(correlation)
            values = np.maximum(values, 0.01)
            self.precision_ = (vectors / values) @ vectors.T / np.outer(size, size)
            half = (vectors / values**0.25) @ vectors.T
            self.whitening_ = half / size[:, None] / np.sqrt(vectors**2 @ np.sqrt(values))

    def _standard(self, X: np.ndarray) -> np.ndarray:
        return standardised(X, self.center_, self.scale_, _FARTHEST)

    def _levels_and_moves(self, Z: np.ndarray, follows: np.ndarray, past: Past) -> tuple[np.ndarray, np.ndarray]:
        levels, moves = np.empty(Z.shape), np.empty(Z.shape)
        _detrend(Z, follows, self.drifting_, self.limits_, past.last, past.baseline, past.held, levels, moves)
        return levels, moves

    def run(self, X: np.ndarray, follows: np.ndarray, past: Past) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Surprises and moves, NaN where unknown, and how many rows of past each row has. `past` moves on."""
        levels, moves = self._levels_and_moves(self._standard(X), follows, past)
        surprises, depths = np.empty(levels.shape), np.empty(len(X), dtype=np.int64)
        matrices = self.coefficients_, self.precision_, self.whitening_
        _surprises(levels, moves, follows, *matrices, past.lags, past.counts, surprises, depths)
        return surprises, moves / self.usual_move_, depths

    def write_state(self) -> dict[str, object]:
        names = "center", "scale", "drifting", "usual_move", "limits", "coefficients", "precision", "whitening"
        return {name: getattr(self, f"{name}_") for name in names}

    def read_state(self, state: State) -> None:
        size = self.n_features_in_
        self.center_, self.scale_ = state.array("center", size), state.array("scale", size, positive=True)
        self.drifting_, self.limits_ = state.array("drifting", size).astype(bool), state.array("limits", 3, size)
        self.usual_move_ = state.array("usual_move", size, positive=True)
        self.coefficients_ = state.array("coefficients", LAGS * size + 1, size)
        self.precision_, self.whitening_ = state.array("precision", size, size), state.array("whitening", size, size)


def _root_mean_square(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.nansum(values**2, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))
