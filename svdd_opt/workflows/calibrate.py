"""Setting a stored detector's limit from a new run of normal rows."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from svdd_opt.data.source import ReadOptions
from svdd_opt.detection import wording
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.loading import load_model, model_file
from svdd_opt.detection.tuned import LeftOutWarning, TunedSVDD
from svdd_opt.detection.watchers import plain_rows
from svdd_opt.files import StrPath, locked
from svdd_opt.progress import stage
from svdd_opt.workflows.findings import Shifts, least_shifts
from svdd_opt.workflows.score import load_detector
from svdd_opt.workflows.summary import blindness, shift_sizes, sight
from svdd_opt.workflows.tables import LaterFile, schema_of
from svdd_opt.workflows.tuning_record import MANIFEST, METHOD, Findings, TuningRecord

_NOTABLE_GROWTH = 2.0  # of the least shifts that alarm


@dataclass(frozen=True)
class Calibration:
    detector: LimitedDetector
    summary: list[str]


def _growth(earlier: Shifts, now: Shifts) -> str | None:
    before, after = shift_sizes(earlier), shift_sizes(now)
    seen = np.isfinite(before) & np.isfinite(after)
    if not seen.any() or (factor := float(np.median(after[seen] / before[seen]))) < _NOTABLE_GROWTH:
        return None
    return f"A fault must now be about {wording.number(factor, 2)} times as large to alarm as under the earlier limit."


@stage("Calibrating")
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
        detector = load_detector(file)
        run = LaterFile.read(data, schema_of(detector), reading or ReadOptions(), normal_label)
        if not len(run.normal):
            raise ValueError(f"{data} has no normal rows: all are labelled as anomalies. Give a normal run.")
        tuned, earlier_limit = isinstance(detector, TunedSVDD), detector.offset_
        earlier_shifts = least_shifts(detector) if tuned else []
        detector.set_params(false_alarm_rate=false_alarm_rate or detector.false_alarm_rate)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=LeftOutWarning)  # the summary says it
            detector.calibrate(run.normal if tuned else plain_rows(detector, run.normal.values))
        scores = detector.held_out_scores_
        before = f"{wording.percent((scores < earlier_limit).mean())} of these rows alarmed under the earlier limit."
        left_out = len(run.normal) - len(scores)
        notes = [*run.notes, *([wording.unjudged(left_out)] if left_out else [])]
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
