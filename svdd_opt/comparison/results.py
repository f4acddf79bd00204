"""A comparison's folder: its manifest, and its journals and scores as tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svdd_opt.comparison.experiment import Experiment, parse_experiment, with_files
from svdd_opt.comparison.statistics import Verdict, judge
from svdd_opt.comparison.tasks import TASK_KEYS, UNTUNED, Job, Plan, Task, jobs, tasks
from svdd_opt.files import StrPath, absolute_from, read_versioned, relative_to, write_versioned
from svdd_opt.search.fingerprint import library_versions
from svdd_opt.search.journal import FILE_NAME, read_journal
from svdd_opt.search.study import trials_frame

MANIFEST = "comparison.json"
FORMAT = "svdd_opt comparison"
FORMAT_VERSION = 1
STUDY_KEYS = [*TASK_KEYS, "optimizer"]


@dataclass(frozen=True)
class Manifest:
    experiment: Experiment
    hashes: dict[str, str]  # of each data set
    libraries: dict[str, str]
    scores: list[dict[str, Any]] | None  # a row per study and untuned model; None until the run has finished

    def scores_by_study(self, folder: Path) -> dict[Job, dict[str, Any]]:
        if self.scores is None:
            raise ValueError(f"The comparison in {folder} has not finished. Run the same compare command to resume it.")
        try:
            return {Job(Task(*(row[key] for key in TASK_KEYS)), row["optimizer"]): row for row in self.scores}
        except (KeyError, TypeError):
            raise ValueError(
                f"The scores in {folder / MANIFEST} are damaged. Run compare again to restore them."
            ) from None


def write_manifest(folder: Path, plan: Plan, scores: list[dict[str, Any]] | None) -> None:
    portable = with_files(plan.experiment, lambda name: relative_to(folder, name)).model_dump()
    content: dict[str, Any] = {
        "experiment": portable,
        "hashes": plan.hashes(),
        "libraries": library_versions(),
        "scores": scores,
    }
    if any(spec.file for spec in plan.experiment.datasets):
        content["made_in"] = str(folder.resolve())
    write_versioned(folder / MANIFEST, FORMAT, FORMAT_VERSION, content)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    content = read_versioned(path, FORMAT, FORMAT_VERSION, ["experiment", "hashes", "libraries", "scores"])
    experiment = with_files(
        parse_experiment(content["experiment"], str(path)),
        lambda name: absolute_from(folder, name, content.get("made_in")),
    )
    return Manifest(experiment, content["hashes"], content["libraries"], content["scores"])


@dataclass(frozen=True)
class Results:
    """`trials` has a row per objective call. `scores` has a row per study and untuned model: the chosen parameters'
    `validation` and `test` score, higher being better."""

    experiment: Experiment
    trials: pd.DataFrame
    scores: pd.DataFrame
    libraries: dict[str, str]

    @property
    def optimizers(self) -> list[str]:
        return [spec.shown for spec in self.experiment.optimizers]

    @property
    def has_test_scores(self) -> bool:
        return bool(self.scores.groupby("dataset")["test"].count().all())

    def summary(self) -> pd.DataFrame:
        """Mean scores over the seeds, per data set, model and optimizer."""
        means = self.scores.groupby(["dataset", "model", "optimizer"], sort=False).agg(
            validation=("validation", "mean"), test=("test", "mean"), test_sd=("test", "std"), failed=("failed", "sum")
        )
        return means.reset_index()

    def blocks(self, score: str) -> pd.DataFrame:
        """The table that is tested: a column per optimizer, and a row per data set, or per seed if there is one set."""
        unit = "dataset" if len(self.experiment.datasets) > 1 else "seed"
        tuned = self.scores[self.scores["optimizer"] != UNTUNED]
        means = tuned.fillna({score: 0.0}).groupby([unit, "optimizer"], sort=False)[score].mean()  # no result scores 0
        return means.unstack()[self.optimizers]

    def verdict(self, score: str | None = None) -> Verdict:
        """The significance tests on the "test" or "validation" scores; by default the former, if there are any."""
        score = score or ("test" if self.has_test_scores else "validation")
        return judge(self.blocks(score), score)


def load_results(folder: StrPath) -> Results:
    """Read a finished comparison. It needs neither the data nor the optimizers."""
    folder = Path(folder)
    manifest = read_manifest(folder)
    experiment, rows, frames = manifest.experiment, manifest.scores_by_study(folder), []
    for task in tasks(experiment):
        for job in jobs(experiment, task):
            journal, keys = read_journal(job.folder(folder) / FILE_NAME), vars(task) | {"optimizer": job.optimizer}
            count = rows.get(job, {}).get("trials", np.inf)
            if journal.settings is None or len(journal.trials) < count:
                raise ValueError(f"Trials of {job} are missing from {folder}. Run compare again to restore them.")
            frames.append(trials_frame(journal.trials[:count], journal.settings["space"], **keys))
    scores = pd.DataFrame(manifest.scores).astype({"validation": float, "test": float})
    return Results(experiment, pd.concat(frames, ignore_index=True), scores, manifest.libraries)
