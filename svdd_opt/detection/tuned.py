"""TunedSVDD: from rows of normal readings to a detector with a known false-alarm rate."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from svdd_opt.checks import check_count, listed
from svdd_opt.detection import recipe
from svdd_opt.detection.explanation import feature_shares
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.training_rows import TrainingRows
from svdd_opt.files import StrPath
from svdd_opt.inputs import checked_rows
from svdd_opt.models.detectors import normality
from svdd_opt.search import Study, Trial
from svdd_opt.storage import State
from svdd_opt.threads import thread_map
from svdd_opt.tuning.label_free import label_free_objective


class TunedSVDD(LimitedDetector):
    """Search SVDD's scaling and kernel parameters, refit, and set the alarm limit from held-out scores.

    Parameters
    ----------
    optimizer, optimizer_options, n_trials, random_state, path : the `Study`; `path` is a folder to keep it in.
    false_alarm_rate : the share of fresh normal rows that may alarm. `set_params` moves it without refitting.
    kernel, pca : as in `SVDD` and `Preprocessor`. A list of kernel names is searched.
    space : replaces the default space. `bounds` overrides single dimensions, as in `default_space`. The kernel sees
        rows with a total variance of 1, so gamma is relative to the data's spread.
    metric, cv : as in `ModelObjective`. A given `cv` serves the search and the limit; a number means contiguous folds.
    normal_label : the label of normal rows, where `y` leaves that open.
    max_rows : the most rows to fit on. With more, the limit is set from the others.

    Attributes
    ----------
    best_params_, study_ : the search's result. A saved model keeps the former only.
    preprocessor_, model_ : the fitted `Preprocessor` and SVDD.
    held_out_scores_, calibration_scores_ : the scores that set the limit `offset_`, in row order and sorted.
    normal_label_, constants_ : the label taken as normal; (position, value) of each feature that never varied.
    notes_ : sentences on what was done with the rows.
    """

    file_columns_: list[str]  # all columns of the training file, if there was one

    def __init__(
        self,
        optimizer: Any = "tpe",
        n_trials: int = 40,
        false_alarm_rate: float = 0.05,
        random_state: Any = 0,
        *,
        kernel: Any = "gaussian",
        pca: float | None = None,
        space: Mapping[str, Any] | None = None,
        bounds: Mapping[str, Any] | None = None,
        metric: Any = "roc_auc",
        cv: Any = None,
        path: StrPath | None = None,
        optimizer_options: Mapping[str, Any] | None = None,
        normal_label: Any = None,
        max_rows: int = 10_000,
    ) -> None:
        self.optimizer = optimizer
        self.n_trials = n_trials
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state
        self.kernel = kernel
        self.pca = pca
        self.space = space
        self.bounds = bounds
        self.metric = metric
        self.cv = cv
        self.path = path
        self.optimizer_options = optimizer_options
        self.normal_label = normal_label
        self.max_rows = max_rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def prepare(self, X: Any, y: Any = None, sample_weight: Any = None) -> tuple[Study, TrainingRows]:
        """The first half of `fit`: the study, not yet run, and the rows that it uses."""
        self._rate()
        if self.__sklearn_is_fitted__():
            del self.calibration_scores_  # until `finish`, the detector counts as not fitted
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        X = checked_rows(self, X, reset=True, ensure_all_finite=False)
        max_rows = check_count("max_rows", self.max_rows, 10)
        rows = TrainingRows.of(
            X, y, sample_weight, self.normal_label, self.cv, max_rows, check_count("random_state", seed, 0)
        )
        self.normal_label_ = rows.normal_label
        self.constants_ = [(place, rows.X[0, place]) for place in np.flatnonzero((rows.X[0] == rows.X).all(axis=0))]
        objective = label_free_objective(
            recipe.pipeline(self.kernel, self.pca),
            rows.X[rows.searched],
            self.metric,
            rows.search_splits,
            sample_weight=rows.weights[rows.searched],
            anomalies=rows.anomalies,
            seed=seed,
        )
        space = recipe.space(self.kernel, X.shape[1], len(rows.anomalies), self.space, self.bounds or {})
        return Study(objective, space, self.optimizer, seed, self.path, self.optimizer_options), rows

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        callback: Callable[[Trial], None] | None = None,
        client: Any = None,
    ) -> Self:
        """X (n, n_features) is mostly normal; y may label some anomalies. Rows with a missing value are left out.

        `callback` and a Dask `client` go to `Study.run`.
        """
        study, rows = self.prepare(X, y, sample_weight)
        if rows.incomplete:
            warnings.warn(rows.notes[0], stacklevel=2)
        return self.finish(study.run(self.n_trials, callback=callback, client=client), rows)

    def finish(self, study: Study, rows: TrainingRows) -> Self:
        """The second half of `fit`: refit with the study's best parameters, and set the limit."""
        self.study_, self.best_params_ = study, study.best.params

        def fit_on(positions: np.ndarray) -> Pipeline:
            return recipe.fit(
                study.objective, self.best_params_, rows.X[positions], rows.weights[positions], rows.anomalies
            )

        final = fit_on(np.arange(len(rows.X)))
        self.preprocessor_, self.model_ = final["preprocess"], final["model"]
        self.notes_ = rows.notes
        if len(rows.held_out):
            return self._set_limit([normality(final, rows.held_out)])
        scores = thread_map(lambda split: normality(fit_on(split[0]), rows.X[split[1]]), rows.calibration_splits)
        return self._set_limit(scores, rows.calibration_splits[0][0][0] > len(rows.calibration_splits[0][1]))

    def calibrate(self, X_normal: Any) -> Self:
        """Set the limit and the p-values from a separate run of normal rows. The model stays as it is."""
        X, complete = self._rows(X_normal)
        if not complete.any():
            raise ValueError("Every calibration row has a missing value. Give complete rows.")
        self.notes_ = [note for note in self.notes_ if not note.startswith("The limit")]
        self.notes_.append(f"The limit comes from a separate run of {complete.sum():,} normal rows.")
        return self._set_limit([self._scores(X[complete])])

    def wrapped(self) -> Any:
        return self.model_

    def write_params(self) -> dict[str, Any]:
        unsaved = dict.fromkeys(["optimizer_options", "space", "bounds", "cv", "path"])
        return self.get_params() | unsaved | {"metric": "roc_auc"}

    @classmethod
    def read_params(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored

    def write_state(self) -> dict[str, Any]:
        names = ["preprocessor", "model", "best_params", "notes", "constants", "normal_label", "file_columns"]
        return super().write_state() | {name: getattr(self, f"{name}_", None) for name in names}

    def read_state(self, state: State) -> None:
        super().read_state(state)
        for name in ["preprocessor", "model", "best_params", "notes", "constants", "normal_label", "file_columns"]:
            if state.has(name) or name == "normal_label":
                setattr(self, f"{name}_", state.of(name, object))

    def _rows(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Checked rows, and which of them are complete. A DataFrame's columns are matched by name."""
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_") and all(isinstance(name, str) for name in getattr(X, "columns", [0])):
            if lacking := [name for name in self.feature_names_in_ if name not in X.columns]:
                raise ValueError(f"X lacks columns that the detector was fitted on: {listed(lacking)}.")
            X = X[list(self.feature_names_in_)]
        X = checked_rows(self, X, reset=False, ensure_all_finite=False)
        return X, np.isfinite(X).all(axis=1)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self.model_.rank_scores(self.preprocessor_.apply(X))

    def score_samples(self, X: Any) -> np.ndarray:
        """Higher is more normal, and the order holds at any distance. A row with a missing value scores -inf."""
        X, complete = self._rows(X)
        scores = np.full(len(X), -np.inf)
        if complete.any():
            scores[complete] = self._scores(X if complete.all() else X[complete])
        return scores

    def explain(self, X: Any) -> Any:
        """Each feature's share of a row's departure from normal: (n, n_features), rows summing to 1.

        A DataFrame if the detector was fitted on one. In a row with missing values, those share the whole.
        """
        rows, complete = self._rows(X)
        missing = ~np.isfinite(rows)
        shares = missing / np.maximum(missing.sum(axis=1, keepdims=True), 1)
        if complete.any():
            shares[complete] = feature_shares(self.preprocessor_, self.model_, rows[complete])
        if not hasattr(self, "feature_names_in_"):
            return shares
        import pandas as pd

        return pd.DataFrame(
            shares, index=X.index if isinstance(X, pd.DataFrame) else None, columns=self.feature_names_in_
        )
