"""From an experiment to its data, its objectives and its studies."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from svdd_opt.checks import check_choice, listed
from svdd_opt.comparison.experiment import DatasetSpec, Experiment, ModelSpec
from svdd_opt.data.columns import Roles, read_table
from svdd_opt.data.labels import plain, read_labels
from svdd_opt.data.named import load_dataset
from svdd_opt.data.source import ReadOptions
from svdd_opt.features.preprocessing import with_preprocessing
from svdd_opt.models.linear_svm import LinearSVM
from svdd_opt.models.one_class_svm import OneClassSVM
from svdd_opt.models.svdd import SVDD
from svdd_opt.search import Float, Mismatch, SearchSpace, Study
from svdd_opt.search.fingerprint import array_hash
from svdd_opt.search.optimizers import Optimizer
from svdd_opt.search.space import Params
from svdd_opt.search.study import check_optimizer
from svdd_opt.tuning import ModelObjective, default_space, label_free_objective
from svdd_opt.tuning.label_free import typicality

TASK_KEYS = ["dataset", "model", "seed"]
UNTUNED = "(untuned)"  # stands in an optimizer's place for the model at its defaults


@dataclass(frozen=True)
class Dataset:
    X: np.ndarray
    y: np.ndarray | None  # +1 or -1; the file's own classes if only classifiers use it
    weights: np.ndarray | None
    notes: list[str]


def _load(spec: DatasetSpec, experiment: Experiment) -> Dataset:
    if spec.file is None:
        try:
            return Dataset(*load_dataset((spec.name or "").lower(), **spec.options), None, [])
        except TypeError as error:
            raise ValueError(f"options: {error}.") from None
    options = ReadOptions(**{field.name: getattr(spec, field.name) for field in fields(ReadOptions)})
    table = read_table(spec.file, Roles(spec.label, spec.weights, spec.ignore, spec.features), options)
    X, y, notes = table.X.to_numpy(), table.labels, table.notes
    if y is None and experiment.objective.kind == "labelled":
        raise ValueError(
            f'Name the label column of {spec.file} with label = "..." (its columns: {listed(table.columns, 20)}), '
            'or set kind = "label-free" under [objective].'
        )
    if y is not None and spec.normal_label is None and all(model.name == "linear_svm" for model in experiment.models):
        y = np.unique([plain(label) for label in y], return_inverse=True)[1]
    elif y is not None:
        labels = read_labels(y, spec.normal_label)
        y, notes = labels.signs, [*notes, labels.summary]
    complete = np.isfinite(X).all(axis=1)
    if not complete.all():
        notes = [*notes, f"Left out {(~complete).sum():,} row(s) with a missing or infinite value."]
    weights = None if table.weights is None else table.weights[complete]
    return Dataset(X[complete], None if y is None else y[complete], weights, notes)


def model_space(spec: ModelSpec) -> SearchSpace:
    """The model's own space, or the default one without what `params` fixes."""
    if spec.space:
        return SearchSpace.from_description({name: item.model_dump() for name, item in spec.space.items()})
    if spec.name == "linear_svm":
        return SearchSpace(C=Float(1e-3, 1e3, log=True))
    fixed = dict.fromkeys(spec.params.keys() - {"kernel"}) | ({"nu": None} if "C" in spec.params else {})
    return default_space(spec.params.get("kernel", "gaussian"), **fixed)


@dataclass(frozen=True)
class Task:
    """One data set, model and seed. Every optimizer gets the same split and folds, so their results are paired."""

    dataset: str
    model: str
    seed: int


@dataclass(frozen=True)
class Job:
    task: Task
    optimizer: str

    def folder(self, root: Path) -> Path:
        names = map(safe_name, (self.task.dataset, self.task.model, self.optimizer))
        return root.joinpath("studies", *names, f"seed-{self.task.seed}")

    def __str__(self) -> str:
        return f"{self.task.dataset}, {self.task.model}, {self.optimizer}, seed {self.task.seed}"


def safe_name(title: str) -> str:
    """A folder name that is valid everywhere and differs for different titles."""
    name = re.sub(r"[^a-z0-9_-]+", "-", title.lower()).strip("-")[:40]
    if name and name == title and not re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", name):
        return name
    return f"{name}-{hashlib.sha256(title.encode()).hexdigest()[:8]}".lstrip("-")


@dataclass(frozen=True)
class Problem:
    """A task's objective, and the test rows that the optimizers never see."""

    objective: ModelObjective
    space: SearchSpace
    real_rows: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray | None

    def test_score(self, params: Params) -> float:
        """NaN without labelled anomalies."""
        if self.y_test is None or len(np.unique(self.y_test)) < 2:
            return math.nan
        return self.objective.score(self.objective.fit(params, self.real_rows), self.X_test, self.y_test)


class Plan:
    """An experiment with its data loaded: all that a worker needs."""

    def __init__(self, experiment: Experiment, own_optimizers: Mapping[str, Optimizer]) -> None:
        self.experiment, self.own_optimizers = experiment, dict(own_optimizers)
        self.datasets = {}
        for spec in experiment.datasets:
            with naming(f"data set {spec.shown!r}"):
                self.datasets[spec.shown] = _load(spec, experiment)

    def hashes(self) -> dict[str, str]:
        return {title: array_hash(data.X, data.y, data.weights) for title, data in self.datasets.items()}

    def check_data(self, recorded: Mapping[str, str]) -> None:
        """A journal's hash covers its training rows; this one covers the test rows too."""
        for title, now in self.hashes().items():
            if recorded.get(title, now) != now:
                raise Mismatch(
                    f"The data have changed: the hash of {title!r} is {recorded[title][:12]} in the record and "
                    f"{now[:12]} now. Go back to the recorded data, or choose another folder."
                )

    def problem(self, task: Task) -> Problem:
        experiment, data = self.experiment, self.datasets[task.dataset]
        spec = next(spec for spec in experiment.models if spec.shown == task.model)
        max_rows = next(spec.max_rows for spec in experiment.datasets if spec.shown == task.dataset)
        rows, strata = np.arange(len(data.X)), np.ones(len(data.X)) if data.y is None else data.y
        if max_rows is not None and max_rows < len(rows):
            rows = train_test_split(rows, train_size=max_rows, random_state=task.seed, stratify=strata)[0]
        folds, metric = experiment.objective.folds, experiment.objective.metric
        labelled, rarest = experiment.objective.kind == "labelled", np.unique(strata[rows], return_counts=True)[1].min()
        if labelled and (rarest * (1 - experiment.test_share) < folds or rarest * experiment.test_share < 1):
            raise ValueError(f"Its rarest class has {rarest} rows, too few for {folds} folds and a test set.")
        train, test = train_test_split(
            rows, test_size=experiment.test_share, random_state=task.seed, stratify=strata[rows]
        )
        weights = None if data.weights is None else data.weights[train]
        estimator = _estimator(spec, labelled)
        if labelled:
            splitter = StratifiedKFold(folds, shuffle=True, random_state=task.seed)
            objective = ModelObjective(
                estimator,
                data.X[train],
                strata[train],
                metric,
                splitter,
                sample_weight=weights,
                negatives=spec.negatives,
            )
        else:  # the anomalies stay in the training rows, unlabelled
            weights = typicality(data.X[train]) * (1 if weights is None else weights)
            objective = label_free_objective(
                estimator, data.X[train], metric, folds, sample_weight=weights, seed=task.seed
            )
        return Problem(
            objective, model_space(spec), np.arange(len(train)), data.X[test], None if data.y is None else data.y[test]
        )

    def study(self, job: Job, problem: Problem, root: Path | None = None, store: Any = None) -> Study:
        spec = next(spec for spec in self.experiment.optimizers if spec.shown == job.optimizer)
        optimizer = self.own_optimizers.get(spec.name, spec.name)
        # Without this, a seed would draw the same points on every data set, and the sets would not be independent.
        seed = int.from_bytes(hashlib.sha256(repr((job.task.dataset, job.task.seed)).encode()).digest()[:4])
        return Study(
            problem.objective, problem.space, optimizer, seed, root and job.folder(root), spec.options, store=store
        )

    def check(self) -> None:
        """Raise now for what would otherwise fail after work has started."""
        experiment = self.experiment
        for task in tasks(experiment):
            if task.seed == experiment.seeds[0]:
                with naming(f"data set {task.dataset!r} with model {task.model!r}"):
                    problem = self.problem(task)
                    problem.objective.check_names(problem.space)
                    if task.dataset == experiment.datasets[0].shown:
                        problem.objective.check_values(problem.space)
        for spec in experiment.optimizers:
            with naming(f"optimizer {spec.shown!r}"):
                check_optimizer(self.own_optimizers.get(spec.name, spec.name), spec.options, problem.space)


def _estimator(spec: ModelSpec, labelled: bool) -> Any:
    if spec.name == "linear_svm" and not labelled:
        raise ValueError("A linear SVM needs the labelled objective.")
    model = {"svdd": SVDD, "one_class_svm": OneClassSVM, "linear_svm": LinearSVM}[spec.name]()
    for key, value in sorted(spec.params.items()):  # "kernel" sorts before the parts of a hybrid
        model.set_params(**{check_choice("parameter in params:", key, model.get_params()): value})
    return with_preprocessing(model, spec.scaling, spec.pca, unit_variance=True)


def tasks(experiment: Experiment) -> list[Task]:
    names = product(experiment.datasets, experiment.models, experiment.seeds)
    return [Task(dataset.shown, model.shown, seed) for dataset, model, seed in names]


def jobs(experiment: Experiment, task: Task) -> list[Job]:
    return [Job(task, optimizer.shown) for optimizer in experiment.optimizers]


def scored_jobs(experiment: Experiment, task: Task) -> list[Job]:
    return [*jobs(experiment, task), Job(task, UNTUNED)]


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {place}: {error}") from error
