"""The fitted models behind a TunedSVDD: one for the row itself and, if it is dynamic, one per view of the past."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from svdd_opt.detection.over_time import Memory, ViewModels
from svdd_opt.features.preprocessing import Preprocessor
from svdd_opt.models.detectors import fit_steps
from svdd_opt.models.svdd import SVDD

_LEAD_ROWS = 150  # run through before held-out rows, so that these have their past


@dataclass(frozen=True)
class Course:
    """Rows in their order, once the categories' effects are taken out."""

    values: np.ndarray  # NaN where absent
    filled: np.ndarray  # with a stand-in there
    follows: np.ndarray  # whether each row directly follows the one before

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Course":
        """Rows that were apart stay apart."""
        values = self.values[rows]
        filled = values if self.filled is self.values else self.filled[rows]
        return Course(values, filled, self.follows[rows] & (np.diff(rows, prepend=-2) == 1))

    def leading_to(self, rows: np.ndarray) -> tuple["Course", np.ndarray]:
        """The stretch that holds those sorted rows and their past, and their places in it."""
        first = max(rows[0] - _LEAD_ROWS, 0)
        return self.take(np.arange(first, rows[-1] + 1)), rows - first


@dataclass(frozen=True)
class Looks:
    """What the models make of some rows."""

    scores: np.ndarray  # (rows, 1 + views); higher is more normal
    depths: np.ndarray  # rows of past
    views: list[np.ndarray]


def with_anomalies(
    X: np.ndarray, weights: np.ndarray, anomalies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, labels and weights for a fit."""
    labels = np.r_[np.ones(len(X)), -np.ones(len(anomalies))]
    return np.vstack([X, anomalies]) if len(anomalies) else X, labels, np.r_[weights, np.ones(len(anomalies))]


@dataclass(frozen=True)
class Scorer:
    preprocessor: Preprocessor
    model: SVDD
    views: ViewModels | None = None

    @classmethod
    def for_rows(cls, pipeline: Pipeline, X: np.ndarray, weights: np.ndarray, anomalies: np.ndarray) -> "Scorer":
        """Fit the pipeline as in the search's folds."""
        with config_context(transform_output="default"):  # the model will score arrays
            fit_steps(pipeline, *with_anomalies(X, weights, anomalies))
        return cls(pipeline["preprocess"], pipeline["model"])

    def row_scores(self, filled: np.ndarray) -> np.ndarray:
        return self.model.rank_scores(self.preprocessor.apply(filled))

    def look(self, course: Course, rows: np.ndarray | None = None, memory: Memory | None = None) -> Looks:
        """At `rows` of the course, or at all. `memory` holds the past before it, and moves on."""
        own = self.row_scores(course.filled if rows is None else course.filled[rows])[:, None]
        if self.views is None:
            return Looks(own, np.zeros(len(own), dtype=int), [])
        chosen = np.arange(len(course)) if rows is None else rows
        views, depths = self.views.views(course.values, course.follows, memory or self.views.new_memory(), chosen)
        return Looks(np.hstack([own, self.views.scores(views)]), depths, views)

    def held_out(self, course: Course, rows: np.ndarray) -> Looks:
        looks = self.look(course, rows) if self.views is None else self.look(*course.leading_to(rows))
        return Looks(looks.scores, looks.depths, [])
