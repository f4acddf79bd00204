"""Setting a stored detector's limit from a new run of normal rows."""

from dataclasses import dataclass, replace
from pathlib import Path

from svdd_opt.data.source import ReadOptions
from svdd_opt.detection import wording
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.loading import load_model, model_file
from svdd_opt.detection.monitoring import Monitor
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.detection.watchers import plain_rows
from svdd_opt.files import StrPath, locked
from svdd_opt.workflows.findings import least_shifts
from svdd_opt.workflows.summary import sight
from svdd_opt.workflows.tables import LaterFile, schema_of
from svdd_opt.workflows.tuning_record import MANIFEST, METHOD, Findings, TuningRecord


@dataclass(frozen=True)
class Calibration:
    detector: LimitedDetector
    summary: list[str]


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
        before = (
            f"{wording.percent(monitor.score(run.normal).alarms.mean())} of these rows alarmed under the earlier limit."
        )
        detector.set_params(false_alarm_rate=false_alarm_rate or detector.false_alarm_rate)
        tuned = isinstance(detector, TunedSVDD)
        detector.calibrate(run.normal if tuned else plain_rows(detector, run.normal.values))
        shifts = least_shifts(detector) if tuned else []
        detector.save(file)
        if record is not None and record.method == METHOD:
            settings = record.request.settings | {"false_alarm_rate": detector.false_alarm_rate}
            request = replace(record.request, calibration=str(data), settings=settings)
            found = replace(record.findings or Findings([]), calibration_notes=run.notes, shifts=shifts)
            hashes = record.hashes | {"calibration data": run.hash}
            replace(record, request=request, hashes=hashes, findings=found).write(folder)
    lines = [*run.notes, before, wording.limit_source(detector.backtest_), sight(detector, shifts) if shifts else None]
    return Calibration(detector, [*filter(None, lines), wording.promise(detector.promise_, detector.false_alarm_rate)])
