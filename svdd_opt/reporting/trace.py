"""The control chart, of any number of rows in bounded memory."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from svdd_opt.features.timeline import stretches
from svdd_opt.reporting import style

_MAX_BUCKETS = 4000
_GAP_STEPS = 10  # usual steps in time; no line is drawn across a longer one
_LABEL_BITS = 62  # later labels share the last bit


class Trace:
    """Anomaly scores as the range, the alarms, the first time and the labels of each bucket of rows."""

    def __init__(self) -> None:
        self.rows, self.width, self.dated = 0, 1, False
        # Per bucket: minus the least score, the largest, any alarm, any row unjudged, minus the time.
        self.buckets = np.empty((0, 5))
        self._labels, self._bits = np.empty(0, dtype=np.int64), dict[object, int]()

    def add(
        self, scores: np.ndarray, alarms: np.ndarray, times: np.ndarray | None = None, labels: np.ndarray | None = None
    ) -> "Trace":
        judged, places = np.isfinite(scores), np.full(len(scores), np.nan) if times is None else times
        if places.dtype.kind == "M":
            self.dated, places = True, dates.date2num(places)
        ends = [np.where(judged, sign * scores, np.nan) for sign in (-1, 1)]
        values = np.column_stack([*ends, alarms & judged, ~judged, -places])
        marks = np.zeros(len(scores), dtype=np.int64)
        if labels is not None:
            codes, distinct = pd.factorize(labels)
            for label in [label for label in distinct.tolist() if label not in self._bits]:
                if len(self._bits) <= _LABEL_BITS:
                    self._bits[label] = 1 << len(self._bits)
            marks = np.array([self._bits.get(label, 1 << _LABEL_BITS) for label in distinct.tolist()])[codes]
        starts = np.r_[np.arange(len(self.buckets)) * self.width, self.rows + np.arange(len(scores))]
        self.rows += len(scores)
        while self.rows > _MAX_BUCKETS * self.width:
            self.width *= 2
        firsts = np.flatnonzero(np.diff(starts // self.width, prepend=-1))
        self.buckets = np.fmax.reduceat(np.vstack([self.buckets, values]), firsts)
        self._labels = np.bitwise_or.reduceat(np.r_[self._labels, marks], firsts)
        return self

    def _places(self, ax: Axes) -> np.ndarray:
        """Time, if it runs forward; else the rows' count."""
        times = pd.Series(-self.buckets[:, 4]).ffill().bfill().to_numpy()
        if not (np.diff(times) >= 0).all() or not times[-1] > times[0]:
            ax.set_xlabel("Row")
            return 1 + np.arange(len(self.buckets)) * self.width
        time_axis(ax, self.dated)
        return times

    def draw(
        self, limit: float, ax: Axes | None = None, title: str = "Score per row", faults: Collection[object] = (True,)
    ) -> Axes:
        """`faults` are the labels to shade."""
        ax = style.axes(ax)
        x, (low, high) = self._places(ax), (self.buckets[:, :2] * [-1, 1]).T
        alarms, unjudged = self.buckets[:, 2:4].T > 0
        faulty = self._labels & sum(bit for label, bit in self._bits.items() if label in faults) > 0
        spans = [(x[start], x[min(stop, len(x) - 1)] - x[start]) for start, stop in stretches(faulty)]
        if spans:
            shade = {"color": style.ORANGE, "alpha": 0.25, "linewidth": 0}
            ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), **shade, label="labelled fault")  # type: ignore[arg-type]
        if self.width == 1:
            ax.plot(*broken_at_gaps(x, high), color=style.BLUE, linewidth=0.7, label="score")
        else:
            ax.fill_between(
                *broken_at_gaps(x, low, high),
                color=style.BLUE,
                linewidth=0.4,
                label=f"range of each {self.width:,} rows",
            )
        if alarms.any():
            ax.scatter(x[alarms], high[alarms], **style.ABNORMAL | {"s": 12}, zorder=3, label="alarm")
        style.mark_top(ax, x[unjudged], "cannot be judged")
        ax.axhline(limit, **style.LIMIT, label="limit")
        # A few far rows would otherwise flatten everything near the limit.
        if np.nanmax(high, initial=limit) > 10 * abs(limit) > 0 and np.nanmin(low, initial=limit) > 0:
            ax.set_yscale("log")
            ax.yaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
            ax.yaxis.set_minor_formatter(ticker.NullFormatter())
        ax.set(ylabel="Score (higher is more anomalous)", title=title)
        style.legend_below(ax, 5 if ax.figure.get_figwidth() > 8 else 3)  # type: ignore[union-attr]
        return ax


def broken_at_gaps(x: np.ndarray, *series: np.ndarray) -> list[np.ndarray]:
    """With a NaN wherever the log paused, since a line across the pause would pass for readings."""
    steps = np.diff(x)
    # A high quantile, so that a log whose rows come in bursts keeps its line.
    usual = np.quantile(steps[steps > 0], 0.9) if (steps > 0).any() else np.inf
    after_gap = np.flatnonzero(steps > _GAP_STEPS * usual) + 1
    return [np.insert(values.astype(float), after_gap, np.nan) for values in (x, *series)]


def time_axis(ax: Axes, dated: bool) -> None:
    ax.set_xlabel("Time")
    if dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
