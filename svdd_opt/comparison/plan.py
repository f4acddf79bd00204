"""From an experiment to its objectives and its studies."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from svdd_opt.comparison import datasets
from svdd_opt.comparison.datasets import Dataset
from svdd_opt.comparison.experiment import Experiment, ModelSpec, parse_experiment
from svdd_opt.comparison.models import estimator_for, space_for
from svdd_opt.comparison.own import Own
from svdd_opt.comparison.tasks import Job, Task, naming, tasks
from svdd_opt.detection.foreign import typicality
from svdd_opt.models.detectors import is_detector, last_step
from svdd_opt.search import Mismatch, SearchSpace, Study
from svdd_opt.search.migration import conventions
from svdd_opt.search.starts import starting_points
from svdd_opt.search.stores import Store
from svdd_opt.search.study import check_optimizer
from svdd_opt.tuning import ModelObjective, label_free_objective, weight_space
from svdd_opt.tuning.fitting import Rows


@dataclass(frozen=True)
class Problem:
    """A task's objective, and the test rows that the optimizers never see."""

    objective: ModelObjective  # its first rows are the data's training rows
    space: SearchSpace
    data: Dataset
    train: np.ndarray  # positions in the data
    test: np.ndarray
    X_test: Rows
    y_test: np.ndarray | None  # in the objective's terms


class Plan:
    """An experiment with its data loaded: all that a worker needs.

    A comparison that 0.1.0 began keeps that release's way to compute a loss, also in studies that are added to it.
    """

    def __init__(self, experiment: Experiment, own: Own, began_in_version_1: bool = False) -> None:
        self.own, self.began_in_version_1 = own, began_in_version_1
        self.labelled = experiment.objective.kind == "labelled"
        if began_in_version_1 and not self.labelled:
            raise ValueError(
                "svdd_opt 0.1.0 made this label-free comparison, with a method that has changed since. Its report "
                "still redraws. Install 0.1.0 to resume or reproduce it, or run the experiment into a new folder."
            )
        detectors = []
        for model in experiment.models:
            with naming(f"model {model.shown!r}"):
                detectors.append(is_detector(estimator_for(model, own.models, self.labelled, 0)))
                if not (self.labelled or detectors[-1]):
                    raise ValueError("It is no anomaly detector, so it needs the labelled objective.")
        self.datasets: dict[str, Dataset] = {}
        specs = []
        for spec in experiment.datasets:
            with naming(f"data set {spec.shown!r}"):
                data = datasets.read(spec, own.datasets, self.labelled)
                for part in datasets.per_class(spec, data):
                    self.datasets[part.shown] = datasets.with_targets(part, data, any(detectors))
                    specs.append(part.model_dump())
        self.experiment = parse_experiment(experiment.model_dump() | {"datasets": specs}, own=own.names)

    def hashes(self) -> dict[str, str]:
        return {title: data.hash for title, data in self.datasets.items()}

    def check_data(self, recorded: Mapping[str, str]) -> None:
        """A journal's hash covers its training rows; this one covers the test rows too."""
        for title, now in self.hashes().items():
            if recorded.get(title, now) != now:
                raise Mismatch(
                    f"The data have changed: the hash of {title!r} is {recorded[title][:12]} in the record and "
                    f"{now[:12]} now. Go back to the recorded data, or choose another folder."
                )

    def _model(self, task: Task) -> ModelSpec:
        return next(spec for spec in self.experiment.models if spec.shown == task.model)

    def problem(self, task: Task) -> Problem:
        data = self.datasets[task.dataset]
        spec = self._model(task)
        estimator = estimator_for(spec, self.own.models, self.labelled, task.seed)
        has_classes = data.y is not None and (data.signed or is_classifier(estimator))
        train, test = self._split(task, data.y if has_classes else None)
        y = data.y
        if y is not None and data.signed and is_classifier(estimator) and not self.began_in_version_1:
            y = (y == -1).astype(int)  # anomalies are the positive class, as for the detectors beside it
        objective = self._objective(spec, estimator, task, train, y, has_classes)
        if self.began_in_version_1:
            objective = objective.under(conventions(ranked_by_distance=spec.name == "svdd" and spec.negatives))
        fewest = min(len(objective.training.trainable(rows, last_step(estimator))) for rows, _ in objective.splits)
        shape = fewest, np.shape(data.X)[-1]
        tunes_limit = any(scoring.metric.needs in ("predictions", "support") for scoring in objective.scorings)
        weights = weight_space(data.X) if spec.feature_weights else {}
        space = space_for(spec, self.own.models, self.labelled, shape, tunes_limit, weights)
        X_test = _safe_indexing(data.X, test)
        X_test = np.asarray(X_test) if isinstance(objective.X, np.ndarray) else X_test
        return Problem(objective, space, data, train, test, X_test, None if y is None else y[test])

    def _split(self, task: Task, classes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        data, share, folds = self.datasets[task.dataset], self.experiment.test_share, self.experiment.objective.folds
        max_rows = next(spec.max_rows for spec in self.experiment.datasets if spec.shown == task.dataset)
        count = np.shape(data.X)[0]
        rows, fixed_test = np.split(np.arange(count), [count - data.test_rows])
        strata = np.ones(count) if classes is None else classes
        if max_rows is not None and max_rows < len(rows):
            rows = train_test_split(rows, train_size=max_rows, random_state=task.seed, stratify=strata[rows])[0]
        rarest = np.unique(strata[rows], return_counts=True)[1].min()
        too_few = rarest < folds if data.test_rows else rarest * (1 - share) < folds or rarest * share < 1
        if self.labelled and too_few:
            raise ValueError(f"Its rarest class has {rarest} rows, too few for {folds} folds and a test set.")
        if not data.test_rows:
            return train_test_split(rows, test_size=share, random_state=task.seed, stratify=strata[rows])
        if self.labelled and classes is not None and rarest == len(rows):
            raise ValueError('Its training file has one class alone. Set kind = "label-free" under [objective].')
        return np.sort(rows), fixed_test

    def _objective(
        self,
        spec: ModelSpec,
        estimator: BaseEstimator,
        task: Task,
        train: np.ndarray,
        y: np.ndarray | None,
        stratify: bool,
    ) -> ModelObjective:
        data, settings = self.datasets[task.dataset], self.experiment.objective
        X, weights = _safe_indexing(data.X, train), None if data.weights is None else data.weights[train]
        metrics = [self.own.metrics.get(name, name) for name in settings.metrics]
        metric = metrics if settings.several else metrics[0]
        if self.labelled:
            assert y is not None
            cv = (StratifiedKFold if stratify else KFold)(settings.folds, shuffle=True, random_state=task.seed)
            return ModelObjective(estimator, X, y[train], metric, cv, sample_weight=weights, negatives=spec.negatives)
        # The anomalies stay in the training rows, unlabelled.
        if has_fit_parameter(last_step(estimator), "sample_weight"):
            with config_context(transform_output="default"):
                weights = typicality(np.asarray(X, dtype=np.float64)) * (1 if weights is None else weights)
        return label_free_objective(estimator, X, metric, settings.folds, sample_weight=weights, seed=task.seed)

    def study(self, job: Job, problem: Problem, store: Store | None = None) -> Study:
        spec = next(spec for spec in self.experiment.optimizers if spec.shown == job.optimizer)
        optimizer = self.own.optimizers.get(spec.name, spec.name)
        # Without this, a seed would draw the same points on every data set, and the sets would not be independent.
        seed = int.from_bytes(hashlib.sha256(repr((job.task.dataset, job.task.seed)).encode()).digest()[:4])
        starts = self._model(job.task).start_from
        return Study(
            problem.objective, problem.space, optimizer, seed, options=spec.options, store=store, start_from=starts
        )

    def check(self) -> None:
        """Raise now for what would otherwise fail after work has started."""
        experiment, most_starts = self.experiment, 0
        for task in tasks(experiment):
            if task.seed == experiment.seeds[0]:
                with naming(f"data set {task.dataset!r} with model {task.model!r}"):
                    problem = self.problem(task)
                    problem.objective.check_names(problem.space)
                    most_starts = max(most_starts, len(starting_points(problem.space, self._model(task).start_from)))
                    if task.dataset == experiment.datasets[0].shown:
                        problem.objective.check_values(problem.space)
        if most_starts >= experiment.budget:
            raise ValueError(f"start_from has {most_starts} settings, which leave nothing of the budget. Raise it.")
        for spec in experiment.optimizers:
            with naming(f"optimizer {spec.shown!r}"):
                optimizer = self.own.optimizers.get(spec.name, spec.name)
                budget, losses = experiment.budget - most_starts, len(experiment.objective.metrics)
                check_optimizer(optimizer, spec.options, problem.space, budget, losses)
