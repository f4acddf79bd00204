"""Running a comparison, in this process or on Dask workers."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from svdd_opt.comparison.experiment import Experiment
from svdd_opt.comparison.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from svdd_opt.comparison.own import Datasets, ExperimentLike, Metrics, Models, Optimizers, Own
from svdd_opt.comparison.plan import Plan
from svdd_opt.comparison.results import Results, results_of, source_path
from svdd_opt.comparison.scores import COLUMNS, Scores, final_scores
from svdd_opt.comparison.tasks import UNTUNED, Job, jobs, scored_jobs, tasks
from svdd_opt.files import StrPath, own_folder, write_text
from svdd_opt.progress import Advance, showing, stage
from svdd_opt.search import FolderStore, MemoryStore, Study, Trial, cluster
from svdd_opt.search.journal import FILE_NAME, Record, Settings, open_journal
from svdd_opt.search.reach import Reach
from svdd_opt.search.selection import cost, within
from svdd_opt.search.study import check_budget, is_spent

if TYPE_CHECKING:
    from distributed import Client

_SLICE_SECONDS = 2.0  # a worker hands in its trials this often


def compare(
    experiment: ExperimentLike,
    out: StrPath | None = None,
    *,
    optimizers: Optimizers | None = None,
    models: Models | None = None,
    datasets: Datasets | None = None,
    metrics: Metrics | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    note: Callable[[str], None] | None = None,
) -> Results:
    """Run or resume an experiment, given as a file, a dict or an `Experiment`. Without `out`, nothing is kept.

    `optimizers` (functions), `models` (estimator, space), `datasets` (X, y) and `metrics` (functions) add your own, by
    name. Each metric becomes a column of the scores, and the experiment may name it as the one to search by.
    `note` gets sentences on how each data file was read.
    """
    own = Own.of(optimizers=optimizers, models=models, datasets=datasets, metrics=metrics)
    for name in own.metrics.keys() & COLUMNS:
        raise ValueError(f"The scores already have a column {name!r}. Give your metric another name.")
    experiment = own.added_to(experiment)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out)
        stored = read_manifest(folder) if (folder / MANIFEST).exists() else None
        plan = Plan(experiment, own, stored is not None and stored.first_version == 1)
        for sentence in dict.fromkeys("\n".join(data.notes) for data in plan.datasets.values() if data.notes):
            if note:
                note(sentence)
        plan.check()
        client = stack.enter_context(cluster.connect(workers, scheduler))
        stack.enter_context(own_folder(folder / MANIFEST))
        if stored is not None:
            _check_stored(plan, stored)
        journals = _Journals(plan, folder)
        if stored is None:
            write_manifest(folder, plan, None)
        for name, optimizer in own.optimizers.items():
            write_text(source_path(folder, name), Reach(optimizer).source())

        experiment = plan.experiment
        total = len(journals.trials) * experiment.budget
        done = sum(min(cost(trials), experiment.budget) for trials in journals.trials.values())
        with showing(progress), stage("Searching", total, "trials", done) as bar:
            scores = _run_here(plan, journals, bar) if client is None else _run_on(client, plan, journals, bar)
        write_manifest(folder, plan, [scores[job] for job in _all_jobs(experiment)])
        return results_of(read_manifest(folder), partial(copy, plan))


def _all_jobs(experiment: Experiment) -> list[Job]:
    return [job for task in tasks(experiment) for job in scored_jobs(experiment, task)]


def _check_stored(plan: Plan, stored: Manifest) -> None:
    before, now = ({replace(task, seed=0) for task in tasks(side.experiment)} for side in (stored, plan))
    if not before & now:
        raise ValueError(
            f"{stored.folder} holds another comparison, {stored.experiment.name!r}. Choose another folder."
        )
    plan.check_data(stored.hashes)


class _Journals:
    """Every study's journal, checked before any work. This process alone writes them, and describes their code."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._folder = folder
        self._settings: dict[Job, Settings] = {}
        self.trials: dict[Job, list[Trial]] = {}
        for task in tasks(plan.experiment):
            problem = plan.problem(task)
            for job in jobs(plan.experiment, task):
                study = plan.study(job, problem, FolderStore(job.folder(folder)))
                check_budget(study.store, study.recorded, plan.experiment.budget)
                self._settings[job], self.trials[job] = study.settings, study.recorded

    def recorder(self, job: Job, stack: ExitStack, bar: Advance) -> Record:
        """The function that adds a trial. It opens the journal at the first, so a finished one is left as it is."""
        opened: list[Record] = []

        def record(trial: Trial) -> None:
            if not opened:
                journal = open_journal(job.folder(self._folder) / FILE_NAME, self._settings[job])
                self.trials[job], write = stack.enter_context(journal)
                opened.append(write)
            opened[0](trial)
            bar(trial.fidelity)

        return record


def time_left(experiment: Experiment, trials: list[Trial]) -> float:
    return (experiment.time_limit or math.inf) - sum(trial.seconds + trial.overhead for trial in trials)


def advance(experiment: Experiment, study: Study, seconds: float, callback: Record | None = None) -> str | None:
    """Run the study for about `seconds` at most. Say what has ended it, or None if it is not finished."""
    deadline, first = time.monotonic() + seconds, True
    while not is_spent(study.recorded, experiment.budget):
        if (left := time_left(experiment, study.recorded)) <= 0:
            return "time_limit"
        if study.exhausted:  # what is left cannot pay for the next trial
            break
        if study.finished_early:
            return "optimizer"
        if not first and time.monotonic() >= deadline:
            return None
        timeout, first = min(left, seconds), False
        study.run(experiment.budget, None if timeout == math.inf else timeout, callback)
    return "budget"


def _work(
    plan: Plan, job: Job, recorded: list[Trial], seconds: float, callback: Record | None = None
) -> tuple[list[Trial], Scores | None]:
    """A study's next trials, and its scores once it is finished. Safe to repeat."""
    problem = plan.problem(job.task)  # afresh, so that no optimizer is timed on another's cached folds
    if job.optimizer == UNTUNED:
        return [], final_scores(plan, job, problem, [], None)
    study = plan.study(job, problem, MemoryStore(within(recorded, plan.experiment.budget)))
    before = len(study.recorded)
    ended = advance(plan.experiment, study, seconds, callback)
    return study.recorded[before:], final_scores(plan, job, problem, study.recorded, ended) if ended else None


def _run_here(plan: Plan, journals: _Journals, bar: Advance) -> dict[Job, Scores]:
    scores = {}
    for job in _all_jobs(plan.experiment):
        with ExitStack() as stack:
            final = _work(plan, job, journals.trials.get(job, []), math.inf, journals.recorder(job, stack, bar))[1]
        assert final is not None
        scores[job] = final
    return scores


def _run_on(client: "Client", plan: Plan, journals: _Journals, bar: Advance) -> dict[Job, Scores]:
    """Workers compute slices of studies."""
    from distributed import KilledWorker, as_completed

    scores, running = {}, {}
    with cluster.sharing(client, plan) as submit:
        finished = as_completed(loop=client.loop)

        def start(job: Job) -> None:
            future = submit(_work, job, journals.trials.get(job, []), _SLICE_SECONDS)
            running[future] = job
            finished.add(future)

        for job in _all_jobs(plan.experiment):
            start(job)
        for future in finished:
            job = running.pop(future)
            try:
                new_trials, final = future.result()
            except KilledWorker:
                raise RuntimeError(
                    f"The study {job} killed its worker each time it ran. Is it out of memory?"
                ) from None
            with ExitStack() as stack:
                record = journals.recorder(job, stack, bar)
                for trial in new_trials:
                    record(trial)
            if final is None:
                start(job)
            else:
                scores[job] = final
    return scores
