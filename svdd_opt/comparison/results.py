"""A finished comparison: its journals and scores as tables, its verdict, and its winners."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing

from svdd_opt.checks import check_choice, listed
from svdd_opt.comparison.experiment import Experiment
from svdd_opt.comparison.manifest import MANIFEST, Manifest, read_manifest
from svdd_opt.comparison.own import Datasets, Metrics, Models, Own
from svdd_opt.comparison.plan import Plan
from svdd_opt.comparison.scores import AT_THE_LIMIT, BOOKKEEPING, COLUMNS, FIGURES, LESS_IS_BETTER, MEASURED
from svdd_opt.comparison.statistics import Verdict, judge
from svdd_opt.comparison.tasks import UNTUNED, Task, jobs, safe_name, tasks
from svdd_opt.comparison.winners import winner
from svdd_opt.files import StrPath
from svdd_opt.search import SearchSpace, Trial
from svdd_opt.search.journal import FILE_NAME, read_journal
from svdd_opt.search.selection import non_dominated
from svdd_opt.search.study import trials_frame
from svdd_opt.tuning.feature_weights import is_weight, weight_shares
from svdd_opt.tuning.fitting import Rows

__all__ = ["MANIFEST", "Results", "load_results"]


@dataclass(frozen=True)
class Results:
    """`trials` has a row per objective call. `scores` has a row per study and untuned model: the chosen parameters'
    `validation` and `test` score, higher being better, and that winner's figures on the test rows."""

    experiment: Experiment
    trials: pd.DataFrame
    scores: pd.DataFrame
    libraries: dict[str, str]
    spaces: dict[str, SearchSpace]  # by model, on the first data set
    sources: dict[str, str]  # of own optimizers
    left_out: list[str]
    _first_seed: dict[Task, tuple[SearchSpace, list[Trial]]] = field(repr=False)  # with all optimizers' trials
    _load: Callable[[], Plan] = field(repr=False)

    @cached_property
    def _plan(self) -> Plan:
        return self._load()

    @property
    def optimizers(self) -> list[str]:
        return [spec.shown for spec in self.experiment.optimizers]

    @property
    def models(self) -> list[str]:
        return [spec.shown for spec in self.experiment.models]

    @property
    def datasets(self) -> list[str]:
        return [spec.shown for spec in self.experiment.datasets]

    @property
    def has_test_scores(self) -> bool:
        return bool(self.scores.groupby("dataset")["test"].count().all())

    @property
    def figures(self) -> list[str]:
        """The columns of `scores` that measure the winners, as far as any has a value."""
        return [name for name in self.scores if (name in FIGURES or name not in COLUMNS) and self.scores[name].count()]

    def summary(self) -> pd.DataFrame:
        """Mean scores over the seeds, per data set, model and optimizer."""
        means = self.scores.groupby(["dataset", "model", "optimizer"], sort=False).agg(
            validation=("validation", "mean"),
            test=("test", "mean"),
            test_sd=("test", "std"),
            **{name: (name, "mean") for name in AT_THE_LIMIT},
            failed=("failed", "sum"),
        )
        return means.reset_index()

    def default_score(self) -> str:
        return "test" if self.has_test_scores else "validation"

    def tuned(self, score: str) -> pd.DataFrame:
        """The studies' rows of `scores`. One without a result scores 0."""
        check_choice("score", score, ["test", "validation", *self.figures])
        return self.scores[self.scores["optimizer"] != UNTUNED].fillna({score: 0.0})

    def blocks(self, score: str, of: str = "optimizer") -> pd.DataFrame:
        """The table that is tested: a column per optimizer or model, a row per data set (per seed, for one set)."""
        names = self.optimizers if check_choice("subject", of, ("optimizer", "model")) == "optimizer" else self.models
        unit = "dataset" if len(self.datasets) > 1 else "seed"
        return self.tuned(score).groupby([unit, of], sort=False)[score].mean().unstack()[names]

    def verdict(self, score: str | None = None, of: str = "optimizer") -> Verdict:
        """The significance tests between the optimizers, or between the models for `of="model"`.

        `score` is "validation", "test" (the default, if there are any) or a metric among the columns of `scores`.
        """
        score = score or self.default_score()
        table = self.blocks(score, of)
        if score in LESS_IS_BETTER:
            table = -table
        focus = next((name for name in table if name.lower() == (self.experiment.focus or "").lower()), None)
        return judge(table, score, focus, of)

    def task(self, dataset: str | None, seed: int, model: str | None) -> Task:
        """A data set or a model need not be named if it is the only one."""
        if seed not in self.experiment.seeds:
            raise ValueError(f"The comparison has no seed {seed!r}. Choose from: {listed(self.experiment.seeds)}.")
        return Task(_one("data set", dataset, self.datasets), _one("model", model, self.models), seed)

    def row(self, dataset: str | None, optimizer: str | None, seed: int = 0, model: str | None = None) -> pd.Series:
        """A study's row of `scores`; without an optimizer, that of the one with the best validation score."""
        task = self.task(dataset, seed, model)
        rows = self.scores[(self.scores[list(vars(task))] == pd.Series(vars(task))).all(axis=1)]
        if optimizer is not None:
            rows = rows[rows["optimizer"] == check_choice("optimizer", optimizer, [*self.optimizers, UNTUNED])]
        if not rows["validation"].count():
            raise ValueError(f"Every trial failed on {task.dataset}, seed {seed}, so there is no winner.")
        return rows.loc[rows["validation"].idxmax()]

    def front(self, dataset: str | None, optimizer: str, seed: int = 0, model: str | None = None) -> pd.DataFrame:
        """That study's rows of `trials` which no other beats in one loss without being worse in the other."""
        keys = vars(self.task(dataset, seed, model)) | {
            "optimizer": check_choice("optimizer", optimizer, self.optimizers)
        }
        rows = self.trials[(self.trials[list(keys)] == pd.Series(keys)).all(axis=1) & self.trials["error"].isna()]
        rows = rows[rows["fidelity"] == 1] if "fidelity" in rows else rows
        return rows.iloc[non_dominated(rows.filter(["loss", "loss_2"]).to_numpy())].dropna(axis="columns", how="all")

    def feature_weights(self) -> pd.DataFrame:
        """Per data set and model, each feature's mean share of the winners' weights, and its standard deviation."""
        found = [
            (row["dataset"], row["model"], feature, share)
            for row in self.scores.dropna(subset="validation").to_dict("records")
            for feature, share in weight_shares(row["params"]).items()
        ]
        shares = pd.DataFrame(found, columns=["dataset", "model", "feature", "share"])
        shares["place"] = shares.groupby(["dataset", "model"], sort=False).ngroup()
        means = shares.groupby(["place", "dataset", "model", "feature"])["share"].agg(share="mean", sd="std")
        ranked = means.reset_index().sort_values(["place", "share"], ascending=[True, False])
        return ranked.drop(columns="place").reset_index(drop=True)

    def importances(self) -> pd.DataFrame:
        """A row per data set and model, and a column per parameter, from all optimizers' trials with the first seed.

        The feature weights count as one parameter. Where no two losses differ, there is no row.
        """
        from svdd_opt.search.importance import importances

        rows = {}
        for task, (space, trials) in self._first_seed.items():
            with suppress(ValueError):
                shares = importances(trials, space)[list(space)]
                names = ["feature weights" if is_weight(name) else name for name in space]
                rows[task.dataset, task.model] = shares.groupby(np.array(names), sort=False).sum()
        index = pd.MultiIndex.from_tuples(list(rows), names=["dataset", "model"])
        return pd.DataFrame(list(rows.values()), index)

    def model(
        self, dataset: str | None = None, optimizer: str | None = None, seed: int = 0, model: str | None = None
    ) -> BaseEstimator:
        """That study's winner, fitted on its training rows: the model behind its row of `scores`. It takes raw rows.

        A detector comes as a `CalibratedDetector`, and a linear SVM with its hyperplane in the data's units.
        """
        row = self.row(dataset, optimizer, seed, model)
        problem = self._plan.problem(self.task(dataset, seed, model))
        data, params = problem.data, problem.space.from_stored(row["params"])
        labels = data.y if data.signed else data.labels
        classes = None if labels is None else np.array(labels[problem.train].tolist())
        rows, rate = np.arange(len(problem.train)), self.experiment.false_alarm_rate
        return winner(problem.objective, params, rows, rate, getattr(data.X, "columns", None), classes)

    def split(self, dataset: str | None = None, seed: int = 0) -> list[Rows]:
        """X_train, X_test, y_train, y_test, as every study on this data set and seed had them."""
        problem = self._plan.problem(self.task(dataset, seed, self.models[0]))
        data = problem.data
        parts = data.X, data.y if data.signed else data.labels
        return [
            None if part is None else _safe_indexing(part, rows)
            for part in parts
            for rows in (problem.train, problem.test)
        ]


def _one(kind: str, name: str | None, known: list[str]) -> str:
    if name is None and len(known) > 1:
        raise ValueError(f"The comparison has {len(known)} {kind}s. Name one of: {listed(known, 40)}.")
    return known[0] if name is None else check_choice(kind, name, known)


def source_path(folder: Path, optimizer: str) -> Path:
    return folder / "sources" / f"{safe_name(optimizer)}.txt"


def results_of(manifest: Manifest, plan: Callable[[], Plan]) -> Results:
    folder, experiment, rows = manifest.folder, manifest.experiment, manifest.scores_by_study()
    frames, spaces = [], dict[str, SearchSpace]()
    first_seed: dict[Task, tuple[SearchSpace, list[Trial]]] = {}
    for task in tasks(experiment):
        for job in jobs(experiment, task):
            journal, keys = read_journal(job.folder(folder) / FILE_NAME), vars(task) | {"optimizer": job.optimizer}
            if journal.settings is None or len(journal.trials) < rows[job]["trials"]:
                raise ValueError(f"Trials of {job} are missing from {folder}. Run compare again to restore them.")
            frames.append(trials_frame(journal.trials[: rows[job]["trials"]], journal.settings["space"], **keys))
            if task.seed == experiment.seeds[0]:
                space = SearchSpace.from_description(journal.settings["space"])
                spaces.setdefault(task.model, space)
                first_seed.setdefault(task, (space, []))[1].extend(journal.trials[: rows[job]["trials"]])
    own_metrics = [name for name in manifest.own["metrics"] if name not in COLUMNS]
    scores = pd.DataFrame(manifest.scores).reindex(columns=[*MEASURED, *own_metrics, *BOOKKEEPING])
    scores = scores.astype(dict.fromkeys(["validation", "test", *FIGURES, *own_metrics], float))
    paths = {name: source_path(folder, name) for name in manifest.own["optimizers"]}
    sources = {name: path.read_text("utf-8", "replace") for name, path in paths.items() if path.is_file()}
    trials = pd.concat(frames, ignore_index=True)
    if "fidelity" in trials:
        trials["fidelity"] = trials["fidelity"].fillna(1.0)
    if experiment.objective.several:  # a study of failures alone has no such column
        trials["loss_2"] = trials.reindex(columns=["loss_2"])["loss_2"].fillna(np.inf)
    return Results(experiment, trials, scores, manifest.libraries, spaces, sources, manifest.left_out, first_seed, plan)


def load_results(
    folder: StrPath,
    *,
    data: StrPath | None = None,
    models: Models | None = None,
    datasets: Datasets | None = None,
    metrics: Metrics | None = None,
) -> Results:
    """Read a finished comparison. It needs neither the data nor any code.

    Only `Results.model` and `split` do: give them what `compare` was given, and `data` if the data files have moved.
    """
    manifest = read_manifest(Path(folder))
    searched_by = [name for name in manifest.own["metrics"] if name in manifest.experiment.objective.metrics]
    for_winners = replace(manifest, own=manifest.own | {"optimizers": [], "metrics": searched_by})
    return results_of(
        manifest, partial(for_winners.plan, Own.of(models=models, datasets=datasets, metrics=metrics), data)
    )
