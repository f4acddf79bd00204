"""A fitted TunedSVDD at work: from a record's rows to scores and their causes."""

from dataclasses import dataclass, field

import numpy as np

from svdd_opt.detection.blend import Blend
from svdd_opt.detection.explanation import row_shares, shares_over_time
from svdd_opt.detection.over_time import Memory
from svdd_opt.detection.records import Record
from svdd_opt.detection.scorer import Course, Looks, Scorer
from svdd_opt.features.categories import Adjusted, Categories
from svdd_opt.features.gaps import GapFiller, too_empty
from svdd_opt.features.timeline import Pace, follows_of

PART_VALUES = 2_000_000  # a long record is judged in parts of this size, so that its views need little memory


@dataclass
class Stream:
    """The past of one stream of rows. Without a dynamic detector it stays empty."""

    views: Memory | None = None
    smoothing: np.ndarray = field(default_factory=lambda: np.empty(0))
    last_time: float = np.nan


@dataclass(frozen=True)
class Judged:
    scores: np.ndarray  # higher is more normal; -inf for a row that cannot be judged
    course: Course
    adjusted: Adjusted
    looks: Looks
    unjudged: np.ndarray  # rows with too few readings


@dataclass(frozen=True)
class Judge:
    scorer: Scorer
    categories: Categories | None = None
    filler: GapFiller | None = None  # None in a model from before there was one: any gap then alarms
    blend: Blend | None = None
    pace: Pace | None = None
    needs_stamps: bool = True  # whether rows without time stamps are judged alone

    def new_stream(self) -> Stream:
        if self.scorer.views is None or self.blend is None:
            return Stream()
        return Stream(self.scorer.views.new_memory(), self.blend.new_memory())

    def prepared(self, record: Record, stream: Stream) -> tuple[Course, Adjusted, np.ndarray]:
        """The rows as the models see them, and which of them have too few readings."""
        adjusted = (
            Categories.none(record.values)
            if self.categories is None
            else self.categories.adjust(record.values, record.words)
        )
        values = filled = adjusted.values
        unjudged = np.zeros(len(record), dtype=bool)
        if (absent := np.isnan(values)).any():
            unjudged = absent.any(axis=1) if self.filler is None else too_empty(values)
            values = np.where(unjudged[:, None], np.nan, values)
            filled = np.where(unjudged[:, None], self.scorer.preprocessor.center_, values)
            filled = filled if self.filler is None else self.filler.fill(filled)
        follows = np.zeros(len(record), dtype=bool)
        if self.blend is not None:
            seconds = record.seconds
            follows = follows_of(record.starts, seconds, self.pace, self.needs_stamps, stream.last_time)
            stream.last_time = np.nan if seconds is None else seconds[-1]
        return Course(values, filled, follows), adjusted, unjudged

    def blended(self, looks: Looks, stream: Stream) -> np.ndarray:
        if self.blend is None:
            return looks.scores[:, 0].copy()
        return self.blend.apply(looks.scores, looks.depths, stream.smoothing)

    def scores_of(self, course: Course) -> np.ndarray:
        """Of a course that starts without a past."""
        return self.blended(self.scorer.look(course), self.new_stream())

    def judge(self, record: Record, stream: Stream) -> Judged:
        """The next rows of a stream, which moves on."""
        course, adjusted, unjudged = self.prepared(record, stream)
        looks = self.scorer.look(course, memory=stream.views)
        scores = self.blended(looks, stream)
        scores[unjudged | adjusted.unseen.any(axis=1)] = -np.inf
        return Judged(scores, course, adjusted, looks, unjudged)

    def alone(self, row_scores: np.ndarray) -> np.ndarray:
        """The scores of rows without a past, from their own model's."""
        return row_scores if self.blend is None else self.blend.alone(row_scores)

    def shares(self, judged: Judged, rows: np.ndarray) -> np.ndarray:
        """Shape (rows, readings + categories); rows sum to 1. What keeps a row from being judged takes the whole."""
        absent, unseen = np.isnan(judged.adjusted.values[rows]), judged.adjusted.unseen[rows]
        shares = row_shares(self.scorer, judged.course.filled[rows], absent)
        if self.blend is not None:
            shares = shares_over_time(self.blend, shares, judged.looks, rows, absent)
        blocking = np.hstack([absent & judged.unjudged[rows, None], unseen])
        counts = blocking.sum(axis=1, keepdims=True)
        return np.where(counts > 0, blocking / np.maximum(counts, 1), np.hstack([shares, np.zeros(unseen.shape)]))


def parts_of(record: Record) -> list[Record]:
    step = max(1000, PART_VALUES // record.values.shape[1])
    return [record] if len(record) <= step else [record[start : start + step] for start in range(0, len(record), step)]
