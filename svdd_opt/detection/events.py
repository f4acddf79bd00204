"""From alarms row by row to events: periods with a start, an end, a peak and a cause."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from svdd_opt.detection.normal_levels import BLOCK_ROWS, NormalLevels
from svdd_opt.detection.wording import number
from svdd_opt.features.timeline import stretches

_FAULT_ALARM_SHARE = 0.5  # of the rows during a fault, against which a run of alarms is weighed
_EVIDENCE = math.log(100_000)  # the odds against chance at which alarms become an event
_QUIET_ROWS = 20  # without an alarm, after which an event is over
_STRONG = 1.5  # times as far from typical as the limit
_LEADING_ROWS, _TRAILING_ROWS = 10, 45  # chance alarms just before a strong fault; the memory of the views after it
_FADING = 0.8  # of the peak score; last alarms below it come from the views' memory of a fault that is over
_MOST_SEVERE = 6.0  # such a row is an event by itself
_ABSENT_ROWS = 10  # in succession, for a sensor to count as lost
_DRIFT_BLOCKS = 3  # in succession outside the normal levels
_APPROACH_BLOCKS = 8  # over which the way out must have been gradual
_GRADUAL = 0.5  # the largest share of that way in one block

Describe = Callable[[np.ndarray], tuple[str, dict[int, float]]]


@dataclass(frozen=True)
class Event:
    """`first` and `last` count the monitor's rows from 0. `start` and `end` are those rows' time stamps or numbers."""

    first: int
    last: int
    start: object
    end: object
    kind: Literal["anomaly", "missing", "drift"]
    peak_score: float  # NaN unless it is an anomaly
    causes: str
    expected: dict[int, float] = field(default_factory=dict)  # by the position of each reading among the causes

    @property
    def rows(self) -> int:
        return self.last - self.first + 1


@dataclass(frozen=True)
class Mark:
    row: int
    stamp: object


@dataclass
class _Episode:
    """Alarms that may become an event. Evidence is a cumulative sum: up with each alarm, down with each quiet row."""

    first: Mark
    latest: int  # the last alarm so far
    evidence: float = 0.0
    best: float = 0.0
    last: Mark | None = None  # where the evidence last rose to a new height
    peak: float = -math.inf
    alarms: int = 0
    strong: list[Mark] = field(default_factory=list)  # the first and the last row that is far out by itself
    strong_rows: int = 0
    strong_sums: np.ndarray | float = 0.0
    sums: np.ndarray | None = None  # of the alarms' details up to `last`
    pending: np.ndarray | float = 0.0  # and after it
    unfaded: tuple[int, np.ndarray] | None = None  # the last row near the peak, and the sums up to it


class Anomalies:
    """Opens an event once alarms are too many or too severe for chance, and closes it after a quiet spell.

    `describe` turns the mean of the alarms' details into words and expected values.
    """

    def __init__(self, rate: float, cluster: float, describe: Describe) -> None:
        """`cluster`: how many false alarms usually come together, and so count as one."""
        share = max(_FAULT_ALARM_SHARE, (1 + rate) / 2 - 0.25)
        self._up, self._down = math.log(share / rate) / cluster, math.log((1 - rate) / (1 - share)) / cluster
        self._describe = describe
        self._episode: _Episode | None = None

    def add(self, mark: Mark, score: float, severity: float, alone: float, details: np.ndarray) -> Iterator[Event]:
        """One alarm. `severity` is 1 at the limit; `alone` is the same for the row without its past."""
        yield from self.reach(mark.row - 1)
        episode = self._episode = self._episode or _Episode(mark, mark.row - 1)
        episode.evidence -= self._down * (mark.row - episode.latest - 1)
        episode.evidence += _EVIDENCE if severity >= _MOST_SEVERE else self._up * math.sqrt(max(severity, 1.0))
        episode.latest, episode.alarms = mark.row, episode.alarms + 1
        episode.peak, episode.pending = max(episode.peak, score), episode.pending + details
        if score >= _FADING * episode.peak:
            episode.unfaded = mark.row, np.asarray(episode.pending + (0.0 if episode.sums is None else episode.sums))
        if alone >= _STRONG:
            episode.strong, episode.strong_rows = [*episode.strong[:1], mark], episode.strong_rows + 1
            episode.strong_sums = episode.strong_sums + details
        if episode.evidence >= episode.best:
            episode.best, episode.last = episode.evidence, mark
            episode.sums, episode.pending = episode.pending + (0.0 if episode.sums is None else episode.sums), 0.0

    def reach(self, row: int) -> Iterator[Event]:
        """Up to this row there has been no further alarm."""
        if (episode := self._episode) is not None:
            left = episode.evidence - self._down * (row - episode.latest)
            spent = left <= 0 and episode.best < _EVIDENCE
            if spent or episode.best - left >= self._down * _QUIET_ROWS + 2 * self._up * (left > 0):
                yield from self.finish()

    def finish(self) -> Iterator[Event]:
        episode, self._episode = self._episode, None
        if episode is not None and episode.best >= _EVIDENCE:
            assert episode.last is not None and episode.sums is not None
            first, last, sums = episode.first, episode.last, episode.sums
            # The healthy rows of a fading tail would blur the cause: a frozen sensor moves again in them.
            if episode.unfaded and 0 < last.row - episode.unfaded[0] <= _TRAILING_ROWS:
                sums = episode.unfaded[1] if episode.unfaded[0] - first.row >= _LEADING_ROWS else sums
            # Views of the past alarm on after a fault has ended. A fault that shows in each row marks its own ends.
            if episode.strong:
                first = episode.strong[0] if episode.strong[0].row - first.row <= _LEADING_ROWS else first
                last = episode.strong[-1] if last.row - episode.strong[-1].row <= _TRAILING_ROWS else last
                sums = np.asarray(episode.strong_sums) if 4 * episode.strong_rows > last.row - first.row else sums
            causes, expected = self._describe(sums)
            yield Event(first.row, last.row, first.stamp, last.stamp, "anomaly", episode.peak, causes, expected)


class Outages:
    """Sensors that stay absent, and any row that lacks most of its readings."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._open: dict[int, tuple[Mark, Mark, bool]] = {}  # by sensor: from, to, and whether a row was lost

    def add(self, absent: np.ndarray, lost: np.ndarray, mark: Callable[[int], Mark]) -> list[Event]:
        ended: list[tuple[int, Mark, Mark, bool]] = []
        count, lost_before = len(absent), np.r_[0, lost.cumsum()]
        for sensor in sorted({*self._open, *np.flatnonzero(absent.any(axis=0)).tolist()}):
            earlier = self._open.pop(sensor, None)
            if earlier and not absent[0, sensor]:
                ended, earlier = [*ended, (sensor, *earlier)], None
            spans = stretches(absent[:, sensor])
            has_lost = np.diff(lost_before[spans])[:, 0] > 0
            notable = has_lost | (np.diff(spans)[:, 0] >= _ABSENT_ROWS) | (spans[:, 0] == 0) | (spans[:, 1] == count)
            for (start, stop), rows_lost in zip(spans[notable].tolist(), has_lost[notable].tolist(), strict=True):
                first, was_lost = (earlier[0], earlier[2]) if earlier and not start else (mark(start), False)
                outage = first, mark(stop - 1), rows_lost or was_lost
                if stop == count:
                    self._open[sensor] = outage
                else:
                    ended.append((sensor, *outage))
        return self._events(ended)

    def finish(self) -> list[Event]:
        ended, self._open = [(sensor, *outage) for sensor, outage in self._open.items()], {}
        return self._events(ended)

    def _events(self, ended: list[tuple[int, Mark, Mark, bool]]) -> list[Event]:
        together: dict[tuple[int, int], tuple[Mark, Mark, list[str]]] = {}
        for sensor, first, last, lost in ended:
            if lost or last.row - first.row + 1 >= _ABSENT_ROWS:
                together.setdefault((first.row, last.row), (first, last, []))[2].append(self._names[sensor])
        causes = {span: "; ".join(f"{name} missing" for name in names) for span, (_, _, names) in together.items()}
        return [
            Event(*span, first.stamp, last.stamp, "missing", math.nan, causes[span])
            for span, (first, last, _) in together.items()
        ]


class Drifts:
    """Readings whose level has crept out of the range that it kept in training, whether or not any row alarms."""

    def __init__(self, levels: NormalLevels, names: Sequence[str]) -> None:
        self._levels, self._names = levels, names
        self._rows, self._first = np.empty((0, len(names))), Mark(0, 0)  # of the block that is filling
        self._blocks: deque[tuple[np.ndarray, Mark, Mark]] = deque(maxlen=_APPROACH_BLOCKS + _DRIFT_BLOCKS)
        self._outside, self._drifted = np.zeros(len(names), dtype=int), np.zeros(len(names), dtype=bool)
        self._event: Event | None = None
        self._farthest: dict[int, float] = {}

    def add(self, filled: np.ndarray, mark: Callable[[int], Mark]) -> Iterator[Event]:
        waiting, rows = len(self._rows), np.vstack([self._rows, filled])
        whole = len(rows) // BLOCK_ROWS * BLOCK_ROWS
        levels = np.median(rows[:whole].reshape(-1, BLOCK_ROWS, rows.shape[1]), axis=1) if whole else rows[:0]
        inside = np.count_nonzero((levels < self._levels.low) | (levels > self._levels.high), axis=1) == 0
        for place, level in enumerate(levels):
            start = place * BLOCK_ROWS - waiting
            self._blocks.append((level, mark(start) if start >= 0 else self._first, mark(start + BLOCK_ROWS - 1)))
            if not inside[place] or self._outside.any():
                yield from self._judge(level)
        if whole >= waiting and whole < len(rows):
            self._first = mark(whole - waiting)
        self._rows = rows[whole:].copy()

    def _judge(self, level: np.ndarray) -> Iterator[Event]:
        middle = self._levels.low / 2 + self._levels.high / 2
        self._outside = np.where((level < self._levels.low) | (level > self._levels.high), self._outside + 1, 0)
        path = np.array([block[0] for block in self._blocks])
        gradual = np.abs(np.diff(path, axis=0)).max(axis=0, initial=0) <= _GRADUAL * np.abs(level - middle)
        # A level that was never seen on its way out may have drifted there only if it is still near.
        gradual &= np.abs(path - middle).min(axis=0) <= self._levels.high - self._levels.low
        # A level that has jumped is a fault, and stays one for as long as it remains outside.
        self._drifted = (self._drifted & (self._outside > 0)) | ((self._outside == _DRIFT_BLOCKS) & gradual)
        if not self._drifted.any():
            yield from self.finish()
            return
        for sensor in np.flatnonzero(self._drifted).tolist():
            self._farthest[sensor] = max(
                self._farthest.get(sensor, middle[sensor]), level[sensor], key=lambda v: abs(v - middle[sensor])
            )
        first, last = self._blocks[-_DRIFT_BLOCKS][1], self._blocks[-1][2]
        self._event = self._event or Event(first.row, last.row, first.stamp, last.stamp, "drift", math.nan, "")
        self._event = replace(self._event, last=last.row, end=last.stamp)

    def finish(self) -> Iterator[Event]:
        event, farthest, self._event, self._farthest = self._event, self._farthest, None, {}
        if event is not None:
            middle = self._levels.low / 2 + self._levels.high / 2
            expected = {sensor: float(middle[sensor]) for sensor in farthest}
            causes = "; ".join(off_level(self._names[s], farthest[s], expected[s]) for s in farthest)
            yield replace(event, causes=causes, expected=expected)


def off_level(name: str, value: float, expected: float) -> str:
    return f"{name} {'high' if value > expected else 'low'} ({number(value)}, expected {number(expected)})"
