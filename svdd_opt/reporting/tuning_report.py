"""The report of a tuning: what the detector can and cannot see, why to trust its limit, and last the search."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from svdd_opt.checks import listed
from svdd_opt.detection import wording
from svdd_opt.progress import stage
from svdd_opt.reporting import style
from svdd_opt.reporting.boundary_plots import plot_boundary, plot_boundary_3d
from svdd_opt.reporting.page import Section
from svdd_opt.reporting.score_plots import draw_backtest, draw_roc
from svdd_opt.reporting.study_report import write_study_report
from svdd_opt.reporting.trace import Trace
from svdd_opt.search.journal import read_study
from svdd_opt.search.selection import within
from svdd_opt.workflows.evidence import SAMPLE_ROWS, drawn_dimensions
from svdd_opt.workflows.summary import FOREIGN_FILE, WEAK_SHIFT, Tuning, hardly_watched, periods, sight

_FOLDED_ROWS = 20  # a longer table opens on a click


def _table(rows: list, columns: list[str], what: str, labels: int | None = None) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    table.attrs["labels"] = labels or len(columns)
    if len(table) > _FOLDED_ROWS:
        table.attrs["folded"] = f"Show all {len(table):,} {what}"
    return table


def _sight(tuning: Tuning) -> Section:
    detector, shifts = tuning.detector, tuning.findings.shifts
    filler, names = detector.judge_.filler, [name for name, *_ in shifts]
    sees = "readings, or combinations of readings, that are unlike the training rows"
    if detector.dynamic_:
        text = [f"It sees {sees}; and small shifts that last, noise, oscillation and frozen sensors."]
    else:
        text = [
            f"It sees {sees}. It judges each row alone, so it cannot see a frozen sensor or a small shift that lasts."
        ]
    text += [f"It judges readings within their {listed(detector.category_names)}."] if detector.category_names else []
    if not shifts or filler is None:
        return Section("What it can and cannot see", [*text, *filter(None, [sight(detector, shifts)])])

    if weak := hardly_watched(detector, shifts):
        text.append(
            f"It hardly watches {listed(weak, 20)}: only a shift of over {WEAK_SHIFT:g} times the usual spread alarms."
        )
    if drifting := [names[place] for place in detector.facts_.drifting] if detector.facts_ else []:
        text.append(f"It tolerates slow change in {listed(drifting, 20)}, which drifted during training.")
    text.append(
        f"The table gives the least {'lasting ' * detector.dynamic_}shift of one reading that makes half of the rows "
        "alarm, in that reading's own units. A smaller fault will mostly pass unseen."
    )
    rows = [
        [
            name,
            wording.number(typical),
            wording.number(spread, 2),
            *("never" if s is None else wording.number(s, 2) for s in pair),
        ]
        for (name, *pair), typical, spread in zip(shifts, filler.center_, filler.scale_, strict=True)
    ]
    table = _table(rows, ["Reading", "Typical", "Usual spread", "Fall that alarms", "Rise that alarms"], "readings", 1)
    return Section("What it can and cannot see", text, tables={"sensitivity": table})


def _test(tuning: Tuning) -> Iterator[Section]:
    evidence, limit, figures = tuning.evidence, -tuning.detector.offset_, {}
    scores, faulty = evidence.scores, evidence.signs < 0
    if evidence.tested:
        trace = Trace().add(
            scores, scores > limit, evidence.times if len(evidence.times) else None, faulty if len(faulty) else None
        )
        figures["test_chart"] = style.drawn(lambda ax: trace.draw(limit, ax))
        title, text = "The test file", [*filter(None, [tuning.test_result]), *tuning.findings.test_notes]
    else:
        held_out = -tuning.detector.calibration_scores_
        scores, faulty = np.r_[held_out, scores], np.r_[np.zeros(len(held_out), dtype=bool), faulty]
        title, text = "The labelled anomalies", ["They guided the search, so this curve is optimistic."]
    if faulty.any() and not faulty.all():
        figures["roc"] = style.drawn(lambda ax: draw_roc(faulty, scores, limit, ax))
    if figures:
        yield Section(title, text, figures)


def _backtest(tuning: Tuning) -> Section:
    detector = tuning.detector
    backtest, limit = detector.backtest_, detector.offset_
    text = [
        *([tuning.promise] if tuning.warning else []),
        *tuning.findings.calibration_notes,
        wording.limit_source(backtest),
    ]
    text.append("Each row below was scored by a model that had not seen it.")
    if detector.facts_ is None and len(backtest.sizes) == 1:
        text.append("This model keeps those scores in order of size, not of time.")
    trace = Trace().add(-backtest.scores, backtest.scores < limit)
    figures = {"held_out_scores": style.drawn(lambda ax: trace.draw(-limit, ax, "Held-out normal rows"))}
    if len(backtest.sizes) > 1:
        figures["backtest"] = style.drawn(lambda ax: draw_backtest(backtest, limit, detector.promise_, ax))
    return Section("False alarms: the backtest", text, figures)


def _foreign(tuning: Tuning) -> Iterator[Section]:
    if groups := tuning.findings.foreign:
        rows = [[f"{group.rows:,}", group.cause, periods(group)] for group in groups]
        text = [wording.foreign(tuning.detector), f"{FOREIGN_FILE} lists each of them."]
        yield Section("Foreign rows", text, tables={"foreign": _table(rows, ["Rows", "Cause", "When"], "groups")})


def _data(tuning: Tuning) -> Section:
    detector, findings = tuning.detector, tuning.findings
    foreign = wording.foreign(detector) if findings.foreign else None
    text = list(dict.fromkeys(note for note in [*findings.notes, *detector.notes_[:-1]] if note != foreign))
    tables = {"columns": _table(findings.columns, ["Column", "Role", "Remarks"], "columns")} if findings.columns else {}
    return Section("The data and the columns' roles", text, tables=tables)


def _boundary(tuning: Tuning) -> Iterator[Section]:
    detector, evidence, dimensions = tuning.detector, tuning.evidence, drawn_dimensions(tuning.detector)
    if not dimensions or not len(evidence.train):
        return
    judge, step, limit = detector.judge_, detector.preprocessor_, detector.offset_
    train, test, names = evidence.train, evidence.test, detector.reading_names
    own: Callable[[np.ndarray], np.ndarray] = judge.scorer.row_scores
    if dimensions != detector.n_features_in_:  # the same limit, over the components
        train, test = step.apply(train), step.apply(test) if len(test) else test[:, :dimensions]
        names, own = list(step.get_feature_names_out()), detector.model_.rank_scores
    drawn = SimpleNamespace(decision_function=lambda rows: judge.alone(own(rows)) - limit)
    picture = style.figure((6.4, 5.4))
    ax = picture.add_subplot(projection="3d" if dimensions == 3 else None)
    draw = plot_boundary if dimensions == 2 else plot_boundary_3d
    draw(
        drawn,
        pd.DataFrame(train, columns=names),
        None,
        test,
        evidence.test_signs if len(evidence.test_signs) else None,
        ax=ax,
    )
    text = (
        "For a row without its past. " * detector.dynamic_
        + f"At most {SAMPLE_ROWS:,} rows of each file are drawn and counted."
    )
    yield Section("Boundary", [text], {"boundary": picture})


@stage("Drawing the report")
def write_tuning_report(tuning: Tuning) -> Path:
    """Write report.html and convergence.png into the tuning's folder. Returns the page's path."""
    sight_first = [_sight(tuning), *_test(tuning)]
    sections = [
        *(sight_first[::-1] if tuning.warning else sight_first),
        _backtest(tuning),
        *_foreign(tuning),
        _data(tuning),
    ]
    journal = read_study(tuning.folder)
    journal = replace(journal, trials=within(journal.trials, tuning.record.request.settings["n_trials"]))
    title = f"Detector for {listed((Path(file).name for file in tuning.record.request.data), 3)}"
    return write_study_report(
        tuning.folder, title, tuning.warning or tuning.promise, journal, [*sections, *_boundary(tuning)]
    )
