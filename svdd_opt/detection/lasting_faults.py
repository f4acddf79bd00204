"""The search's objective for a dynamic detector: how well it finds made-up faults that last."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from svdd_opt.checks import check_count
from svdd_opt.detection.blend import Blend
from svdd_opt.detection.over_time import MAX_SPAN, ViewModels
from svdd_opt.detection.scorer import Course, Scorer
from svdd_opt.features.sample import center_and_scale
from svdd_opt.search.fingerprint import array_hash, describe
from svdd_opt.search.space import Params, SearchSpace
from svdd_opt.threads import thread_map
from svdd_opt.tuning.label_free import labelled_share
from svdd_opt.tuning.metrics import find_metric
from svdd_opt.tuning.objective import ModelObjective
from svdd_opt.tuning.splits import Split

TIME_DEFAULTS = {"span": 24, "smoothing": 8}
_FAULTS_PER_FOLD = 12
_FAULT_ROWS = 60  # and as many after it, in which an alarm is false again
_LEAD_ROWS = 35
_SIZES = 0.4, 3.0  # of a fault, in standard deviations: from hardly visible to plain
_ALARM_SHARE = 0.05  # of the normal rows, for a metric that needs alarms


def time_settings(params: Params) -> tuple[int, int]:
    span, smoothing = ({**TIME_DEFAULTS, **params}[name] for name in TIME_DEFAULTS)
    return check_count("span", span, 2, MAX_SPAN), check_count("smoothing", smoothing, 1, MAX_SPAN)


def row_settings(params: Params) -> Params:
    return {name: value for name, value in params.items() if name not in TIME_DEFAULTS}


@dataclass(frozen=True)
class _Fold:
    train: np.ndarray
    known: np.ndarray  # labelled anomalies outside the held-out rows
    course: Course  # the held-out rows, then copies of stretches of them with a fault each
    rows: np.ndarray  # those of the course that are judged
    clean: int  # how many of those, at the start, are the held-out rows
    faulty: np.ndarray
    weights: np.ndarray


class LastingFaults:
    """1 minus the metric for telling held-out rows from copies in which a sensor steps, ramps, freezes or gets noisy.

    `rows` is the objective of the same pipeline for single rows; it knows the parameters of the row's own model.
    """

    why_no_fidelity = "A dynamic detector needs unbroken rows. To judge each alone: --no-dynamic, or dynamic=False."

    def __init__(
        self,
        rows: ModelObjective,
        course: Course,
        weights: np.ndarray,
        labelled: np.ndarray,
        splits: list[Split],
        metric: str | Callable[..., float],
        seed: int,
        drifting: Sequence[int] = (),
    ) -> None:
        self._rows, self._course, self._weights, self._labelled = rows, course, weights, labelled
        self._metric, self._drifting = metric, drifting
        if find_metric(metric).needs == "estimator":
            raise ValueError("A dynamic detector takes a named metric or a function (y_true, y_score), not a scorer.")
        generator = np.random.default_rng(seed)
        self._folds = [self._fold(train, test, generator) for train, test in splits]
        self._by_span: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}

    def _fold(self, train: np.ndarray, test: np.ndarray, generator: np.random.Generator) -> _Fold:
        course, spread = self._course, center_and_scale(self._course.values)[1]
        clean, judged = course.leading_to(test)
        parts, rows, faulty, offset = [clean], [judged], [np.zeros(len(test), dtype=bool)], len(clean)
        length = min(2 * _FAULT_ROWS, len(test))
        varies = np.ptp(course.filled, axis=0) > 0
        varying = np.flatnonzero(varies if varies.any() else ~varies)
        for number in range(_FAULTS_PER_FOLD):
            chosen = test[generator.integers(len(test) - length + 1) :][:length]
            first = max(chosen[0] - _LEAD_ROWS, 0)
            part, sensor = course.take(np.arange(first, chosen[-1] + 1)), generator.choice(varying)
            hit = chosen[: -(-length // 2)] - first
            change = _fault(number % 4, part.filled[hit, sensor], spread[sensor], generator)
            part.values[hit, sensor] += change
            part.filled[hit, sensor] += change
            parts, rows = [*parts, part], [*rows, offset + chosen - first]
            faulty, offset = [*faulty, np.arange(length) < len(hit)], offset + len(part)
        truth = np.concatenate(faulty)
        weights = np.ones(len(truth))

        known = self._labelled[(self._labelled >= test[0]) & (self._labelled <= test[-1])]
        if len(known):
            part, places = course.leading_to(known)
            part.values[places] = part.filled[places]
            share = labelled_share(len(self._labelled))
            weights = np.r_[weights, np.full(len(known), truth.sum() * share / (1 - share) / len(known))]
            parts, rows, truth = [*parts, part], [*rows, offset + places], np.r_[truth, np.ones(len(known), dtype=bool)]
        joined = Course(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(course)))
        return _Fold(
            train, np.setdiff1d(self._labelled, known), joined, np.concatenate(rows), len(test), truth, weights
        )

    def describe(self) -> dict[str, object]:
        """All that decides the loss, for the journal."""
        parts = [part for fold in self._folds for part in (fold.train, *vars(fold.course).values(), fold.weights)]
        return {
            "method": "lasting faults",
            "estimator": describe(self._rows.estimator),
            "metric": describe(self._metric),
            # Stand-ins for absent readings differ in their last bits between processors.
            "data": array_hash(*(np.float32(part) for part in [self._weights, *parts])),
        }

    def check_names(self, names: Iterable[str]) -> None:
        self._rows.check_names([name for name in names if name not in TIME_DEFAULTS])

    def check_values(self, space: SearchSpace) -> None:
        for unit in (0.0, 1.0):
            time_settings(space.decode([unit] * len(space)))
        if own := row_settings(space):
            self._rows.check_values(SearchSpace(own))

    def _view_scores(self, span: int) -> list[tuple[np.ndarray, np.ndarray]]:
        def score(fold: _Fold) -> tuple[np.ndarray, np.ndarray]:
            models = ViewModels(span).fit(self._course.values, self._course.follows, fold.train, self._drifting)
            views, depths = models.views(fold.course.values, fold.course.follows, models.new_memory(), fold.rows)
            return models.scores(views), depths

        if span not in self._by_span:
            self._by_span[span] = thread_map(score, self._folds)
        return self._by_span[span]

    def __call__(self, params: Params) -> float:
        span, smoothing = time_settings(params)
        course = self._course

        def row_scores(fold: _Fold) -> np.ndarray:
            pipeline = self._rows.configured(row_settings(params))
            known = course.filled[fold.known]
            scorer = Scorer.for_rows(pipeline, course.filled[fold.train], self._weights[fold.train], known)
            return scorer.row_scores(fold.course.filled[fold.rows])

        looks = [
            (np.column_stack([own, views]), depths)
            for own, (views, depths) in zip(thread_map(row_scores, self._folds), self._view_scores(span), strict=True)
        ]
        values = []
        for fold, (scores, depths) in zip(self._folds, looks, strict=True):
            blend = Blend(smoothing).fit(scores[: fold.clean], depths[: fold.clean])
            values.append(self._measure(fold, -blend.apply(scores, depths, blend.new_memory())))
        return 1 - float(np.mean(values))

    def _measure(self, fold: _Fold, scores: np.ndarray) -> float:
        metric = find_metric(self._metric)
        if metric.needs == "predictions":
            scores = (scores > np.quantile(scores[: fold.clean], 1 - _ALARM_SHARE)).astype(int)
        weights = () if metric.custom else (fold.weights,)
        return float(metric.function(fold.faulty.astype(int), scores, *weights))


def _fault(kind: int, readings: np.ndarray, spread: float, generator: np.random.Generator) -> np.ndarray:
    """What a step, a ramp, a frozen sensor or noise adds to the readings."""
    size = spread * generator.choice([-1, 1]) * np.exp(generator.uniform(*np.log(_SIZES)))
    return [
        np.full(len(readings), size),
        np.linspace(0, 2 * size, len(readings)),
        readings[0] - readings,
        size / 2 * generator.normal(size=len(readings)),
    ][kind]
