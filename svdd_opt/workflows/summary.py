"""A finished tuning, and what there is to say about it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svdd_opt.checks import listed
from svdd_opt.detection import wording
from svdd_opt.detection.loading import load_model
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.files import StrPath
from svdd_opt.tuning.metrics import roc_auc
from svdd_opt.workflows.evidence import Evidence
from svdd_opt.workflows.findings import MOST_SHIFTED_READINGS, Shifts
from svdd_opt.workflows.tuning_record import Findings, ForeignGroup, TuningRecord

FOREIGN_FILE = "foreign_rows.csv"
_SPOKEN_GROUPS = 5
WEAK_SHIFT = 8.0  # standard deviations: a reading that must move so far is hardly watched


@dataclass(frozen=True)
class Tuning:
    folder: Path
    detector: TunedSVDD
    record: TuningRecord
    evidence: Evidence

    @classmethod
    def load(cls, folder: StrPath) -> "Tuning":
        folder = Path(folder)
        return cls(
            folder, record=TuningRecord.read(folder), detector=load_model(folder), evidence=Evidence.load(folder)
        )

    @property
    def findings(self) -> Findings:
        return self.record.findings or Findings([])

    @property
    def warning(self) -> str | None:
        """What the calibration run or the test file says against the detector, if anything."""
        return " ".join(filter(None, [self._contradiction(), blindness(self.detector, self.findings.shifts)])) or None

    def _contradiction(self) -> str | None:
        evidence = self.evidence
        if not evidence.tested or not len(evidence.signs):
            return None
        found = wording.contradiction(
            evidence.scores > -self.detector.offset_, evidence.signs > 0, self.detector.promise_
        )
        return found and f"The test file contradicts the training rows. {found}"

    @property
    def promise(self) -> str:
        return wording.promise(self.detector.promise_, self.detector.false_alarm_rate)

    @property
    def test_result(self) -> str | None:
        evidence = self.evidence
        if not evidence.tested:
            return None
        alarm, normal = evidence.scores > -self.detector.offset_, evidence.signs > 0
        if not len(normal):
            return f"Test file: {alarm.sum():,} alarms in {len(alarm):,} rows. For labels, give --label."
        both = 0 < normal.mean() < 1
        area = f" AUROC {roc_auc(~normal, evidence.scores, np.ones(len(normal))):.3f}." if both else ""
        result = wording.outcome(alarm, normal, self.detector.expected_false_alarm_rate_)
        return f"Test file: {result}{area}{wording.trailing(self.detector, alarm, normal)}"

    @property
    def choice(self) -> str:
        values = self.detector.best_params_.items()
        chosen = ", ".join(f"{name} = {format(v, '.4g') if isinstance(v, float) else v}" for name, v in values)
        return f"Chosen in {self.detector.n_trials} trials: {chosen}."

    @property
    def summary(self) -> list[str]:
        """Sentences, with any warning first and the false-alarm rate to expect last."""
        findings, notes = self.findings, self.detector.notes_
        foreign = [
            f"  {group.rows:,} with {group.cause}: {periods(group)}." for group in findings.foreign[:_SPOKEN_GROUPS]
        ]
        foreign += [f"  Every foreign row is listed in {FOREIGN_FILE}."] if foreign else []
        lines = [
            self.warning,
            *findings.notes,
            *notes[:-1],
            *foreign,
            *findings.calibration_notes,
            notes[-1],
            self.choice,
        ]
        lines += [*findings.test_notes, self.test_result, sight(self.detector, findings.shifts), self.promise]
        return list(dict.fromkeys(filter(None, lines)))


def periods(group: ForeignGroup) -> str:
    more = group.periods - len(group.places)
    return ", ".join(group.places) + (f" and {more:,} more" if more else "")


def shift_sizes(shifts: Shifts) -> np.ndarray:
    """Per reading, the least shift that alarms in either direction."""
    return np.array([np.inf if None in pair else max(filter(None, pair)) for _, *pair in shifts])


def hardly_watched(detector: TunedSVDD, shifts: Shifts) -> list[str]:
    if not shifts or (filler := detector.judge_.filler) is None:
        return []
    weak = shift_sizes(shifts) / filler.scale_ > WEAK_SHIFT
    return [name for (name, *_), is_weak in zip(shifts, weak, strict=True) if is_weak]


def blindness(detector: TunedSVDD, shifts: Shifts) -> str | None:
    """A run far from the training rows sets a limit that keeps its false-alarm rate, and sees next to nothing."""
    if not shifts or detector.backtest_.source != "separate run" or len(hardly_watched(detector, shifts)) < len(shifts):
        return None
    return (
        "Do not rely on this detector: with the limit from the calibration run, it hardly watches any reading. "
        f"{wording.OTHER_OPERATING_POINT}"
    )


def sight(detector: TunedSVDD, shifts: Shifts) -> str | None:
    """The least shift that alarms, per reading."""
    if not shifts:
        wide = detector.preprocessor_.n_features_in_ > MOST_SHIFTED_READINGS and detector.facts_ is not None
        return "For the least shift of each reading that alarms, call sensitivity() in Python." if wide else None
    sizes = [
        f"{name} {wording.number(size, 2) if size < np.inf else 'never'}"
        for (name, *_), size in zip(shifts, shift_sizes(shifts), strict=True)
    ]
    lasting = "lasting " * detector.dynamic_
    return f"The least {lasting}shift that alarms, in each reading's own units: {listed(sizes, len(sizes))}."
