"""Checking that a stored comparison comes out again."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from svdd_opt.comparison.results import read_manifest
from svdd_opt.comparison.running import final_scores
from svdd_opt.comparison.tasks import UNTUNED, Job, Plan, scored_jobs, tasks
from svdd_opt.files import StrPath
from svdd_opt.search import MemoryStore, Mismatch, cluster
from svdd_opt.search.fingerprint import first_difference
from svdd_opt.search.journal import FILE_NAME, Journal, read_journal
from svdd_opt.search.optimizers import Optimizer, optimizer_names
from svdd_opt.search.study import LOSS_TOLERANCE


def _check(plan: Plan, job: Job, journal: Journal, stored: dict[str, Any], tolerance: float) -> str | None:
    """The job's first difference, or None."""
    problem, trials = plan.problem(job.task), journal.trials
    try:
        if job.optimizer != UNTUNED:
            if journal.settings is None or len(trials) < stored["trials"]:
                raise Mismatch(f"The journal has {len(trials)} of its {stored['trials']} trials.")
            study = plan.study(job, problem, store=MemoryStore(journal))
            study.reproduce(tolerance)
        if difference := first_difference(
            stored, final_scores(job, problem, trials[: stored["trials"]]), "", tolerance
        ):
            raise Mismatch(f"In the final scores, {difference}.")
    except Mismatch as mismatch:
        return f"In {job}: {mismatch}"
    return None


def reproduce_comparison(
    folder: StrPath,
    *,
    optimizers: Mapping[str, Optimizer] | None = None,
    tolerance: float = LOSS_TOLERANCE,
    only: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> int:
    """Check every study's data, losses, proposals and test score, or only those under the folder `only`.

    Returns the count of trials checked, and raises `Mismatch` at the first difference. Nothing is written.
    """
    folder = Path(folder).resolve()
    manifest = read_manifest(folder)
    rows = manifest.scores_by_study(folder)
    experiment = manifest.experiment
    own = {name.lower(): function for name, function in (optimizers or {}).items()}
    for spec in experiment.optimizers:
        if spec.name not in [*own, *optimizer_names()]:
            raise ValueError(
                f"The comparison used an optimizer of your own. Pass it as --optimizer {spec.name}=FILE:FUNCTION."
            )
    plan = Plan(experiment, own)
    plan.check_data(manifest.hashes)
    work = []
    for task in tasks(experiment):
        for job in scored_jobs(experiment, task):
            if only is None or job.folder(folder).is_relative_to(only.resolve()):
                row = rows.get(job)
                if row is None:
                    raise Mismatch(f"In {job}: its final scores are missing.")
                work.append((job, read_journal(job.folder(folder) / FILE_NAME), row, tolerance))
    if not work:
        raise ValueError(f"{only} holds no study of the comparison in {folder}.")

    with cluster.connect(workers, scheduler) as client, ExitStack() as stack:
        if client is None:
            differences = (_check(plan, *arguments) for arguments in work)
        else:
            submit = stack.enter_context(cluster.sharing(client, plan))
            differences = (future.result() for future in [submit(_check, *arguments) for arguments in work])
        for difference in tqdm(differences, total=len(work), unit=" studies", disable=not progress, leave=False):
            if difference:
                raise Mismatch(difference)
    return sum(len(journal.trials) for _, journal, _, _ in work)
