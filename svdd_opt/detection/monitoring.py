"""Scoring rows as they arrive: alarms, their causes, and running totals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from svdd_opt.detection import limit
from svdd_opt.detection.tuned import TunedSVDD

_TOP_FEATURES = 3
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Scored:
    scores: np.ndarray  # higher is more anomalous
    p_values: np.ndarray
    alarms: np.ndarray
    causes: list[str]


class Monitor:
    """Alarms when `needed` of the last `window` rows pass the limit, and always for a row with a missing value."""

    def __init__(self, detector: TunedSVDD, names: list[str], needed: int = 1, window: int = 1) -> None:
        self.detector, self.names, self.needed, self.window = detector, names, needed, window
        self.limit = -detector.offset_
        self.rows = self.alarms = self.incomplete = 0
        self._recent = np.zeros(window, dtype=bool)

    def score(self, X: np.ndarray) -> Scored:
        rows = pd.DataFrame(X, columns=self.names, copy=False) if hasattr(self.detector, "feature_names_in_") else X
        scores = -self.detector.score_samples(rows)
        beyond, missing = scores > self.limit, ~np.isfinite(X).all(axis=1)
        history = np.r_[self._recent, beyond]
        self._recent, totals = history[-self.window :], history.cumsum()
        alarms = (totals[self.window :] - totals[: -self.window] >= self.needed) | missing

        causes = [""] * len(X)
        if beyond.any():
            shares = np.asarray(self.detector.explain(rows[beyond]))
            tops = np.argsort(-shares, axis=1, kind="stable")[:, :_TOP_FEATURES]
            ranked = zip(
                beyond.nonzero()[0].tolist(), tops.tolist(), np.take_along_axis(shares, tops, 1).tolist(), strict=True
            )
            for row, features, parts in ranked:
                named = [
                    f"{self.names[feature]} ({'missing' if missing[row] else format(part, '.0%')})"
                    for feature, part in zip(features, parts, strict=True)
                    if part >= min(_LEAST_SHARE, parts[0])
                ]
                causes[row] = "; ".join(named)
        self.rows += len(X)
        self.alarms += int(alarms.sum())
        self.incomplete += int(missing.sum())
        return Scored(scores, limit.p_values(self.detector.calibration_scores_, -scores), alarms, causes)

    def expectation(self) -> str:
        rate = self.detector.expected_false_alarm_rate_
        if self.window == 1:
            return f"Expected false-alarm rate on normal rows: {rate:.2%}."
        together = bdtrc(self.needed - 1, self.window, rate)
        return (
            f"Expected false-alarm rate: {rate:.2%} of normal rows pass the limit; "
            f"{self.needed} of {self.window} makes that {together:.3%} for independent rows, and more if they drift."
        )


def outcome(alarm: np.ndarray, normal: np.ndarray, expected_rate: float, counts: Any = 1) -> str:
    """Detection, never without its false-alarm rate. `counts` says how many rows each entry stands for."""
    kinds = alarm & normal, normal, alarm & ~normal, ~normal
    alarms, normal_rows, detected, anomalies = (int((rows * counts).sum()) for rows in kinds)
    false_alarms = f"an expected false-alarm rate of {expected_rate:.2%} (no normal rows to measure it on)"
    if normal_rows:
        false_alarms = f"a false-alarm rate of {alarms / normal_rows:.2%} ({alarms:,} of {normal_rows:,} normal rows)"
    if not anomalies:
        return f"No labelled anomalies, and {false_alarms}."
    return f"Detected {detected / anomalies:.1%} ({detected:,} of {anomalies:,} anomalies) at {false_alarms}."
