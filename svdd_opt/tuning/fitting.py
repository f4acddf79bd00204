"""Fitting an estimator on one fold, and keeping the part of that work which the next trial would repeat."""

import math
import pickle
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from svdd_opt.inputs import checked_rows
from svdd_opt.models.detectors import LearnsFromAnomalies, Wraps
from svdd_opt.storage import Storable
from svdd_opt.threads import thread_map

Rows = Any  # an array, a DataFrame, a sparse matrix or a list: whatever the estimator takes
Result = TypeVar("Result")

_CACHED_VALUES = 60_000_000  # preprocessed values, or distances, kept between trials
_FEATURES_WORTH_A_TABLE = 80  # from here on, looking a distance up is quicker than computing it
_ROWS_WORTH_THREADS = 600


@runtime_checkable
class FitsInHalves(Protocol):
    """An estimator whose `fit` is `fit_prepared(prepare(...))`, where no parameter affects `prepare`."""

    def prepare(self, X: Rows, y: np.ndarray) -> object: ...

    def fit_prepared(self, training: Any) -> BaseEstimator: ...

    def needs_only_distances(self) -> bool:
        """Whether it also fits `prepare(...).tabulated(...)`."""


def steps_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    if isinstance(estimator, Pipeline):
        return [step for _, part in estimator.steps for step in steps_of(part)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


def is_plain(step: BaseEstimator) -> bool:
    """Whether the step is arithmetic on arrays, with no code among its parameters: then folds may run side by side.

    A step that can be stored has all its state in the open. Others may share random state between threads.
    """
    kind = type(step)
    return issubclass(kind, Storable) and not issubclass(kind, Wraps) and not any(map(callable, vars(step).values()))


def _fits_in_halves(step: BaseEstimator) -> bool:
    """Not a subclass with a `fit` of its own, which the halves would bypass."""
    owner = next(kind for kind in type(step).__mro__ if "fit" in vars(kind))
    return issubclass(owner, FitsInHalves) and "fit_prepared" in vars(owner) and is_plain(step)


@dataclass(frozen=True)
class Fold:
    """The rows of one split, as the last step sees them."""

    train: np.ndarray
    X_train: Rows
    X_test: Rows


@dataclass(frozen=True)
class Training:
    """The data of a search, and the rules by which they reach an estimator's steps."""

    X: Rows
    y: np.ndarray
    weights: np.ndarray | None
    is_detector: bool
    negatives: bool
    pairwise: bool  # X is a kernel matrix

    def trainable(self, rows: np.ndarray, final: BaseEstimator) -> np.ndarray:
        if not self.is_detector or (self.negatives and isinstance(final, LearnsFromAnomalies)):
            return rows
        return rows[self.y[rows] == 1]

    def weights_for(self, step: BaseEstimator, rows: np.ndarray) -> dict[str, np.ndarray]:
        if self.weights is None or not has_fit_parameter(step, "sample_weight"):
            return {}
        return {"sample_weight": self.weights[rows]}

    def transformed(self, transformers: list[BaseEstimator], train: np.ndarray, test: np.ndarray) -> Fold:
        """Fit the transformers in place."""
        if self.pairwise:
            return Fold(train, self.X[np.ix_(train, train)], self.X[np.ix_(test, train)])
        fold = Fold(train, _safe_indexing(self.X, train), _safe_indexing(self.X, test))
        for step in transformers:
            X_train = step.fit_transform(fold.X_train, self.y[train], **self.weights_for(step, train))
            fold = Fold(train, X_train, step.transform(fold.X_test))
        return fold

    def fit_last(self, final: BaseEstimator, X: Rows, rows: np.ndarray) -> BaseEstimator:
        unlabelled = self.is_detector and (self.y[rows] == 1).all()  # PyOD takes any labels for a mistake
        return final.fit(X, None if unlabelled else self.y[rows], **self.weights_for(final, rows))

    def fit(self, model: BaseEstimator, rows: np.ndarray) -> BaseEstimator:
        """Fit all steps in place."""
        *transformers, final = steps_of(model)
        fold = self.transformed(transformers, self.trainable(rows, final), rows[:1])
        self.fit_last(final, fold.X_train, fold.train)
        return model


class CrossFitting:
    """Fits a model on each split. Trials whose transformers are equal share the transformed folds."""

    def __init__(self, training: Training, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self._training, self._splits = training, splits
        self._size = len(splits) * math.prod(np.shape(training.X))
        self._table_size = sum(len(train) * (len(train) + len(test)) for train, test in splits)
        self._wide = np.shape(training.X)[-1] >= _FEATURES_WORTH_A_TABLE and self._table_size <= _CACHED_VALUES / 2
        self._kept: dict[object, tuple[list[Fold], int]] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    def map(
        self, model: BaseEstimator, use: Callable[[BaseEstimator, Rows], Result], keep: bool = True
    ) -> list[Result]:
        """`use(fitted last step, its test rows)` for each split. `keep` says that later trials may share the folds."""
        training, (*transformers, final) = self._training, steps_of(model)
        in_halves = _fits_in_halves(final)
        tabulated = in_halves and keep and self._wide and final.needs_only_distances()
        side_by_side = len(self._splits[0][0]) >= _ROWS_WORTH_THREADS and all(map(is_plain, [*transformers, final]))
        run = thread_map if side_by_side else _one_by_one

        def prepare(split: tuple[np.ndarray, np.ndarray]) -> Fold:
            fold = training.transformed(clone(transformers), training.trainable(split[0], final), split[1])
            if not in_halves:
                return fold
            model_of_rows = copy(final)
            half = model_of_rows.prepare(
                fold.X_train, training.y[fold.train], **training.weights_for(final, fold.train)
            )
            X_test = np.asarray(fold.X_test)
            if tabulated:  # for this trial and those to come
                half, X_test = half.tabulated(checked_rows(model_of_rows, X_test, reset=False))
            return replace(fold, X_train=half, X_test=X_test)

        def fit_and_use(number: int) -> Result:
            fold = prepare(self._splits[number]) if folds is None else folds[number]
            if in_halves:
                return use(copy(final).fit_prepared(fold.X_train), fold.X_test)
            # Copies, since an estimator may change its input and the next trial gets the same fold.
            return use(training.fit_last(clone(final), fold.X_train.copy(), fold.train), fold.X_test.copy())

        identity = _identity(transformers) if keep else None
        key, size = (identity, type(final), in_halves, tabulated), self._table_size if tabulated else self._size
        folds = self._shared(key, size, lambda: run(prepare, self._splits))
        return run(fit_and_use, range(len(self._splits)))

    def _shared(self, key: tuple[object, ...], size: int, make: Callable[[], list[Fold]]) -> list[Fold] | None:
        if key[0] is None or size > _CACHED_VALUES:
            return None
        if (found := self._kept.get(key)) is None:
            if size + sum(kept_size for _, kept_size in list(self._kept.values())) > _CACHED_VALUES:
                self._kept.clear()
            found = self._kept[key] = make(), size
        return found[0]


def _one_by_one(function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    return list(map(function, items))


def _identity(transformers: list[BaseEstimator]) -> bytes | None:
    """Equal only for equal unfitted steps; None if they hold something without a name, such as a lambda."""
    try:
        return pickle.dumps(transformers)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
