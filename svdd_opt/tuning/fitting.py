"""Fitting an estimator on one fold, and keeping the part of that work which the next trial would repeat."""

import math
import pickle
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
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

_CACHED_VALUES = 60_000_000  # preprocessed values, or distances, kept between trials: 480 MB
_FEATURES_WORTH_A_TABLE = 64  # from here on, looking a distance up is quicker than computing it
_TABLE_COST = 500  # trials times features, over which a table saves about as much as it costs to make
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


@dataclass
class _Kept:
    """The folds that one setting of the transformers gives."""

    folds: list[Fold]
    size: int  # in values
    uses: int = 0


class CrossFitting:
    """Fits a model on each split. Trials whose transformers are equal share the transformed folds.

    Once enough of them have, wide rows give way to a table of their distances, which changes no bit of a result.
    """

    def __init__(self, training: Training, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self._training, self._splits = training, splits
        # A fold holds its training rows twice: as given, and with equal ones merged.
        self._size = sum(2 * len(train) + len(test) for train, test in splits) * math.prod(np.shape(training.X)[1:])
        self._table_size = sum(len(train) * (len(train) + len(test)) for train, test in splits)
        self._kept: dict[object, _Kept] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    def map(
        self, model: BaseEstimator, use: Callable[[BaseEstimator, Rows], Result], keep: bool = True
    ) -> list[Result]:
        """`use(fitted last step, its test rows)` for each split. `keep` says that later trials may share the folds."""
        training, (*transformers, final) = self._training, steps_of(model)
        in_halves = _fits_in_halves(final)
        side_by_side = len(self._splits[0][0]) >= _ROWS_WORTH_THREADS and all(map(is_plain, [*transformers, final]))
        run = partial(thread_map, worth_threads=side_by_side)

        def prepare(split: tuple[np.ndarray, np.ndarray]) -> Fold:
            fold = training.transformed(clone(transformers), training.trainable(split[0], final), split[1])
            if not in_halves:
                return fold
            step = copy(final)
            half = step.prepare(fold.X_train, training.y[fold.train], **training.weights_for(final, fold.train))
            return Fold(fold.train, half, checked_rows(step, fold.X_test, reset=False))

        def fit_and_use(number: int) -> Result:
            fold = prepare(self._splits[number]) if folds is None else folds[number]
            if in_halves:
                return use(copy(final).fit_prepared(fold.X_train), fold.X_test)
            # Copies, since an estimator may change its input and the next trial gets the same fold.
            return use(training.fit_last(clone(final), fold.X_train.copy(), fold.train), fold.X_test.copy())

        folds, identity = None, _identity(transformers) if keep else None
        if identity is not None and self._size <= _CACHED_VALUES:
            by_distance = in_halves and final.needs_only_distances()
            kept = self._shared((identity, type(final), in_halves, by_distance), lambda: run(prepare, self._splits))
            if by_distance and self._is_worth_a_table(kept):
                tables = run(lambda fold: Fold(fold.train, *fold.X_train.tabulated(fold.X_test)), kept.folds)
                kept.folds, kept.size = tables, self._table_size
            folds = kept.folds
        return run(fit_and_use, range(len(self._splits)))

    def _room(self) -> int:
        return _CACHED_VALUES - sum(kept.size for kept in list(self._kept.values()))

    def _shared(self, key: tuple[object, ...], make: Callable[[], list[Fold]]) -> _Kept:
        if (kept := self._kept.get(key)) is None:
            if self._size > self._room():
                self._kept.clear()
            kept = self._kept[key] = _Kept(make(), self._size)
        kept.uses += 1
        return kept

    def _is_worth_a_table(self, kept: _Kept) -> bool:
        features = kept.folds[0].X_test.shape[1]  # 1 once they are tabulated
        repaid = features >= _FEATURES_WORTH_A_TABLE and kept.uses * features >= _TABLE_COST
        return repaid and self._table_size <= kept.size + self._room()


def _identity(transformers: list[BaseEstimator]) -> bytes | None:
    """Equal only for equal unfitted steps; None if they hold something without a name, such as a lambda."""
    try:
        return pickle.dumps(transformers)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
