"""Pictures of scores: ROC, distances against the radius, and the control chart."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import auc, roc_curve
from sklearn.pipeline import Pipeline

from svdd_opt.data.labels import read_labels
from svdd_opt.detection.backtest import Backtest, Promise
from svdd_opt.models.detectors import decisions, last_step
from svdd_opt.reporting import style
from svdd_opt.reporting.trace import Trace


def anomalous(y: ArrayLike, normal_label: object = None) -> np.ndarray:
    return read_labels(y, normal_label, trust_signs=True, must_occur=False).signs < 0


def plot_roc(
    detector: BaseEstimator, X: ArrayLike, y: ArrayLike, *, normal_label: object = None, ax: Axes | None = None
) -> Axes:
    """The ROC curve with its area, and the point where the detector's limit works. Anomalies are positive."""
    return draw_roc(anomalous(y, normal_label), -decisions(detector, X), 0.0, ax)


def draw_roc(is_anomaly: np.ndarray, scores: np.ndarray, limit: float, ax: Axes | None = None) -> Axes:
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


def plot_distances(
    model: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    normal_label: object = None,
    ax: Axes | None = None,
) -> Axes:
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


def draw_backtest(backtest: Backtest, limit: float, promise: Promise, ax: Axes | None = None) -> Axes:
    """The share of each held-out fold that alarms, against the promised range."""
    ax, shares = style.axes(ax), [100 * (fold < limit).mean() for fold in backtest.folds]
    ax.axhspan(100 * promise.low, 100 * promise.high, color=style.SKY, alpha=0.25, linewidth=0, label="range to expect")
    ax.plot(np.arange(len(shares)) + 1, shares, "o", color=style.BLUE, clip_on=False, label="held-out part")
    if len(backtest.forecasts):
        ahead = 100 * (backtest.forecasts < limit).mean()
        ax.axhline(ahead, **style.line(1) | {"linestyle": ":"}, label="each half forecast from the other")
    ax.axhline(100 * promise.rate, **style.LIMIT, label="the limit is set for")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Part of the record, from first to last", ylabel="False alarms (%)", title="False alarms per part")
    ax.set(xlim=(0.4, len(shares) + 0.6), ylim=(0, None))
    style.legend_below(ax, 2)
    return ax


def plot_scores(detector: BaseEstimator, X: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The control chart of any detector: minus `score_samples` per row, with the limit."""
    limit = -float(np.ravel(getattr(last_step(detector), "offset_", 0.0))[0])
    scores, index = limit - decisions(detector, X), getattr(X, "index", None)
    times = index.tz_localize(None).to_numpy() if isinstance(index, pd.DatetimeIndex) else None
    return Trace().add(scores, scores > limit, times).draw(limit, ax)
