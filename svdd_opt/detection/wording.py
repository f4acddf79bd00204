"""The one place where what a detector knows becomes sentences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import bdtrc

from svdd_opt.checks import listed
from svdd_opt.detection.backtest import Backtest, Promise
from svdd_opt.detection.facts import Facts
from svdd_opt.detection.limit import LimitedDetector

if TYPE_CHECKING:
    from svdd_opt.detection.tuned import TunedSVDD

OTHER_OPERATING_POINT = "If the plant now runs at another operating point, tune on normal rows from there."


def percent(share: float) -> str:
    """With no more digits than such a rate deserves."""
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def number(value: float, digits: int = 4) -> str:
    """A few digits, without an exponent at the sizes that readings usually have."""
    return (
        np.format_float_positional(value, digits, fractional=False, trim="-")
        if 1e-4 <= abs(value) < 1e9
        else f"{value:.{digits}g}"
    )


def too_empty(facts: Facts) -> str:
    return f"Left out {facts.too_empty:,} row(s) with under half of their readings."


def unjudged(count: int) -> str:
    why = "they lack too many readings, or have a category that training never saw. Such rows will still alarm"
    return f"Left out {count:,} calibration row(s) that cannot be judged: {why}."


def _rows(facts: Facts) -> list[str]:
    sentences = [
        facts.labels,
        facts.too_empty and too_empty(facts),
        facts.weightless and f"Left out {facts.weightless:,} row(s) with a weight of zero.",
        facts.with_gaps and f"{facts.with_gaps:,} row(s) lack some readings, and are learnt from all the same.",
        facts.examined < facts.rows
        and f"Of {facts.rows:,} rows, {facts.examined:,} from all over the record were used.",
        facts.searched < facts.normal
        and f"Of {facts.normal:,} normal rows, the search used {facts.searched:,} and the fit {facts.fitted:,}.",
        facts.modes
        and f"{facts.modes} smaller operating mode(s) are large enough, or return often enough, to be learnt.",
    ]
    return [sentence for sentence in sentences if isinstance(sentence, str)]


def _method(detector: "TunedSVDD", facts: Facts, names: Sequence[str]) -> list[str]:
    sentences = []
    if detector.category_names:
        sentences.append(f"Readings are judged within their category of: {listed(detector.category_names, 99)}.")
    if facts.unused_text:
        sentences.append(f"Not learnt from, as they explain no reading: {listed(facts.unused_text, 99)}.")
    if (views := detector.judge_.scorer.views) is not None:
        sentences.append(f"Each row is judged by itself and by the {views.full_depth} rows before it.")
    elif facts.stamped and detector.dynamic == "auto":
        sentences.append("Each row is judged alone: the record has too few unbroken rows to learn patterns over time.")
    if facts.drifting:
        drifting = listed((names[place] for place in facts.drifting), 20)
        sentences.append(f"These drift during training, so they are given room to drift on: {drifting}.")
    return sentences


def foreign(detector: "TunedSVDD") -> str:
    count, normal = len(detector.foreign_rows_), 0 if detector.facts_ is None else detector.facts_.normal
    alarms = (detector.foreign_scores_ < detector.offset_).sum() + detector.expected_false_alarm_rate_ * normal
    return (
        f"{count:,} of {count + normal:,} rows are foreign: unlike the rest, and left out of the fit and the limit. "
        f"If they are healthy after all, expect {percent(alarms / (count + normal))} false alarms, "
        "or learn them with trust_all (--trust-all)."
    )


def limit_source(backtest: Backtest) -> str:
    sources = {
        "folds": f"{len(backtest.sizes)} held-out fold(s)",
        "other rows": f"{len(backtest.scores):,} other rows",
        "separate run": f"a separate run of {len(backtest.scores):,} normal rows",
    }
    widened = " The rows are in time order, so each half was also forecast from the other." * bool(
        len(backtest.forecasts)
    )
    return f"The limit comes from {sources[backtest.source]}.{widened}"


def notes(detector: "TunedSVDD") -> list[str]:
    facts, sentences = detector.facts_, list(detector.earlier_notes_)
    if facts is not None:
        names = detector.reading_names or [f"x{place + 1}" for place in range(detector.n_features_in_)]
        sentences += [*_rows(facts), *_method(detector, facts, names)]
        sentences += [foreign(detector)] if len(detector.foreign_rows_) else []
    return [*sentences, limit_source(detector.backtest_)]


def promise(promised: Promise, asked: float) -> str:
    span = f"{percent(promised.low)} to {percent(promised.high)}"
    basis = f"a backtest over {promised.rows:,} rows" if promised.ordered else f"{promised.rows:,} rows"
    aim = f"The limit is set for {percent(promised.rate)} false alarms, but the true rate cannot be known"
    if promised.doubt == "drift":
        return (
            f"{aim}: the record drifts too much, so it has not shown all that is normal. Within the record, {basis} "
            f"gives {span}; later it may be more. Train on a longer record, or calibrate again as the plant moves on."
        )
    if promised.doubt == "short":
        return (
            f"{aim}: the record is too short, being worth about {promised.independent_rows:,.0f} independent rows. "
            f"{basis[0].upper()}{basis[1:]} gives {span}. Train on a longer record, or calibrate on one."
        )
    too_few = f" They are too few for the {percent(asked)} asked for." if promised.rate > asked + 1e-9 else ""
    return (
        f"Expect a false-alarm rate of about {percent(promised.rate)} on fresh normal rows like these "
        f"(90% range {span}, from {basis}).{too_few}"
    )


def outcome(alarm: np.ndarray, normal: np.ndarray, expected_rate: float, counts: np.ndarray | int = 1) -> str:
    """Detection, never without its false-alarm rate. `counts` says how many rows each entry stands for."""
    alarms, normal_rows, detected, anomalies = _tally(alarm, normal, counts)
    false_alarms = f"an expected false-alarm rate of {expected_rate:.2%} (no normal rows to measure it on)"
    if normal_rows:
        false_alarms = f"a false-alarm rate of {alarms / normal_rows:.2%} ({alarms:,} of {normal_rows:,} normal rows)"
    if not anomalies:
        return f"No labelled anomalies, and {false_alarms}."
    return f"Detected {detected / anomalies:.1%} ({detected:,} of {anomalies:,} anomalies) at {false_alarms}."


def trailing(detector: LimitedDetector, alarm: np.ndarray, normal: np.ndarray) -> str:
    """Why labels make a dynamic detector's false alarms look more than they are; empty if they do not."""
    if not (detector.lingering_rows and (alarm & normal).any() and (alarm & ~normal).any()):
        return ""
    return f" Alarms can go on for {detector.lingering_rows} rows after a fault, and count as false ones here."


def contradiction(alarm: np.ndarray, normal: np.ndarray, promised: Promise, counts: np.ndarray | int = 1) -> str | None:
    """What labelled rows say against the detector, if anything."""
    alarms, normal_rows, detected, anomalies = _tally(alarm, normal, counts)
    findings = []
    by_chance = min(max(alarms / max(normal_rows, 1), promised.rate), 0.5)
    if anomalies and (not detected or (anomalies >= 10 and bdtrc(detected - 1, anomalies, by_chance) > 0.05)):
        chance = ", which chance alone would do" if detected else ""
        findings.append(f"it detects {detected:,} of {anomalies:,} anomalies{chance}")
    remedy = ""
    if normal_rows and promised.is_contradicted_by(alarms, normal_rows):
        remedy = f" {OTHER_OPERATING_POINT}" if alarms > promised.high * normal_rows else ""
        findings.append(
            f"{percent(alarms / normal_rows)} of the {normal_rows:,} normal rows alarm, far outside the "
            f"{percent(promised.low)} to {percent(promised.high)} that the training rows suggest"
        )
    return f"Do not rely on this detector yet: {', and '.join(findings)}.{remedy}" if findings else None


def _tally(alarm: np.ndarray, normal: np.ndarray, counts: np.ndarray | int) -> list[int]:
    return [int((rows * counts).sum()) for rows in (alarm & normal, normal, alarm & ~normal, ~normal)]
