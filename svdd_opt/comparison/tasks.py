"""The studies that an experiment asks for, and their folders."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from svdd_opt.comparison.experiment import Experiment
from svdd_opt.search.journal import FILE_NAME

TASK_KEYS = ["dataset", "model", "seed"]
STUDY_KEYS = [*TASK_KEYS, "optimizer"]
UNTUNED = "(untuned)"  # stands in an optimizer's place for the model at its defaults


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


def strays(experiment: Experiment, root: Path) -> list[str]:
    """The stored studies that are not part of the experiment."""
    wanted = {job.folder(root) for task in tasks(experiment) for job in jobs(experiment, task)}
    found = {path.parent for path in root.glob(f"studies/*/*/*/*/{FILE_NAME}")}
    return sorted(folder.relative_to(root).as_posix() for folder in found - wanted)
