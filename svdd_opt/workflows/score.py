"""Scoring a file or a live pipe with a stored detector."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import bdtrc

from svdd_opt.data.labels import Labels
from svdd_opt.data.output import EVENT_COLUMNS, SCORE_COLUMNS, Output, check_output, open_output
from svdd_opt.data.rows import Batch, open_rows
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import ReadOptions
from svdd_opt.detection import wording
from svdd_opt.detection.events import Event
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.loading import load_model
from svdd_opt.detection.monitoring import Monitor, Scored
from svdd_opt.files import StrPath
from svdd_opt.progress import showing, stage
from svdd_opt.threads import Relay
from svdd_opt.workflows.tables import record_of_batch, schema_of

_ROWS_WORTH_A_THREAD = 2000
_MOST_LABELS = 1000  # distinct ones; a column with more holds no labels, and must not fill the memory


@dataclass
class Scoring:
    """The totals of a run of `score`."""

    monitor: Monitor
    title: str = ""
    notes: list[str] = field(default_factory=list)  # on how the rows were read
    events: Counter[str] = field(default_factory=Counter)  # by kind
    tally: Counter[tuple[str, bool]] = field(default_factory=Counter)  # rows by label and alarm
    labels: Labels | None = None  # for the entries of `tally`
    interrupted: bool = False

    def _labelled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert self.labels is not None
        return np.array([alarm for _, alarm in self.tally]), self.labels.signs > 0, np.array(list(self.tally.values()))

    @property
    def warning(self) -> str | None:
        """What the labels say against the detector, if anything."""
        if self.labels is None or self.monitor.window > 1:
            return None
        alarm, normal, counts = self._labelled()
        return wording.contradiction(alarm, normal, self.monitor.detector.promise_, counts)

    @property
    def outcome(self) -> str | None:
        if self.labels is None:
            return None
        alarm, normal, counts = self._labelled()
        detector = self.monitor.detector
        result = wording.outcome(alarm, normal, detector.expected_false_alarm_rate_, counts)
        return f"Label {self.labels.normal!r} is taken as normal. {result}{wording.trailing(detector, alarm, normal)}"

    @property
    def alarms(self) -> str:
        monitor, promise = self.monitor, self.monitor.detector.promise_
        expected = f"The limit is set for {wording.percent(promise.rate)} of normal rows."
        if monitor.window > 1 and promise.ordered:  # neighbouring rows then alarm together
            expected += f" Requiring {monitor.needed} of {monitor.window} makes that somewhat fewer."
        elif monitor.window > 1:
            together = wording.percent(bdtrc(monitor.needed - 1, monitor.window, promise.rate))
            expected += f" {monitor.needed} of {monitor.window} makes that {together} if the rows are independent."
        share = monitor.alarms / max(monitor.rows, 1)
        return f"{monitor.alarms:,} of {monitor.rows:,} rows alarm ({share:.2%}). {expected}"

    @property
    def remarks(self) -> list[str]:
        monitor, remarks = self.monitor, list(self.notes)
        if monitor.unjudged:
            remarks.append(
                f"{monitor.unjudged:,} row(s) lack too many readings to be judged, and alarm for that reason."
            )
        if 10 * monitor.without_past > monitor.rows > 20:
            remarks.append(
                f"{monitor.without_past:,} row(s) were judged alone, without their past: they lack time stamps, or do "
                "not follow each other at the pace of the training rows."
            )
        return remarks

    @property
    def summary(self) -> list[str]:
        events = ", ".join(f"{count:,} {kind}" for kind, count in self.events.items())
        return list(
            filter(None, [self.warning, *self.remarks, self.alarms, events and f"Events: {events}.", self.outcome])
        )


def load_detector(model: StrPath, false_alarm_rate: float | None = None) -> LimitedDetector:
    detector = load_model(model)
    if not isinstance(detector, LimitedDetector):
        raise ValueError(
            f"{model} holds a {type(detector).__name__}, which has no calibrated limit. "
            "Save a TunedSVDD, or wrap the model in a CalibratedDetector."
        )
    return detector if false_alarm_rate is None else detector.set_params(false_alarm_rate=false_alarm_rate)


def score(
    detector: LimitedDetector | StrPath,
    data: StrPath,
    out: StrPath | None = None,
    *,
    events: StrPath | None = None,
    require: tuple[int, int] = (1, 1),
    label: str | None = None,
    normal_label: object = None,
    reading: ReadOptions | None = None,
    observe: Callable[[Batch | None, Scored], None] | None = None,
    progress: bool = False,
) -> Scoring:
    """Write a line per row of `data` ("-" for standard input) to `out` (None for standard output).

    `events` is a file for the events. `observe` gets each batch with its scores, in order but maybe on another thread,
    and at the end None with the events that were still open. Ctrl-C ends the rows: all so far is kept, and the result
    says `interrupted`.
    """
    detector = detector if isinstance(detector, LimitedDetector) else load_detector(detector)
    check_output(out, SCORE_COLUMNS, data)
    check_output(events, EVENT_COLUMNS, data)
    if out is not None and events is not None and Path(out).resolve() == Path(events).resolve():
        raise ValueError(f"The scores and the events cannot both go to {out}. Give each its own file.")
    schema, monitor = schema_of(detector), Monitor(detector, require, events is not None or observe is not None)
    result, found, run = Scoring(monitor), [], 0
    with ExitStack() as stack:
        rows = stack.enter_context(open_rows(data, schema, reading, label))
        rows.reads_times = monitor.needs_times
        if rows.live:
            monitor.warm_up()
        output = stack.enter_context(open_output(out, SCORE_COLUMNS, data, carried=rows.carried, live=rows.live))
        event_output = events and stack.enter_context(open_output(events, EVENT_COLUMNS, data, live=rows.live))
        stack.enter_context(showing(progress))
        advance = stack.enter_context(stage("Scoring", unit="rows", hidden=rows.live))

        def take(batch: Batch | None, scored: Scored) -> None:
            result.events.update(event.kind for event in scored.events)
            found.extend(scored.events)
            if rows.live or batch is None:  # a file's events wait, to be written in the order of their starts
                _write_events(event_output or None, sorted(found, key=lambda event: event.first))
                found.clear()
            if observe is not None:
                observe(batch, scored)

        def write(batch: Batch, scored: Scored) -> None:
            columns = scored.scores, scored.p_values, scored.alarms, scored.top_features, scored.missing
            output.write(columns, batch.carried)
            if batch.labels is not None and len(result.tally) <= 2 * _MOST_LABELS:
                result.tally.update(zip(batch.labels.tolist(), scored.alarms.tolist(), strict=True))
            take(batch, scored)
            advance(len(batch))

        def judge(batch: Batch, run_before: int) -> None:
            stamps = None if not monitor.groups_events else batch.rows if batch.times is None else batch.stamps
            scored = monitor.score(record_of_batch(batch, run_before), stamps)
            for row, problem in batch.problems.items():
                scored.top_features[row] = f"unreadable line: {problem}"
            writer.hand_over(partial(write, batch, scored), len(batch) >= _ROWS_WORTH_A_THREAD)

        # Reading, judging and writing each have a batch in hand.
        writer, scorer = (stack.enter_context(closing(Relay())) for _ in range(2))
        try:
            for batch in filter(len, rows):
                scorer.hand_over(partial(judge, batch, run), len(batch) >= _ROWS_WORTH_A_THREAD)
                run = batch.runs[-1]
        except KeyboardInterrupt:
            result.interrupted = True
        finally:
            scorer.finish()
            writer.finish()
        take(None, Scored.joined([], monitor.finish()))
    result.title, result.notes = rows.title, rows.notes
    result.labels = _labels(result, schema, normal_label, asked=label is not None)
    return result


def _write_events(output: Output | None, events: list[Event]) -> None:
    if output is not None and events:
        start, end = ([str(getattr(event, name)) for event in events] for name in ("start", "end"))
        rows, peaks = (np.array([getattr(event, name) for event in events]) for name in ("rows", "peak_score"))
        output.write([start, end, rows, [event.kind for event in events], peaks, [event.causes for event in events]])


def _labels(result: Scoring, schema: Schema, normal_label: object, asked: bool) -> Labels | None:
    """Labels that nobody asked for need not be readable."""
    if not result.tally:
        return None
    try:
        if len(result.tally) > 2 * _MOST_LABELS:
            raise ValueError(f"The label column has more than {_MOST_LABELS:,} different values. Name another one.")
        labels = np.array([label for label, _ in result.tally], dtype=object)
        return schema.read_labels(labels, normal_label, np.array(list(result.tally.values())))
    except ValueError:
        if asked:
            raise
        return None
