"""What TunedSVDD does with each training row: learn from it, hold it out, or set it aside."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svdd_opt.checks import listed
from svdd_opt.data.labels import Labels, read_labels
from svdd_opt.detection import folds
from svdd_opt.detection.facts import Facts
from svdd_opt.detection.foreign import judge_rows
from svdd_opt.detection.records import Record
from svdd_opt.detection.scorer import Course
from svdd_opt.features.categories import Categories
from svdd_opt.features.drift import drifting_sensors
from svdd_opt.features.gaps import GapFiller, too_empty
from svdd_opt.features.sample import rows_at
from svdd_opt.features.timeline import Pace, follows_of
from svdd_opt.inputs import checked_weights
from svdd_opt.tuning.splits import Split

MIN_ROWS = 10
MAX_SEARCH_ROWS = 2000
MAX_ANOMALIES = 1000
MAX_EXAMINED_ROWS = 200_000
_PIECES = 60  # of a longer record, spread over all of it
_LEAD_ROWS = 32  # about the longest span
_DYNAMIC_ROWS = 100  # with a row before them, for "auto" to be dynamic


@dataclass(frozen=True)
class Choices:
    """The detector's parameters that bear on the rows."""

    dynamic: bool | str
    trust_all: bool
    categories: Sequence[str]
    normal_label: object
    cv: object
    max_rows: int
    seed: int


@dataclass(frozen=True)
class TrainingRows:
    course: Course  # the examined rows. Positions below refer to it; its `values` are blank for all but normal rows.
    examined: np.ndarray  # their positions in X
    normal: np.ndarray
    foreign: np.ndarray
    labelled: np.ndarray  # known anomalies
    weights: np.ndarray  # per row of the course
    final: np.ndarray  # the rows of the final model
    splits: list[Split]  # for the limit
    given_splits: list[Split] | None  # from the user's cv
    categories: Categories
    filler: GapFiller
    pace: Pace | None
    dynamic: bool
    facts: Facts

    @classmethod
    def of(
        cls, record: Record, y: ArrayLike | None, sample_weight: ArrayLike | None, choices: Choices
    ) -> "TrainingRows":
        weights, labels = checked_weights(sample_weight, len(record)), _labels(y, len(record), choices)
        signs, empty = np.ones(len(record)) if labels is None else labels.signs, too_empty(record.values)
        usable, pace = ~empty & (weights > 0), Pace.of(record.seconds, record.starts)
        examined = folds.pieces(len(record), MAX_EXAMINED_ROWS, _PIECES)
        if len(examined) < len(record):
            examined = np.union1d(examined, np.flatnonzero(signs < 0)[:MAX_EXAMINED_ROWS])
        candidates = np.flatnonzero((usable & (signs > 0))[examined])
        _check_enough(record, examined[candidates])

        words = None if record.words is None else record.words.iloc[examined]
        categories, values = _without_categories(
            rows_at(record.values, examined), words, candidates, choices.categories
        )
        follows = follows_of(record.starts, record.seconds, pace, alone=choices.dynamic is not True)
        follows = follows[examined] & (np.diff(examined, prepend=-2) == 1)
        dynamic = choices.dynamic is True or (choices.dynamic == "auto" and follows[candidates].sum() >= _DYNAMIC_ROWS)
        ordered = dynamic or folds.is_ordered(rows_at(values, candidates))

        filler, weights = GapFiller().fit(rows_at(values, candidates)), weights[examined]
        normal, foreign, modes = candidates, candidates[:0], 0
        if not choices.trust_all:
            verdict = judge_rows(filler.fill(rows_at(values, candidates)), ordered)
            normal, foreign, modes = candidates[~verdict.foreign], candidates[verdict.foreign], verdict.modes
            weights[candidates] *= verdict.weights
            filler = GapFiller().fit(values[normal]) if len(foreign) else filler
        filled = filler.fill(values)
        blanked = np.full(values.shape, np.nan) if dynamic else filled
        if dynamic:
            blanked[normal] = values[normal]

        generator = np.random.default_rng(choices.seed)
        labelled = folds.spaced(np.flatnonzero((usable & (signs < 0))[examined]), MAX_ANOMALIES, generator)
        given = None
        if choices.cv is not None:
            given = within(folds.given_folds(choices.cv, record.values, signs), examined[normal], len(record))
            given = [(normal[train], normal[test]) for train, test in given]
        final, splits = _final_rows_and_splits(normal, given, ordered, _LEAD_ROWS * dynamic, choices.max_rows)
        facts = Facts(
            rows=len(record),
            examined=len(examined),
            normal=len(normal),
            searched=min(len(normal), MAX_SEARCH_ROWS, choices.max_rows),
            fitted=min(len(final), choices.max_rows),
            too_empty=int(empty.sum()),
            with_gaps=int(np.isnan(values).any(axis=1)[normal].sum()),
            weightless=int((~empty & ~usable).sum()),
            labels=None if labels is None else labels.summary,
            normal_label=None if labels is None else labels.normal,
            modes=modes,
            ordered=ordered,
            stamped=pace is not None,
            drifting=np.flatnonzero(drifting_sensors(filled[normal])).tolist() if ordered else [],
            constants=[(int(at), float(filled[normal[0], at])) for at in np.flatnonzero(np.ptp(filled, axis=0) == 0)],
            unused_text=[] if words is None else [str(name) for name in words if name not in categories.names],
        )
        course = Course(blanked, filled, follows)
        parts = normal, foreign, labelled, weights, final, splits, given
        return cls(course, examined, *parts, categories, filler, pace, dynamic, facts)

    @property
    def anomalies(self) -> np.ndarray:
        return self.course.filled[self.labelled]


def _labels(y: ArrayLike | None, count: int, choices: Choices) -> Labels | None:
    labels = None if y is None else read_labels(y, choices.normal_label)
    if labels is not None and len(labels.signs) != count:
        raise ValueError(f"y needs one label per row: got {len(labels.signs)} labels for {count} rows.")
    return labels


def _check_enough(record: Record, rows: np.ndarray) -> None:
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"Tuning needs at least {MIN_ROWS} normal rows with half of their readings or more, got {len(rows)} "
            f"(n_samples={len(record)})."
        )
    values = rows_at(record.values, rows)
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if (dead := np.flatnonzero(np.isnan(lowest))).size:
        names = dead if record.names is None else np.array(record.names)[dead]
        raise ValueError(f"These columns have no reading in any normal row: {listed(names)}. Leave them out.")
    if (lowest == highest).all():
        raise ValueError("All normal rows are identical, so there is no spread to learn. Give rows that vary.")


def _without_categories(
    values: np.ndarray, words: pd.DataFrame | None, normal: np.ndarray, forced: Sequence[str]
) -> tuple[Categories, np.ndarray]:
    if lacking := [name for name in forced if words is None or name not in words]:
        raise ValueError(f"categories names what is no text column of X: {listed(lacking)}.")
    categories = Categories().fit(
        rows_at(values, normal), pd.DataFrame() if words is None else words.iloc[normal], forced
    )
    return categories, categories.adjust(values, words).values


def _final_rows_and_splits(
    normal: np.ndarray, given: list[Split] | None, ordered: bool, lead: int, max_rows: int
) -> tuple[np.ndarray, list[Split]]:
    """With rows to spare, a third of them is never fitted, and the final model itself scores them for the limit."""
    if len(normal) > max_rows:
        for_fit, tests = folds.fit_and_calibration_rows(len(normal))
        final = normal[for_fit]
        return final, [(final, normal[test]) for test in tests]
    return normal, given or [(normal[a], normal[b]) for a, b in folds.contiguous_folds(len(normal), ordered, lead)]


def within(splits: list[Split], rows: np.ndarray, count: int) -> list[Split]:
    """The splits, cut down to `rows` and numbered within them. A row that a bootstrap repeats counts once."""
    place = np.full(count, -1)
    place[rows] = np.arange(len(rows))
    cut = [[np.unique(place[side][place[side] >= 0]) for side in split] for split in splits]
    usable = [(train, test) for train, test in cut if len(train) > 1 and len(test)]
    if not usable:
        raise ValueError("No fold of cv has normal rows on both its training and its test side.")
    return usable
