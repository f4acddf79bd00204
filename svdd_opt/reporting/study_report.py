"""The report of one study, and of the detector that `tune` made from it."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from svdd_opt.detection import TunedSVDD
from svdd_opt.files import replacing, write_bytes
from svdd_opt.reporting import style
from svdd_opt.reporting.boundary_plots import plot_boundary, plot_boundary_3d
from svdd_opt.reporting.page import Section, write_page
from svdd_opt.reporting.score_plots import Trace, draw_roc
from svdd_opt.reporting.study_plots import draw_convergence
from svdd_opt.search import Trial

_EVIDENCE_FILE = "report_data.npz"
_SAMPLE_ROWS = 1500


@dataclass(frozen=True)
class Evidence:
    """What the pictures need beside the model, stored so that they can be redrawn without the data files."""

    scores: np.ndarray  # anomaly scores in row order
    signs: np.ndarray  # their labels, +1 or -1
    charted: int  # how many of them the score chart shows; the rest are labelled training anomalies
    caption: str
    train: np.ndarray  # samples for the boundary; empty unless the model has two or three dimensions
    test: np.ndarray
    test_signs: np.ndarray

    @classmethod
    def gather(
        cls, detector: TunedSVDD, train: Any, anomalies: Any, test: Any, test_signs: np.ndarray | None
    ) -> "Evidence":
        """From a detector that was just fitted. `test` may be None."""
        if test is not None:
            scores, caption = -detector.score_samples(test), "The rows of the test file."
            signs, charted = np.ones(len(test)) if test_signs is None else test_signs, len(test)
        else:
            held_out = -detector.held_out_scores_
            known = -detector.score_samples(anomalies) if len(anomalies) else np.empty(0)
            scores, signs = np.r_[held_out, known], np.r_[np.ones(len(held_out)), -np.ones(len(known))]
            charted, caption = (
                len(held_out),
                "The normal rows that set the limit, each scored by a model that had not seen it.",
            )
            caption += (
                " The labelled anomalies guided the search, so the ROC curve is optimistic." if len(known) else ""
            )

        def sample(rows: Any) -> tuple[np.ndarray, np.ndarray]:
            if rows is None or not _drawn_dimensions(detector):
                return np.empty((0, detector.n_features_in_)), np.empty(0, dtype=int)
            complete = np.isfinite(np.asarray(rows)).all(axis=1).nonzero()[0]
            chosen = complete[:: max(1, -(-len(complete) // _SAMPLE_ROWS))]
            return np.asarray(rows)[chosen], chosen

        test_sample, chosen = sample(test)
        return cls(
            scores,
            signs,
            charted,
            caption,
            sample(train)[0],
            test_sample,
            np.empty(0) if test_signs is None else signs[chosen],
        )

    def save(self, folder: Path) -> None:
        with replacing(folder / _EVIDENCE_FILE) as draft:
            np.savez(draft, allow_pickle=False, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Evidence":
        path = folder / _EVIDENCE_FILE
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return cls(**{name: array if array.ndim else array.item() for name, array in arrays.items()})
        except (ValueError, TypeError, EOFError, BadZipFile) as error:
            raise ValueError(f"{path} is damaged. Run the tune command again to write it anew.") from error


def _drawn_dimensions(detector: TunedSVDD) -> int:
    """2 or 3 if the boundary can be drawn, over the features or else the principal components; otherwise 0."""
    counts = (detector.n_features_in_, detector.model_.n_features_in_)
    return next((count for count in counts if count in (2, 3)), 0)


def _boundary(detector: TunedSVDD, evidence: Evidence) -> Section:
    dimensions = _drawn_dimensions(detector)
    if not dimensions:
        return Section("Boundary", ["A boundary can be drawn for two or three features, or with --pca 2 or --pca 3."])
    drawn: Any = detector
    train, test, names = evidence.train, evidence.test, getattr(detector, "feature_names_in_", None)
    if dimensions != detector.n_features_in_:
        step = detector.preprocessor_  # the same limit, over the components
        drawn = SimpleNamespace(decision_function=lambda Z: detector.model_.rank_scores(Z) - detector.offset_)
        train, test, names = (
            step.transform(train),
            step.transform(test) if len(test) else test[:, :dimensions],
            step.get_feature_names_out(),
        )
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
    return Section(
        "Boundary", [f"At most {_SAMPLE_ROWS:,} rows of each file are drawn and counted."], {"boundary": picture}
    )


def detector_sections(detector: TunedSVDD, evidence: Evidence) -> list[Section]:
    limit, shown = -detector.offset_, evidence.scores[: evidence.charted]
    figures = {"score_chart": Trace().add(shown, shown > limit).draw(limit, style.figure().add_subplot()).figure}
    if len(np.unique(evidence.signs)) > 1:
        figures["roc"] = draw_roc(evidence.signs < 0, evidence.scores, limit, style.figure().add_subplot()).figure
    return [Section("Scores and the limit", [evidence.caption], figures), _boundary(detector, evidence)]


def write_study_report(folder: Path, title: str, lead: str, trials: list[Trial], more: list[Section]) -> Path:
    """Write report.html and convergence.png. Returns the page's path."""
    best, failed = min(trials, key=lambda trial: trial.loss), sum(trial.error is not None for trial in trials)
    search = Section(
        "The search",
        [f"{len(trials):,} trials, {failed:,} failed. The least loss is {best.loss:.4g}, in trial {best.number}."],
        {"convergence": draw_convergence(trials, style.figure().add_subplot()).figure},
        {"chosen": pd.DataFrame(list(best.params.items()), columns=["parameter", "chosen value"], dtype=object)},
    )
    images = write_page(folder / "report.html", title, lead, [*more[:1], search, *more[1:]])
    write_bytes(folder / "convergence.png", images["convergence"])
    return folder / "report.html"
