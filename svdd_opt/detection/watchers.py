"""What the monitor needs of a detector: scores for the next rows, and all it can tell of those past the limit."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from svdd_opt.data.source import made_up_names
from svdd_opt.data.times import Clock
from svdd_opt.detection.causes import Causes
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.normal_levels import NormalLevels
from svdd_opt.detection.records import Record, later_record
from svdd_opt.detection.tuned import Rows, TunedSVDD
from svdd_opt.features.forecast import LAGS


@dataclass(frozen=True)
class Seen:
    scores: np.ndarray  # higher is more anomalous
    unjudged: np.ndarray  # for lack of readings
    without_past: int  # rows that a dynamic detector had to judge alone
    filled: np.ndarray
    beyond: np.ndarray  # the rows past the limit; the rest has one entry for each of them
    shares: np.ndarray
    alone: np.ndarray  # their scores without their past
    details: np.ndarray  # for `describe`


class Watcher(Protocol):
    names: list[str]  # readings, then categories
    width: int  # the count of readings
    dynamic: bool
    levels: NormalLevels | None

    def record(self, X: Rows, clock: Clock) -> Record: ...

    def see(self, record: Record, limit: float, detailed: bool) -> Seen: ...

    def describe(self, sums: np.ndarray) -> tuple[str, dict[int, float]]:
        """An event's causes and their expected values, from the sum of its alarms' details."""


def column_names(detector: LimitedDetector) -> list[str]:
    return list(getattr(detector, "feature_names_in_", made_up_names(detector.n_features_in_)))


def plain_rows(detector: LimitedDetector, values: np.ndarray) -> np.ndarray | pd.DataFrame:
    """The complete rows, in the form that the detector was fitted on."""
    rows = values[~np.isnan(values).any(axis=1)]
    return pd.DataFrame(rows, columns=column_names(detector)) if hasattr(detector, "feature_names_in_") else rows


class _TunedWatcher:
    def __init__(self, detector: TunedSVDD) -> None:
        self.names, self.width = column_names(detector), detector.preprocessor_.n_features_in_
        self.dynamic, self.levels, self._detector = detector.dynamic_, detector.levels_, detector
        self._judge, self._stream = detector.judge_, detector.judge_.new_stream()
        self._causes, self._last = Causes(self._judge, self.names), np.full((1, self.width), np.nan)

    def record(self, X: Rows, clock: Clock) -> Record:
        return self._detector.record(X, clock)

    def see(self, record: Record, limit: float, detailed: bool) -> Seen:
        judged = self._judge.judge(record, self._stream)
        scores, last, self._last = -judged.scores, self._last, record.values[-1:].copy()
        beyond = np.flatnonzero(scores > limit)
        shares, alone, details = np.empty((0, len(self.names))), scores[beyond], np.empty((0, 0))
        if len(beyond):
            shares = self._judge.shares(judged, beyond)
        if len(beyond) and detailed:
            alone = np.where(np.isinf(alone), alone, -self._judge.alone(judged.looks.scores[beyond, 0]))
            before = np.where(beyond[:, None] > 0, record.values[beyond - 1], last)
            details = self._causes.details(judged, record.values, before, beyond, shares)
        alone_count = int((judged.looks.depths < LAGS).sum()) * self.dynamic
        return Seen(scores, judged.unjudged, alone_count, judged.course.filled, beyond, shares, alone, details)

    def describe(self, sums: np.ndarray) -> tuple[str, dict[int, float]]:
        return self._causes.describe(sums)


class _PlainWatcher:
    """Any other detector cannot name a cause, and judges no row with a gap."""

    dynamic = False
    levels: NormalLevels | None = None

    def __init__(self, detector: LimitedDetector) -> None:
        self.names, self.width, self._detector = column_names(detector), detector.n_features_in_, detector
        self._named = hasattr(detector, "feature_names_in_")

    def record(self, X: Rows, clock: Clock) -> Record:
        return later_record(self._detector, X, self.names if self._named else None, [], clock)

    def see(self, record: Record, limit: float, detailed: bool) -> Seen:
        absent, scores = np.isnan(record.values), np.full(len(record), np.inf)
        whole = ~absent.any(axis=1)
        if whole.any():
            scores[whole] = -self._detector.score_samples(plain_rows(self._detector, record.values))
        beyond = np.flatnonzero(scores > limit)
        return Seen(
            scores, ~whole, 0, record.values, beyond, 1.0 * absent[beyond], scores[beyond], np.zeros((len(beyond), 0))
        )

    def describe(self, sums: np.ndarray) -> tuple[str, dict[int, float]]:
        return "", {}


def watcher_for(detector: LimitedDetector) -> Watcher:
    if not isinstance(detector, LimitedDetector):
        raise ValueError(
            f"{type(detector).__name__} has no calibrated limit. Use a TunedSVDD, or wrap it in a CalibratedDetector."
        )
    return _TunedWatcher(detector) if isinstance(detector, TunedSVDD) else _PlainWatcher(detector)
