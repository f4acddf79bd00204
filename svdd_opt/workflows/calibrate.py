"""Setting a stored detector's limit from a new run of normal rows."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from svdd_opt.data.source import ReadOptions
from svdd_opt.detection import wording
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.loading import load_model, model_file
from svdd_opt.detection.monitoring import Monitor
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.detection.watchers import plain_rows
from svdd_opt.files import StrPath, locked
from svdd_opt.workflows.findings import Shifts, least_shifts
from svdd_opt.workflows.summary import blindness, shift_sizes, sight
from svdd_opt.workflows.tables import LaterFile, schema_of
from svdd_opt.workflows.tuning_record import MANIFEST, METHOD, Findings, TuningRecord

_NOTABLE_GROWTH = 2.0  # of the least shifts that alarm


@dataclass(frozen=True)
class Calibration:
    detector: LimitedDetector
    summary: list[str]


def _left_out(scores: np.ndarray) -> list[str]:
    count = np.count_nonzero(np.isinf(scores))
    why = "they lack too many readings, or have a category that training never saw. Such rows will still alarm"
    return [f"Left out {count:,} row(s) that cannot be judged: {why}."] if count else []


def _growth(earlier: Shifts, now: Shifts) -> str | None:
    before, after = shift_sizes(earlier), shift_sizes(now)
    seen = np.isfinite(before) & np.isfinite(after)
    if not seen.any() or (factor := float(np.median(after[seen] / before[seen]))) < _NOTABLE_GROWTH:
        return None
    return f"A fault must now be about {wording.number(factor, 2)} times as large to alarm as under the earlier limit."


def calibrate(
    model: StrPath,
    data: StrPath,
    *,
    false_alarm_rate: float | None = None,
    reading: ReadOptions | None = None,
    normal_label: object = None,
) -> Calibration:
    """`model` is a folder that `tune` wrote, or a saved detector. It is replaced only once the new one is whole."""
    folder, file = Path(model), model_file(model)
    record = TuningRecord.read(folder) if (folder / MANIFEST).is_file() else None
    load_model(file)  # before the lock, which would create the folder of a mistyped path
    with locked(file if record is None else folder / MANIFEST):
        detector = load_model(file)
        monitor = Monitor(detector, events=False)
        run = LaterFile.read(data, schema_of(detector), reading or ReadOptions(), normal_label)
        if not len(run.normal):
            raise ValueError(f"{data} has no normal rows: all are labelled as anomalies. Give a normal run.")
        scored = monitor.score(run.normal)
        before = f"{wording.percent(scored.alarms.mean())} of these rows alarmed under the earlier limit."
        notes = [*run.notes, *_left_out(scored.scores)]
        tuned = isinstance(detector, TunedSVDD)
        earlier_shifts = least_shifts(detector) if tuned else []
        detector.set_params(false_alarm_rate=false_alarm_rate or detector.false_alarm_rate)
        detector.calibrate(run.normal if tuned else plain_rows(detector, run.normal.values))
        shifts = least_shifts(detector) if tuned else []
        detector.save(file)
        if record is not None and record.method == METHOD:
            settings = record.request.settings | {"false_alarm_rate": detector.false_alarm_rate}
            request = replace(record.request, calibration=str(data), settings=settings)
            found = replace(record.findings or Findings([]), calibration_notes=notes, shifts=shifts)
            hashes = record.hashes | {"calibration data": run.hash}
            replace(record, request=request, hashes=hashes, findings=found).write(folder)
    lines: list[str | None] = [*notes, before, wording.limit_source(detector.backtest_)]
    if shifts:
        lines = [blindness(detector, shifts), *lines, sight(detector, shifts), _growth(earlier_shifts, shifts)]
    return Calibration(detector, [*filter(None, lines), wording.promise(detector.promise_, detector.false_alarm_rate)])
