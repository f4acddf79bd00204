"""The adapter from an estimator, data and folds to a function from parameters to a loss."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_outlier_detector
from sklearn.model_selection import LeaveOneOut, ShuffleSplit, StratifiedShuffleSplit, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_consistent_length, get_tags, indexable
from sklearn.utils.validation import has_fit_parameter

from svdd_opt.checks import SettingError, check_choice
from svdd_opt.data.labels import read_labels
from svdd_opt.inputs import checked_weights
from svdd_opt.models.svdd import SVDD
from svdd_opt.search.fingerprint import array_hash, describe
from svdd_opt.search.replay import call_objective
from svdd_opt.search.space import Choice, Params, SearchSpace
from svdd_opt.threads import thread_map
from svdd_opt.tuning.metrics import find_metric

Split = tuple[np.ndarray, np.ndarray]
_CACHED_VALUES = 20_000_000  # preprocessed values kept between trials
_ROWS_WORTH_THREADS = 600


@dataclass(frozen=True)
class _Fold:
    train: np.ndarray
    test: np.ndarray
    X_train: Any  # for SVDD, already prepared for the solver
    X_test: Any


def make_splits(cv: Any, X: Any, y: Any, groups: Any = None, stratify: bool = True) -> list[Split]:
    """What scikit-learn's `cv` takes; also a share in (0, 1) for one holdout set, or "loo" for leave-one-out."""
    if isinstance(cv, float):
        cv = (StratifiedShuffleSplit if stratify else ShuffleSplit)(1, test_size=cv, random_state=0)
    elif isinstance(cv, str):
        check_choice("cv", cv, ["loo"])
        cv = LeaveOneOut()
    positions = np.arange(np.shape(X)[0])
    return [
        (positions[train], positions[test]) for train, test in check_cv(cv, y, classifier=stratify).split(X, y, groups)
    ]


def _steps(estimator: Any) -> list[Any]:
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    return [step for step in steps if step is not None and not isinstance(step, str)]


def _plain_map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(function, items))


def _is_ours(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("svdd_opt.") and not callable(getattr(estimator, "kernel", None))


class ModelObjective:
    """`objective(params)` is 1 minus the metric, averaged over the folds, of `estimator` with those parameters.

    Parameters
    ----------
    estimator : any scikit-learn estimator or pipeline. In a pipeline, a bare name such as "gamma" goes to the last
        step that has it. Every step is fitted inside the folds.
    y : for a detector, labels in any form that `read_labels` knows; anomalies are the positive class.
    metric : "roc_auc", "average_precision", "accuracy", "balanced_accuracy", "f1", or a callable. If a test fold
        lacks a class, as in leave-one-out, the folds' outputs are pooled.
    cv : a number of folds, a splitter, a list of (train, test) indices, a holdout share, or "loo".
    sample_weight : reaches the `fit` of every step that takes it. `score_weight` weighs rows in the metric.
    negatives : whether SVDD trains on labelled anomalies as negative examples. Other detectors never see them.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        metric: Any = "roc_auc",
        cv: Any = 5,
        *,
        sample_weight: Any = None,
        score_weight: Any = None,
        groups: Any = None,
        normal_label: Any = None,
        negatives: bool = True,
    ) -> None:
        if y is None:
            raise ValueError("ModelObjective needs labels. Without them, use label_free_objective or TunedSVDD.")
        check_consistent_length(X, y)
        self.estimator, self.metric, self._metric = estimator, metric, find_metric(metric)
        self.X = (
            np.asarray(X, dtype=np.float64)
            if _is_ours(_steps(estimator)[0]) and not hasattr(X, "tocsr")
            else indexable(X)[0]
        )
        self.is_detector, self.negatives = is_outlier_detector(estimator), negatives
        labels = read_labels(y, normal_label, trust_signs=True) if self.is_detector else None
        self.y = labels.signs if labels else np.asarray(y)
        self.normal_label = labels.normal if labels else None
        self._classes = np.unique(self.y)
        self.sample_weight = None if sample_weight is None else checked_weights(sample_weight, len(self.y))
        if sample_weight is not None and not has_fit_parameter(_steps(estimator)[-1], "sample_weight"):
            raise ValueError(f"{type(_steps(estimator)[-1]).__name__} takes no sample weights.")
        self.score_weight = checked_weights(score_weight, len(self.y))

        has_classes = self.is_detector or is_classifier(estimator)
        if not (has_classes or self._metric.custom):
            raise ValueError(f"The metric {metric!r} needs a detector or a classifier. Give a callable metric.")
        self.splits = make_splits(cv, self.X, self.y, groups, has_classes)
        present = [np.unique(self.y[test]) for _, test in self.splits]
        if (
            has_classes
            and not self._metric.custom
            and len(np.unique(np.concatenate(present))) < max(len(self._classes), 2)
        ):
            raise ValueError(
                "The test folds need rows of every class, and at least two classes. "
                "With normal rows alone, use label_free_objective or TunedSVDD."
            )
        self._pooled = has_classes and any(len(classes) < len(self._classes) for classes in present)
        self._full_names = _full_names(estimator)
        self._prepared: dict[str, list[_Fold]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}

    def describe(self) -> dict[str, Any]:
        """All that decides the loss, for the journal."""
        return {
            "estimator": describe(self.estimator),
            "metric": describe(self.metric),
            "negatives": self.negatives,
            "data": array_hash(self.X, self.y, self.sample_weight, self.score_weight),
            "folds": array_hash(*(rows for split in self.splits for rows in split)),
        }

    def check_names(self, names: Iterable[str]) -> None:
        for name in names:
            # A step that the search replaces, or a kernel that it chooses, brings its own parameters.
            if not any(name.startswith(f"{other}__") for other in names):
                check_choice("parameter", name, self._full_names)

    def check_values(self, space: SearchSpace) -> None:
        """Fit a few rows at each range's ends and each choice. Raise if a value is invalid, or if all fits fail."""
        train = self.splits[0][0]
        rows = np.concatenate([train[self.y[train] == label][:100] for label in self._classes])
        fitted, failing = False, {}
        for axis, dimension in enumerate(space.values()):
            count = len(dimension.options) if isinstance(dimension, Choice) else 0
            for unit in (np.arange(count) + 0.5) / count if count else (0.0, 1.0):
                params = space.decode(np.where(np.arange(len(space)) == axis, unit, 0.5))
                try:
                    with warnings.catch_warnings(action="ignore"):
                        self.fit(params, rows)
                    fitted = True
                except SettingError:
                    raise
                except (ValueError, RuntimeError):  # it may depend on the rows: the search's business
                    failing = params
        if not fitted and (error := call_objective(self, failing)[1]):
            raise ValueError(f"No setting can be fitted. {error.partition(': ')[2]}")

    def configured(self, params: Params) -> Any:
        """An unfitted copy of the estimator with these parameters."""
        given = {self._full_names.get(name, name): clone(value, safe=False) for name, value in params.items()}
        return clone(self.estimator).set_params(**given)

    def fit(self, params: Params, rows: np.ndarray | None = None) -> Any:
        """The estimator with these parameters, fitted as in a fold, but on all rows or on those given."""
        model = self.configured(params)
        *transformers, final = _steps(model)
        rows = np.arange(len(self.y)) if rows is None else rows
        fold = self._prepare(transformers, self._trainable(rows, final), rows[:1])
        self._fit_step(final, fold.X_train, fold.train)
        return model

    def score(self, model: Any, X: Any, y: Any) -> float:
        """The metric of a fitted model on other rows. For a detector, y is +1 or -1."""
        if self._metric.needs == "estimator":
            return float(self._metric.function(model, X, y))
        return self._measure(np.asarray(y), self._output(model, X), np.ones(len(y)))

    def __call__(self, params: Params) -> float:
        if self._metric.needs == "estimator":  # a scorer gets the whole pipeline and the raw rows
            scorer, fit = self._metric.function, self.fit
            values = [
                scorer(fit(params, train), _safe_indexing(self.X, test), self.y[test]) for train, test in self.splits
            ]
            return 1 - float(np.mean(values))
        model = self.configured(params)
        *transformers, final = _steps(model)
        ours = all(map(_is_ours, _steps(model)))
        our_svdd = isinstance(final, SVDD) and _is_ours(final)
        # Our solver releases the GIL; other estimators may share random state between threads.
        run = thread_map if ours and len(self.splits[0][0]) >= _ROWS_WORTH_THREADS else _plain_map

        def prepare(split: Split) -> _Fold:
            fold = self._prepare(clone(transformers), self._trainable(split[0], final), split[1])
            if not our_svdd:
                return fold
            training = copy(final).prepare(fold.X_train, self.y[fold.train], **self._weights_for(final, fold.train))
            return replace(fold, X_train=training, X_test=np.asarray(fold.X_test))

        def output(number: int) -> Any:
            fold = prepare(self.splits[number]) if folds is None else folds[number]
            if our_svdd:
                return self._output(copy(final).fit_prepared(fold.X_train), fold.X_test)
            # Copies, since an estimator may change its input and the next trial gets the same fold.
            return self._output(self._fit_step(clone(final), fold.X_train.copy(), fold.train), fold.X_test.copy())

        key, size = str([describe(transformers), type(final), our_svdd]), len(self.splits) * math.prod(np.shape(self.X))
        folds = self._prepared.get(key)
        if folds is None and size <= _CACHED_VALUES and all(map(_is_described_fully, transformers)):
            if (len(self._prepared) + 1) * size > _CACHED_VALUES:
                self._prepared.clear()
            folds = self._prepared[key] = run(prepare, self.splits)
        tests, outputs = [test for _, test in self.splits], run(output, range(len(self.splits)))
        if self._pooled:
            tests, outputs = [np.concatenate(tests)], [np.concatenate(outputs)]
        values = [
            self._measure(self.y[test], out, self.score_weight[test]) for test, out in zip(tests, outputs, strict=True)
        ]
        return 1 - float(np.mean(values))

    def _trainable(self, rows: np.ndarray, final: Any) -> np.ndarray:
        if not self.is_detector or (self.negatives and isinstance(final, SVDD)):
            return rows
        return rows[self.y[rows] == 1]

    def _prepare(self, transformers: list[Any], train: np.ndarray, test: np.ndarray) -> _Fold:
        fold = _Fold(train, test, _safe_indexing(self.X, train), _safe_indexing(self.X, test))
        if get_tags(self.estimator).input_tags.pairwise:
            return replace(fold, X_train=self.X[np.ix_(train, train)], X_test=self.X[np.ix_(test, train)])
        for step in transformers:
            transformed = step.fit_transform(fold.X_train, self.y[train], **self._weights_for(step, train))
            fold = replace(fold, X_train=transformed, X_test=step.transform(fold.X_test))
        return fold

    def _weights_for(self, step: Any, rows: np.ndarray) -> dict[str, np.ndarray]:
        if self.sample_weight is None or not has_fit_parameter(step, "sample_weight"):
            return {}
        return {"sample_weight": self.sample_weight[rows]}

    def _fit_step(self, step: Any, X: Any, rows: np.ndarray) -> Any:
        return step.fit(X, self.y[rows], **self._weights_for(step, rows))

    def _output(self, model: Any, X: Any) -> Any:
        """What the metric needs. For a detector, 1 means anomaly and a higher score is more anomalous."""
        if self._metric.needs == "predictions" or not (self.is_detector or is_classifier(model)):
            return (model.predict(X) == -1).astype(int) if self.is_detector else model.predict(X)
        if self.is_detector:
            return -model.decision_function(X)
        if hasattr(model, "decision_function"):
            return model.decision_function(X)
        probabilities = model.predict_proba(X)
        return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities

    def _measure(self, y: np.ndarray, output: Any, weights: np.ndarray) -> float:
        truth = (y == -1).astype(int) if self.is_detector else y
        if self._metric.custom:
            return float(self._metric.function(truth, output))
        if not self.is_detector:
            truth = np.searchsorted(self._classes, truth)
            output = np.searchsorted(self._classes, output) if self._metric.needs == "predictions" else output
        return self._metric.function(truth, output, weights)


def _is_described_fully(step: Any) -> bool:
    """Functions are described by name alone, and two that share a name must not share cached folds."""
    return not any(callable(value) and not isinstance(value, type) for value in step.get_params().values())


def _full_names(estimator: Any) -> dict[str, str]:
    """Every parameter's name, and for a pipeline its bare name too, mapped to the name that `set_params` takes."""
    names: dict[str, str] = {}
    if isinstance(estimator, Pipeline):
        for step_name, step in estimator.steps:
            names |= {name: f"{step_name}__{name}" for name in getattr(step, "get_params", dict)()}
    return names | {name: name for name in estimator.get_params()}
