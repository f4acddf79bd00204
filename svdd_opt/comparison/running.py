"""Running a comparison, in this process or on Dask workers."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from svdd_opt.comparison.experiment import Experiment, OptimizerSpec, load_experiment, parse_experiment
from svdd_opt.comparison.results import MANIFEST, Results, load_results, read_manifest, write_manifest
from svdd_opt.comparison.tasks import UNTUNED, Job, Plan, Problem, jobs, scored_jobs, tasks
from svdd_opt.files import StrPath, own_folder
from svdd_opt.search import MemoryStore, Study, Trial, cluster
from svdd_opt.search.journal import FILE_NAME, open_journal, read_journal
from svdd_opt.search.optimizers import Optimizer
from svdd_opt.search.replay import call_objective

Scores = dict[str, Any]
_SLICE_SECONDS = 2.0  # a worker hands in its trials this often


def compare(
    experiment: Experiment | Mapping[str, Any] | StrPath,
    out: StrPath | None = None,
    *,
    optimizers: Mapping[str, Optimizer] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    note: Callable[[str], None] | None = None,
) -> Results:
    """Run or resume an experiment, given as a file, a dict or an `Experiment`. Without `out`, nothing is kept.

    `optimizers` adds functions of your own, by name. `note` gets sentences on how each data file was read.
    """
    if out is None:
        with TemporaryDirectory() as scratch:
            return compare(
                experiment,
                scratch,
                optimizers=optimizers,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
                note=note,
            )
    if not isinstance(experiment, Experiment):
        experiment = parse_experiment(experiment) if isinstance(experiment, Mapping) else load_experiment(experiment)
    own = {name.lower(): function for name, function in (optimizers or {}).items()}
    listed = {spec.name for spec in experiment.optimizers}
    added = [OptimizerSpec(name=name, title=name) for name in optimizers or {} if name.lower() not in listed]
    experiment = experiment.model_copy(update={"optimizers": [*experiment.optimizers, *added]})
    plan, folder = Plan(experiment, own), Path(out)
    for dataset in plan.datasets.values():
        if note and dataset.notes:
            note("\n".join(dataset.notes))
    plan.check()

    total = len(tasks(experiment)) * len(experiment.optimizers) * experiment.budget
    with cluster.connect(workers, scheduler) as client, own_folder(folder / MANIFEST):
        if (folder / MANIFEST).exists():
            _check_stored(plan, folder)
        else:
            write_manifest(folder, plan, None)
        with tqdm(total=total, unit=" trials", disable=not progress, leave=False, mininterval=0.5) as bar:
            scores = _run_here(plan, folder, bar) if client is None else _run_on(client, plan, folder, bar)
        write_manifest(
            folder, plan, [scores[job] for task in tasks(experiment) for job in scored_jobs(experiment, task)]
        )
    return load_results(folder)


def _check_stored(plan: Plan, folder: Path) -> None:
    """Refuse, before any work, a folder whose studies have other settings or data, or that holds another experiment."""
    manifest = read_manifest(folder)
    stored, now = manifest.experiment, plan.experiment
    if not {replace(task, seed=0) for task in tasks(stored)} & {replace(task, seed=0) for task in tasks(now)}:
        raise ValueError(f"{folder} holds another comparison, {stored.name!r}. Choose another folder.")
    plan.check_data(manifest.hashes)
    for task in tasks(now):
        if task.seed == stored.seeds[0]:
            problem = plan.problem(task)
            for job in jobs(now, task):
                plan.study(job, problem, folder)


def _time_left(experiment: Experiment, study: Study) -> float:
    spent = sum(trial.seconds + trial.overhead for trial in study.recorded)
    return (experiment.time_limit or math.inf) - spent


def _advance(
    experiment: Experiment, study: Study, seconds: float, callback: Callable[[Trial], None] | None = None
) -> bool:
    """Run the study for about `seconds` at most, and say whether it is finished."""
    deadline = time.monotonic() + seconds
    while len(study.recorded) < experiment.budget and (left := _time_left(experiment, study)) > 0:
        if time.monotonic() > deadline:
            return False
        if study.finished_early:
            break
        timeout = min(left, seconds)
        study.run(experiment.budget, None if timeout == math.inf else timeout, callback)
    return True


def final_scores(job: Job, problem: Problem, trials: list[Trial]) -> Scores:
    """Score the one choice that validation made on the untouched test rows. The untuned model has no trials."""
    if job.optimizer == UNTUNED:
        params, loss = {}, call_objective(problem.objective, {})[0]
    else:
        best = min(trials, key=lambda trial: trial.loss)
        params, loss = best.params, best.loss
    test = call_objective(problem.test_score, problem.space.from_stored(params))[0] if loss < math.inf else math.inf
    return vars(job.task) | {
        "optimizer": job.optimizer,
        "validation": 1 - loss if loss < math.inf else None,
        "test": test if test < math.inf else None,
        "trials": len(trials),
        "failed": sum(trial.error is not None for trial in trials),
        "params": params,
    }


def _run_here(plan: Plan, folder: Path, bar: tqdm) -> dict[Job, Scores]:
    scores, budget = {}, plan.experiment.budget
    for task in tasks(plan.experiment):
        for job in jobs(plan.experiment, task):
            problem = plan.problem(task)  # afresh, so that no optimizer is timed on another's cached folds
            study = plan.study(job, problem, folder)
            bar.update(min(len(study.recorded), budget))
            _advance(plan.experiment, study, math.inf, lambda _: bar.update())
            scores[job] = final_scores(job, problem, study.recorded[:budget])
        scores[Job(task, UNTUNED)] = final_scores(Job(task, UNTUNED), problem, [])
    return scores


def _work(
    plan: Plan, job: Job, recorded: list[Trial], seconds: float
) -> tuple[dict[str, Any] | None, list[Trial], Scores | None]:
    """On a worker: the study's settings, its next trials, and its scores once it is finished. Safe to repeat."""
    problem = plan.problem(job.task)
    if job.optimizer == UNTUNED:
        return None, [], final_scores(job, problem, [])
    study = plan.study(job, problem, store=MemoryStore(recorded))
    finished = _advance(plan.experiment, study, seconds)
    scores = final_scores(job, problem, study.recorded[: plan.experiment.budget]) if finished else None
    return study.settings, study.recorded[len(recorded) :], scores


def _run_on(client: Any, plan: Plan, folder: Path, bar: tqdm) -> dict[Job, Scores]:
    """Workers compute slices of studies, and this process alone writes the journals."""
    from distributed import KilledWorker, as_completed

    experiment, scores = plan.experiment, {}
    running = {}
    with cluster.sharing(client, plan) as submit:
        finished = as_completed(loop=client.loop)

        def start(job: Job, recorded: list[Trial]) -> None:
            future = submit(_work, job, recorded, _SLICE_SECONDS)
            running[future] = job
            finished.add(future)

        for task in tasks(experiment):
            for job in scored_jobs(experiment, task):
                recorded = read_journal(job.folder(folder) / FILE_NAME).trials
                bar.update(min(len(recorded), experiment.budget))
                start(job, recorded)
        for future in finished:
            job = running.pop(future)
            try:
                settings, new_trials, final = future.result()
            except KilledWorker:
                raise RuntimeError(
                    f"The study {job} killed its worker each time it ran. Is it out of memory?"
                ) from None
            if settings is not None:
                with open_journal(job.folder(folder) / FILE_NAME, settings) as (recorded, record):
                    for trial in new_trials:
                        record(trial)
                bar.update(len(new_trials))
            if final is None:
                start(job, recorded)
            else:
                scores[job] = final
    return scores
