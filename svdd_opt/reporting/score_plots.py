"""Pictures of scores: ROC, distances against the radius, and the control chart."""

from typing import Any

import numpy as np
from sklearn.metrics import auc, roc_curve
from sklearn.pipeline import Pipeline

from svdd_opt.data.labels import read_labels
from svdd_opt.reporting import style

_MAX_BUCKETS = 4000


def anomalous(y: Any, normal_label: Any = None) -> np.ndarray:
    return read_labels(y, normal_label, trust_signs=True, must_occur=False).signs < 0


def plot_roc(detector: Any, X: Any, y: Any, *, normal_label: Any = None, ax: Any = None) -> Any:
    """The ROC curve with its area, and the point where the detector's limit works. Anomalies are positive."""
    return draw_roc(anomalous(y, normal_label), -detector.decision_function(X), 0.0, ax)


def draw_roc(is_anomaly: np.ndarray, scores: np.ndarray, limit: float, ax: Any = None) -> Any:
    if is_anomaly.all() or not is_anomaly.any():
        raise ValueError("A ROC curve needs both normal rows and anomalies.")
    ax = style.axes(ax)
    false_alarms, detected, _ = roc_curve(is_anomaly, np.clip(scores, -1e300, 1e300))
    ax.plot([0, 1], [0, 1], color=style.GREY, linestyle=":", linewidth=1, label="chance")
    ax.plot(false_alarms, detected, **style.line(0), label=f"area {auc(false_alarms, detected):.3f}")
    working = (scores[~is_anomaly] > limit).mean(), (scores[is_anomaly] > limit).mean()
    caption = f"the limit: {working[1]:.1%} detected, {working[0]:.1%} false alarms"
    ax.scatter(*working, color=style.VERMILION, zorder=3, label=caption)
    ax.set(xlabel="False-alarm rate", ylabel="Share of anomalies detected", title="ROC curve")
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return ax


def plot_distances(model: Any, X: Any, y: Any = None, *, normal_label: Any = None, ax: Any = None) -> Any:
    """Each row's distance to the centre of an SVDD, bare or in a pipeline, against the radius."""
    if isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    if not hasattr(model, "distance"):
        raise ValueError(f"{type(model).__name__} has no radius. Use plot_scores for it.")
    ax, distances = style.axes(ax), model.distance(X)
    marked = np.zeros(len(distances), dtype=bool) if y is None else anomalous(y, normal_label)
    for rows, look, name in (
        (~marked, style.NORMAL, "rows" if y is None else "normal"),
        (marked, style.ABNORMAL, "abnormal"),
    ):
        if rows.any():
            ax.scatter(rows.nonzero()[0], distances[rows], **look, label=name)
    ax.axhline(model.radius_, **style.LIMIT, label=f"radius {model.radius_:.3g}")
    ax.set(xlabel="Row", ylabel="Distance to the centre", title="Distance per row")
    style.legend_below(ax)
    return ax


class Trace:
    """Anomaly scores of any number of rows in bounded memory: the range and the alarms of each bucket of rows."""

    def __init__(self) -> None:
        self.rows, self.width = 0, 1
        self.buckets = np.empty((0, 4))  # minus the least score, the largest, any alarm, any missing value

    def add(self, scores: np.ndarray, alarms: np.ndarray) -> "Trace":
        missing = ~np.isfinite(scores)
        values = np.column_stack(
            [np.where(missing, -np.inf, sign * scores) for sign in (-1, 1)] + [alarms & ~missing, missing]
        )
        starts = np.r_[np.arange(len(self.buckets)) * self.width, self.rows + np.arange(len(scores))]
        self.rows += len(scores)
        while self.rows > _MAX_BUCKETS * self.width:
            self.width *= 2
        firsts = np.flatnonzero(np.diff(starts // self.width, prepend=-1))
        self.buckets = np.maximum.reduceat(np.vstack([self.buckets, values]), firsts)
        return self

    def draw(self, limit: float, ax: Any = None) -> Any:
        ax = style.axes(ax)
        rows = 1 + np.arange(len(self.buckets)) * self.width
        low, high = np.where(np.isfinite(self.buckets[:, :2]), self.buckets[:, :2] * [-1, 1], np.nan).T
        alarms, missing = self.buckets[:, 2:].T > 0
        if self.width == 1:
            ax.plot(rows, high, color=style.BLUE, linewidth=0.7, label="score")
        else:
            ax.fill_between(rows, low, high, color=style.BLUE, linewidth=0, label=f"range of each {self.width:,} rows")
        if alarms.any():
            ax.scatter(rows[alarms], high[alarms], **style.ABNORMAL | {"s": 12}, zorder=3, label="alarm")
        style.mark_top(ax, rows[missing], "missing value")
        ax.axhline(limit, **style.LIMIT, label="limit")
        # A few far rows would otherwise flatten everything near the limit.
        if np.nanmax(high, initial=limit) > 10 * abs(limit) > 0 and np.nanmin(low, initial=limit) > 0:
            ax.set_yscale("log")
        ax.set(xlabel="Row", ylabel="Score (higher is more anomalous)", title="Score per row")
        style.legend_below(ax, 4)
        return ax


def plot_scores(detector: Any, X: Any, *, ax: Any = None) -> Any:
    """The control chart of any detector: minus `score_samples` per row, with the limit."""
    limit = -float(np.ravel((detector[-1] if isinstance(detector, Pipeline) else detector).offset_)[0])
    scores = limit - detector.decision_function(X)
    return Trace().add(scores, scores > limit).draw(limit, ax)
