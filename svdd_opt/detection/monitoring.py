"""Scoring rows as they arrive: alarms, their causes, events, and running totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svdd_opt.checks import check_count
from svdd_opt.data.times import Clock
from svdd_opt.detection import limit
from svdd_opt.detection.events import Anomalies, Drifts, Event, Mark, Outages
from svdd_opt.detection.judging import parts_of
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.records import Record
from svdd_opt.detection.tuned import Rows
from svdd_opt.detection.watchers import Seen, watcher_for

_TOP_FEATURES = 3
_LEAST_SHARE = 0.05
_DYNAMIC_CLUSTER = 4.0  # false alarms that come together, at least, where scores look back over a span


@dataclass(frozen=True)
class Scored:
    """One entry per row, and the events that ended with these rows."""

    scores: np.ndarray  # higher is more anomalous
    p_values: np.ndarray
    alarms: np.ndarray
    top_features: list[str]  # for a row past the limit
    missing: list[str]  # the names of its absent readings
    events: list[Event]

    @classmethod
    def joined(cls, parts: list["Scored"], events: Sequence[Event] = ()) -> "Scored":
        return cls(
            np.concatenate([np.empty(0), *(part.scores for part in parts)]),
            np.concatenate([np.empty(0), *(part.p_values for part in parts)]),
            np.concatenate([np.empty(0, dtype=bool), *(part.alarms for part in parts)]),
            [cell for part in parts for cell in part.top_features],
            [cell for part in parts for cell in part.missing],
            [*(event for part in parts for event in part.events), *events],
        )

    def to_frame(self) -> pd.DataFrame:
        columns = self.scores, self.p_values, self.alarms, self.top_features, self.missing
        return pd.DataFrame(dict(zip(("score", "p_value", "alarm", "top_features", "missing"), columns, strict=True)))


class Monitor:
    """Follows one stream of rows with a fitted `TunedSVDD` or `CalibratedDetector`, in constant memory.

    The scores are the same whether the rows come singly or in batches. With `require=(3, 5)` a row alarms only if three
    of the last five pass the limit; one that cannot be judged always does. `events=False` saves the work of grouping.
    """

    def __init__(self, detector: LimitedDetector, require: tuple[int, int] = (1, 1), events: bool = True) -> None:
        self._watcher, self._clock = watcher_for(detector), Clock()
        self.detector, self.limit = detector, -detector.offset_
        self.window = check_count("The N of require=(K, N)", require[1])
        self.needed = check_count("The K of require=(K, N)", require[0], 1, self.window)
        self.rows = self.alarms = self.unjudged = self.without_past = 0
        self._recent, self._typical = np.zeros(self.window, dtype=bool), -float(np.median(detector.calibration_scores_))
        self.groups_events, self.needs_times = events, events or self._watcher.dynamic
        promise, readings = detector.promise_, self._watcher.names[: self._watcher.width]
        cluster = max(promise.rows / promise.independent_rows, _DYNAMIC_CLUSTER if self._watcher.dynamic else 1.0)
        self._anomalies = Anomalies(promise.rate, min(cluster, 2 * _DYNAMIC_CLUSTER), self._watcher.describe)
        self._outages = Outages(readings)
        self._drifts = None if self._watcher.levels is None else Drifts(self._watcher.levels, readings)

    def score(self, X: Rows | Mapping[str, object] | pd.Series, stamps: np.ndarray | None = None) -> Scored:
        """The next rows: a table, or one row as a mapping, a Series or a vector.

        Events are dated by `stamps`, else by the rows' time stamps, else by their count from 0.
        """
        record = self._watcher.record(_as_table(X), self._clock)
        stamps = record.times if stamps is None else stamps
        results, done = [], 0
        for part in filter(len, parts_of(record)):
            results.append(self._score(part, None if stamps is None else stamps[done : done + len(part)]))
            done += len(part)
        return results[0] if len(results) == 1 else Scored.joined(results)

    def warm_up(self) -> None:
        """Load the compiled code now, so that the first row does not wait for it. The stream is not touched."""
        watcher = self._watcher
        words = pd.DataFrame(np.nan, range(2), watcher.names[watcher.width :], dtype=object)
        far = np.full((2, watcher.width), 1e9)
        far[1, 1::3] = np.nan
        Monitor(self.detector, events=self.groups_events).score(Record.of(far, words=words))

    def finish(self) -> list[Event]:
        """At the end of the stream: the events that are still open."""
        drifts = [] if self._drifts is None else self._drifts.finish()
        return _in_order([*self._anomalies.finish(), *self._outages.finish(), *drifts])

    def _score(self, record: Record, stamps: np.ndarray | None) -> Scored:
        seen, absent = self._watcher.see(record, self.limit, self.groups_events), np.isnan(record.values)
        beyond, certain = seen.scores > self.limit, np.isinf(seen.scores)
        history = np.r_[self._recent, beyond]
        self._recent, totals = history[-self.window :], history.cumsum()
        alarms = (totals[self.window :] - totals[: -self.window] >= self.needed) | certain

        events = self._events(seen, alarms, absent, stamps) if self.groups_events else []
        self.rows, self.alarms = self.rows + len(record), self.alarms + int(alarms.sum())
        self.unjudged += int(seen.unjudged.sum())
        self.without_past += seen.without_past
        p_values = limit.p_values(self.detector.calibration_scores_, -seen.scores)
        return Scored(seen.scores, p_values, alarms, self._top_features(seen, record), self._missing(absent), events)

    def _top_features(self, seen: Seen, record: Record) -> list[str]:
        cells, names = np.full(len(record), "", dtype=object), self._watcher.names
        if not len(seen.beyond):
            return cells.tolist()
        tops = np.argsort(-seen.shares, axis=1, kind="stable")[:, :_TOP_FEATURES]
        shares = np.take_along_axis(seen.shares, tops, 1)
        named = (shares >= _LEAST_SHARE) | ((shares == shares[:, :1]) & (shares > 0))
        # A name with its percentage recurs, so each is written once.
        codes, pairs = pd.factorize(np.where(named, 101 * tops + np.rint(100 * shares), -1).astype(int).ravel())
        parts = [f"; {names[pair // 101]} ({pair % 101}%)" if pair >= 0 else "" for pair in pairs.tolist()]
        lines = np.array(parts, dtype=object)[codes].reshape(tops.shape).sum(axis=1)
        cells[seen.beyond] = [line[2:] for line in lines]
        for at in np.flatnonzero(seen.scores[seen.beyond] == np.inf):
            cells[seen.beyond[at]] = "; ".join(
                self._obstacle(record, seen.beyond[at], top) for top in tops[at, named[at]]
            )
        return cells.tolist()

    def _obstacle(self, record: Record, row: int, place: int) -> str:
        """Why this column keeps the row from being judged."""
        name = self._watcher.names[place]
        if place < self._watcher.width or record.words is None:
            return f"{name} (missing)"
        return f"{name} (never seen: {record.words[name].iloc[row]})"

    def _missing(self, absent: np.ndarray) -> list[str]:
        cells, rows = np.full(len(absent), "", dtype=object), np.flatnonzero(absent.any(axis=1))
        for place in np.flatnonzero(absent[rows].any(axis=0)):
            lacking = rows[absent[rows, place]]
            cells[lacking] += np.where(cells[lacking] == "", "", "; ").astype(object) + self._watcher.names[place]
        return cells.tolist()

    def _events(self, seen: Seen, alarms: np.ndarray, absent: np.ndarray, stamps: np.ndarray | None) -> list[Event]:
        def mark(row: int) -> Mark:
            stamp = self.rows + row if stamps is None else stamps[row]
            return Mark(self.rows + row, pd.Timestamp(stamp) if isinstance(stamp, np.datetime64) else stamp)

        events, span = self._outages.add(absent, seen.unjudged, mark), max(self.limit - self._typical, limit.ROUNDING)
        severities, alone = ((scores - self._typical) / span for scores in (seen.scores[seen.beyond], seen.alone))
        for place, row in enumerate(seen.beyond.tolist()):
            if alarms[row] and not seen.unjudged[row]:
                facts = seen.scores[row], severities[place], alone[place], seen.details[place]
                events += self._anomalies.add(mark(row), *facts)
        events += self._anomalies.reach(self.rows + len(alarms) - 1)
        if self._drifts is not None:
            events += self._drifts.add(seen.filled, mark)
        return _in_order(events)


def _in_order(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.first, event.last, event.kind))


def _as_table(X: Rows | Mapping[str, object] | pd.Series) -> Rows:
    if isinstance(X, pd.Series):  # a row of a frame carries its time stamp as its name
        index = [X.name] if isinstance(X.name, pd.Timestamp) else None
        return pd.DataFrame([X.to_dict()], index) if isinstance(X.index[0], str) else X.to_numpy()[None]
    if isinstance(X, Mapping):
        return pd.DataFrame([X])
    return X if isinstance(X, Record | pd.DataFrame) else np.atleast_2d(np.asarray(X, dtype=np.float64))
