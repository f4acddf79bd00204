"""The adapter from an estimator, data and folds to a function from parameters to a loss."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import _safe_indexing, check_consistent_length, get_tags, indexable
from sklearn.utils.validation import has_fit_parameter

from svdd_opt.checks import SettingError, check_number
from svdd_opt.data.labels import read_labels
from svdd_opt.inputs import checked_weights
from svdd_opt.models.detectors import FollowsPyOD, is_detector
from svdd_opt.search.fingerprint import Json, array_hash, describe
from svdd_opt.search.outcomes import call_objective
from svdd_opt.search.space import Choice, Params, SearchSpace
from svdd_opt.tuning.conventions import with_version_1_solver
from svdd_opt.tuning.feature_weights import is_weight, weight_names
from svdd_opt.tuning.fitting import CrossFitting, Rows, Training, is_plain, steps_of
from svdd_opt.tuning.metrics import MetricLike, find_metric
from svdd_opt.tuning.parameters import Configurable
from svdd_opt.tuning.scoring import Scoring
from svdd_opt.tuning.splits import Split, make_splits, thinned

_PROBED_ROWS = 100  # per class
_KEPT_FIDELITIES = 3


class ModelObjective:
    """`objective(params)` is 1 minus the metric, averaged over the folds, of `estimator` with those parameters.

    Parameters
    ----------
    estimator : any scikit-learn estimator, PyOD detector or pipeline. In a pipeline, a bare name such as "gamma"
        goes to the last step that has it. Every step is fitted inside the folds.
    y : for a detector, labels in any form that `read_labels` knows; anomalies are the positive class.
    metric : "roc_auc", "average_precision", "accuracy", "balanced_accuracy", "f1", "mcc", "g_mean", or a callable.
        If a test fold lacks a class, as in leave-one-out, the folds' outputs are pooled. A list of metrics gives a
        tuple of losses. It may also name "miss_rate", "false_alarm_rate" and "support_share", each its own loss.
    cv : a number of folds, a splitter, a list of (train, test) indices, a holdout share, or "loo".
    sample_weight : reaches the `fit` of every step that takes it. `score_weight` weighs rows in the metric.
    negatives : whether SVDD trains on labelled anomalies as negative examples. Other detectors never see them.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        X: Rows,
        y: ArrayLike,
        metric: MetricLike | Sequence[MetricLike] = "roc_auc",
        cv: object = 5,
        *,
        sample_weight: ArrayLike | None = None,
        score_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        normal_label: object = None,
        negatives: bool = True,
    ) -> None:
        if y is None:
            raise ValueError("ModelObjective needs labels. Without them, use label_free_objective or TunedSVDD.")
        check_consistent_length(X, y)
        steps = steps_of(estimator)
        self.estimator, self.metric, self.negatives = estimator, metric, negatives
        self.columns = getattr(X, "columns", None)
        self.X = _as_numbers(X) if is_plain(steps[0]) else indexable(X)[0]
        self.is_detector = is_detector(estimator)
        labels = read_labels(y, normal_label, trust_signs=True) if self.is_detector else None
        self.y = labels.signs if labels else np.asarray(y)
        self.normal_label = labels.normal if labels else None
        self.sample_weight = None if sample_weight is None else checked_weights(sample_weight, len(self.y))
        if sample_weight is not None and not has_fit_parameter(steps[-1], "sample_weight"):
            raise ValueError(f"{type(steps[-1]).__name__} takes no sample weights.")
        self.score_weight = checked_weights(score_weight, len(self.y))

        listed = metric if isinstance(metric, Sequence) and not isinstance(metric, str) else [metric]
        metrics = [find_metric(item) for item in listed or [""]]
        self.scorings = [Scoring(item, None if self.is_detector else np.unique(self.y)) for item in metrics]
        self._all_custom = all(item.custom for item in metrics)
        self._has_classes = self.is_detector or is_classifier(estimator)
        if not (self._has_classes or self._all_custom):
            raise ValueError(f"The metric {metric!r} needs a detector or a classifier. Give a callable metric.")
        self.splits = make_splits(cv, self.X, self.y, groups, self._has_classes)
        self._pooled = self._has_classes and self._a_test_fold_lacks_a_class()

        pairwise = hasattr(steps[0], "__sklearn_tags__") and get_tags(steps[0]).input_tags.pairwise
        self.training = Training(self.X, self.y, self.sample_weight, self.is_detector, negatives, pairwise)
        self._weight_names = weight_names(X)
        self._template = Configurable(estimator, self._weight_names)
        self._folds = CrossFitting(self.training, self.splits)
        self._thinned: dict[float, tuple[list[Split], CrossFitting]] = {}
        self._conventions: dict[str, Json] = {}

    def _a_test_fold_lacks_a_class(self) -> bool:
        present, count = [np.unique(self.y[test]) for _, test in self.splits], len(np.unique(self.y))
        if not self._all_custom and len(np.unique(np.concatenate(present))) < max(count, 2):
            raise ValueError(
                "The test folds need rows of every class, and at least two classes. "
                "With normal rows alone, use label_free_objective or TunedSVDD."
            )
        return any(len(classes) < count for classes in present)

    @property
    def scoring(self) -> Scoring:
        return self.scorings[0]

    def __call__(self, params: Params, fidelity: float = 1.0) -> float | tuple[float, ...]:
        """`fidelity` is the share of each fold's training rows to fit on."""
        splits, folds = self._at(fidelity)
        scores: dict[int, float] = {}
        by_output = {place: item for place, item in enumerate(self.scorings) if item.metric.needs != "estimator"}
        if by_output:
            outputs = folds.map(
                self.configured(params),
                lambda final, X: {place: item.output(final, X, self._pooled) for place, item in by_output.items()},
                keep=not any(map(is_weight, params)),  # no other trial will have these weights
            )
            scores = {
                place: self._mean(item, splits, [fold[place] for fold in outputs]) for place, item in by_output.items()
            }
        for place, scoring in enumerate(self.scorings):
            if place not in by_output:  # a scorer gets the whole pipeline and the raw rows
                fits = ((self.fit(params, train), test) for train, test in splits)
                scores[place] = float(
                    np.mean([scoring.score(fit, _safe_indexing(self.X, test), self.y[test]) for fit, test in fits])
                )
        losses = tuple(1 - scores[place] for place in sorted(scores))
        return losses if len(losses) > 1 else losses[0]

    def _mean(self, scoring: Scoring, splits: list[Split], outputs: list[np.ndarray]) -> float:
        tests = [test for _, test in splits]
        if self._pooled:
            tests, outputs = [np.concatenate(tests)], [np.concatenate(outputs)]
        pairs = zip(tests, outputs, strict=True)
        return float(np.mean([scoring.measure(self.y[test], out, self.score_weight[test]) for test, out in pairs]))

    def _at(self, fidelity: float) -> tuple[list[Split], CrossFitting]:
        if check_number("fidelity", fidelity, above=0, at_most=1) == 1:
            return self.splits, self._folds
        if (found := self._thinned.get(fidelity)) is None:
            if len(self._thinned) >= _KEPT_FIDELITIES:
                self._thinned.clear()
            splits = thinned(self.splits, self.y if self._has_classes else np.zeros(len(self.y)), fidelity)
            found = self._thinned[fidelity] = splits, CrossFitting(self.training, splits)
        return found

    def configured(self, params: Params) -> BaseEstimator:
        """An unfitted copy of the estimator with these parameters."""
        return self._template.configured(params)

    def fit(self, params: Params, rows: np.ndarray | None = None) -> BaseEstimator:
        """The estimator with these parameters, fitted as in a fold, but on all rows or on those given.

        A detector keeps its own boundary, which a ranking metric has not tuned; `best_model` gives it a held-out one.
        """
        return self.training.fit(self.configured(params), np.arange(len(self.y)) if rows is None else rows)

    def score(self, model: BaseEstimator, X: Rows, y: ArrayLike) -> float:
        """The (first) metric of a fitted model on other rows. For a detector, y is +1 or -1."""
        return self.scoring.score(model, X, np.asarray(y))

    def describe(self) -> dict[str, Json]:
        """All that decides the loss, for the journal."""
        description = {
            "estimator": describe(self.estimator),
            "metric": describe(self.metric),
            "negatives": self.negatives,
            "data": array_hash(self.X, self.y, self.sample_weight, self.score_weight),
            "folds": array_hash(*(rows for split in self.splits for rows in split)),
        }
        # So that no journal resumes whose losses are upside down.
        if isinstance(steps_of(self.estimator)[-1], FollowsPyOD):
            description["scores"] = "higher for anomalies"
        return description | ({"conventions": self._conventions} if self._conventions else {})

    def under(self, conventions: Mapping[str, Json]) -> Self:
        """This objective as an earlier release computed it, to go on with that release's journal."""
        older = copy(self)
        older._conventions, older.estimator = dict(conventions), clone(self.estimator)
        unset = [name for name, value in self.estimator.get_params().items() if value is None]
        older.estimator.set_params(
            **{name: conventions["ignore_below"] for name in unset if name.endswith("__ignore_below")}
        )
        older.scorings = [replace(item, ranked_by_distance=conventions["ranked_by_distance"]) for item in self.scorings]
        older._template = Configurable(with_version_1_solver(older.estimator), self._weight_names)
        return older

    def check_names(self, names: Iterable[str]) -> None:
        self._template.check_names(names)

    def check_values(self, space: SearchSpace) -> None:
        """Fit a few rows at each range's ends and each choice. Raise if a value is invalid, or if all fits fail."""
        train = self.splits[0][0]
        groups = [train[self.y[train] == label] for label in np.unique(self.y)] if self._has_classes else [train]
        rows = np.concatenate([group[:_PROBED_ROWS] for group in groups])
        fitted, failing = False, {}
        for axis, dimension in enumerate(space.values()):
            count = len(dimension.options) if isinstance(dimension, Choice) else 0
            for unit in (np.arange(count) + 0.5) / count if count else (0.0, 1.0):
                params = space.decode(np.where(np.arange(len(space)) == axis, unit, 0.5))
                try:
                    with warnings.catch_warnings(action="ignore"):
                        model = self.fit(params, rows)
                    for scoring in self.scorings:
                        if scoring.metric.needs == "support":
                            scoring.output(model, rows)
                    fitted = True
                except SettingError:
                    raise
                except (ValueError, RuntimeError):  # it may depend on the rows: the search's business
                    failing = params
        if not fitted and (error := call_objective(self, failing).error):
            raise ValueError(f"No setting can be fitted. {error.partition(': ')[2]}")


def _as_numbers(X: Rows) -> Rows:
    """An array, which is far quicker to cut into folds than a table; anything else if it holds more than numbers."""
    try:
        return indexable(X)[0] if hasattr(X, "tocsr") else np.asarray(X, dtype=np.float64)
    except (ValueError, TypeError):
        return X
