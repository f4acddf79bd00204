"""The report of a scored period: its events, the control chart, and the sensors behind each main event."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.figure import Figure

from svdd_opt.data.rows import Batch
from svdd_opt.detection import wording
from svdd_opt.detection.events import Event
from svdd_opt.detection.monitoring import Scored
from svdd_opt.detection.watchers import column_names
from svdd_opt.files import StrPath
from svdd_opt.progress import stage
from svdd_opt.reporting import style
from svdd_opt.reporting.page import Section, is_our_page, write_page
from svdd_opt.reporting.trace import Trace, broken_at_gaps, time_axis
from svdd_opt.workflows.score import Scoring

_MAIN_EVENTS, _LISTED_EVENTS, _DRAWN_SENSORS = 6, 200, 3
_KEPT_VALUES = 2_000_000  # of the latest rows, from which an event's picture is cut when it ends
_CONTEXT_ROWS, _DRAWN_ROWS = 100, 1500
_PAGE_WIDTH = 7.0  # inches; on a phone, the page would cut off a wider picture
_WHOLE_PERIOD = 0.95  # of the rows


@dataclass(frozen=True)
class _Excerpt:
    rows: np.ndarray  # counted from 0
    values: np.ndarray  # of the event's sensors
    times: np.ndarray  # NaN without time stamps


def _weight(event: Event) -> tuple[bool, int]:
    return event.kind == "anomaly", event.rows


def check_pictures(chart: StrPath | None, report: StrPath | None) -> None:
    """Refuse, before any work, a file that cannot be written or that holds something else."""
    if chart is not None and Path(chart).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"The chart must end in .png, .pdf or .svg, got {chart}.")
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report must end in .html, got {report}.")
    if report is not None and Path(report).exists() and not is_our_page(Path(report), "Scores of "):
        raise ValueError(f"{report} holds something else than an earlier report of scores. Choose another file.")


class Period:
    """Pass `add` to `score` as `observe`, and draw afterwards. Its memory does not grow with the rows."""

    def __init__(self) -> None:
        self._trace, self._events, self._excerpts = Trace(), list[Event](), dict[int, _Excerpt]()
        self._latest: list[np.ndarray] = []  # row count, time and readings

    def add(self, batch: Batch | None, scored: Scored) -> None:
        if batch is not None:
            times = np.full(len(batch), np.nan) if batch.times is None else batch.times
            places = dates.date2num(times) if times.dtype.kind == "M" else times
            self._latest.append(np.column_stack([self._trace.rows + np.arange(len(batch)), places, batch.X]))
            self._trace.add(scored.scores, scored.alarms, batch.times, batch.labels)
        if scored.events:
            self._events = sorted([*self._events, *scored.events], key=_weight, reverse=True)[:_LISTED_EVENTS]
            main = [event for event in self._events if event.expected][:_MAIN_EVENTS]
            self._excerpts = {id(event): self._excerpts.get(id(event)) or self._cut(event) for event in main}
        if len(self._latest) > 100 or sum(part.size for part in self._latest) > 2 * _KEPT_VALUES:
            self._latest = [np.vstack(self._latest)[-_KEPT_VALUES // self._latest[0].shape[1] :].copy()]

    def _cut(self, event: Event) -> _Excerpt:
        latest, context = np.vstack(self._latest), max(_CONTEXT_ROWS, event.rows // 2)
        near = latest[(latest[:, 0] >= event.first - context) & (latest[:, 0] <= event.last + context)]
        near = near[:: max(1, -(-len(near) // _DRAWN_ROWS))]
        return _Excerpt(near[:, 0], near[:, 2:][:, list(event.expected)[:_DRAWN_SENSORS]], near[:, 1])

    def chart(self, scoring: Scoring, width: float = 9.0) -> Figure:
        signs = np.empty(0) if scoring.labels is None else scoring.labels.signs
        faults = {label for (label, _), sign in zip(scoring.tally, signs, strict=False) if sign < 0}
        picture = style.figure((width, 4))
        self._trace.draw(scoring.monitor.limit, picture.add_subplot(), faults=faults)
        return picture

    def _sensors(self, event: Event, names: list[str]) -> Figure:
        excerpt, count = self._excerpts[id(event)], min(len(event.expected), _DRAWN_SENSORS)
        timed = bool((np.diff(excerpt.times) >= 0).all() and len(excerpt.times) > 1)
        x, during = (
            excerpt.times if timed else excerpt.rows + 1,
            (excerpt.rows >= event.first) & (excerpt.rows <= event.last),
        )
        ends = x[during][[0, -1]] if during.any() else x[[0, -1]]
        picture = style.figure((_PAGE_WIDTH, 1.3 + 1.5 * count))
        panels = picture.subplots(count, sharex=True, squeeze=False)[:, 0]
        for ax, values, (sensor, expected) in zip(panels, excerpt.values.T, event.expected.items(), strict=False):
            # With an edge, an event of a single row shows too.
            style.axes(ax).axvspan(*ends, fc=(style.VERMILION, 0.1), ec=(style.VERMILION, 0.5), label="the event")
            ax.plot(*broken_at_gaps(x, values), color=style.BLUE, linewidth=0.9, label="reading")
            ax.plot(ends, [expected] * 2, **style.LIMIT | {"marker": "|"}, label="expected")
            ax.set_title(style.text(names[sensor]), fontsize="medium", loc="left")
        if timed:
            time_axis(panels[-1], self._trace.dated)
        else:
            panels[-1].set_xlabel("Row")
        style.legend_below(panels[-1])
        return picture

    def _lead(self, scoring: Scoring) -> str:
        main, total = self._events[0], scoring.events.total()
        opening = "One event, from" if total == 1 else f"{total:,} events. The main one runs from"
        lead = f"{opening} {main.start} to {main.end}: {main.causes or 'alarms'}."
        if main.kind == "anomaly" and main.rows >= _WHOLE_PERIOD * self._trace.rows and not scoring.warning:
            return f"{lead} It fills the whole period. {wording.OTHER_OPERATING_POINT}"
        return lead

    @stage("Drawing the report")
    def write_report(self, scoring: Scoring, path: StrPath) -> Path:
        check_pictures(None, path)
        detector, total = scoring.monitor.detector, scoring.events.total()
        events = sorted(self._events, key=lambda event: event.first)
        main = [(number, event) for number, event in enumerate(events, 1) if id(event) in self._excerpts]
        sections, lead = [], "No event: the alarms are no more than chance would give."
        if events:
            lead = self._lead(scoring)
            rows = [
                [str(n), str(e.start), str(e.end), f"{e.rows:,}", e.kind, e.causes] for n, e in enumerate(events, 1)
            ]
            table = pd.DataFrame(rows, columns=["No.", "Start", "End", "Rows", "Kind", "Cause"])
            table.attrs["stacked"] = True
            text = [f"The {len(events)} longest of {total:,}."] * (total > len(events))
            sections.append(Section("Events", text, tables={"events": table}))
        text = [
            *filter(None, [scoring.alarms, scoring.outcome]),
            wording.promise(detector.promise_, detector.false_alarm_rate),
        ]
        sections.append(Section("Control chart", text, {"control_chart": self.chart(scoring, _PAGE_WIDTH)}))
        for number, event in main:
            if len(self._excerpts[id(event)].rows):
                picture = {f"event_{number}": self._sensors(event, column_names(detector))}
                sections.append(
                    Section(f"Event {number}: {event.kind}, from {event.start}", [f"{event.causes}."], picture)
                )
        sections.append(Section("The data", scoring.remarks))
        lead = f"{scoring.warning} {lead}" if scoring.warning else lead
        write_page(Path(path), f"Scores of {Path(scoring.title).name}", lead, sections)
        return Path(path)
