"""Checking that a stored comparison comes out again."""

import csv
import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import groupby, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from svdd_opt.checks import listed
from svdd_opt.comparison.manifest import Manifest, read_manifest
from svdd_opt.comparison.own import Datasets, Metrics, Models, Optimizers, Own
from svdd_opt.comparison.plan import Plan
from svdd_opt.comparison.results import load_results
from svdd_opt.comparison.running import advance
from svdd_opt.comparison.scores import FIGURES, Scores, final_scores
from svdd_opt.comparison.tables import csv_files
from svdd_opt.comparison.tasks import UNTUNED, Job, strays
from svdd_opt.data.writing import write_csv
from svdd_opt.files import StrPath
from svdd_opt.progress import showing, stage
from svdd_opt.search import FolderStore, MemoryStore, Mismatch, cluster
from svdd_opt.search.fingerprint import first_difference
from svdd_opt.search.journal import Journal
from svdd_opt.search.selection import within
from svdd_opt.search.study import LOSS_TOLERANCE


def reproduce_comparison(
    folder: StrPath,
    *,
    optimizers: Optimizers | None = None,
    models: Models | None = None,
    datasets: Datasets | None = None,
    metrics: Metrics | None = None,
    data: StrPath | None = None,
    tolerance: float = LOSS_TOLERANCE,
    only: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> int:
    """Check the set of studies, each one's data, losses, proposals and scores, and the CSV tables.

    `only` narrows that to the studies under one folder. `data` is where the data files are now: their folder, or the
    only one. Returns the count of trials checked, and raises `Mismatch` at the first difference. Nothing is written.
    """
    folder = Path(folder).resolve()
    manifest = read_manifest(folder)
    rows = manifest.scores_by_study()
    if unknown := sorted(set(strays(manifest.experiment, folder)) - set(manifest.left_out)):
        raise Mismatch(
            f"{folder} holds {len(unknown)} stored study(s) that its scores leave out: {listed(unknown, 3)}. "
            "If an extended run was interrupted, finish it with compare."
        )
    plan = manifest.plan(Own.of(optimizers=optimizers, models=models, datasets=datasets, metrics=metrics), data)
    chosen = [job for job in rows if only is None or job.folder(folder).is_relative_to(only.resolve())]
    if not chosen:
        raise ValueError(f"{only} holds no study of the comparison in {folder}.")
    work, count = [], 0
    for job in chosen:
        journal = FolderStore(job.folder(folder)).read()
        if len(journal.trials) < rows[job]["trials"]:
            raise Mismatch(f"In {job}: The journal has {len(journal.trials)} of its {rows[job]['trials']} trials.")
        count += len(journal.trials)
        work.append((job, journal, rows[job], tolerance, manifest.version))
    _check_settings(plan, [(job, journal) for job, journal, *_ in work if job.optimizer != UNTUNED])

    with cluster.connect(workers, scheduler) as client, ExitStack() as stack:
        if client is None:
            differences = (_check(plan, *arguments) for arguments in work)
        else:
            submit = stack.enter_context(cluster.sharing(client, plan))
            differences = (future.result() for future in [submit(_check, *arguments) for arguments in work])
        with showing(progress), stage("Checking", len(work), "studies") as advance:
            for difference in differences:
                if difference:
                    raise Mismatch(difference)
                advance(1)
    if len(chosen) == len(rows):
        _check_tables(manifest)
    return count


def _check_settings(plan: Plan, journals: list[tuple[Job, Journal]]) -> None:
    """In this process, as when they were written: a worker has no source of a user's functions."""
    for task, group in groupby(journals, lambda pair: pair[0].task):
        problem = plan.problem(task)
        for job, journal in group:
            try:
                plan.study(job, problem, MemoryStore(journal))
            except Mismatch as mismatch:
                raise Mismatch(f"In {job}: {mismatch}") from None


def _check(plan: Plan, job: Job, journal: Journal, stored: Scores, tolerance: float, version: int) -> str | None:
    """The job's first difference, or None."""
    problem, trials, ended = plan.problem(job.task), journal.trials[: stored["trials"]], None
    try:
        if job.optimizer != UNTUNED:
            if not trials or within(trials, plan.experiment.budget) != trials:
                raise Mismatch(f"Its scores count {stored['trials']} trials, at a budget of {plan.experiment.budget}.")
            plan.study(job, problem, MemoryStore(journal.trials)).reproduce(tolerance)
            study = plan.study(job, problem, MemoryStore(trials))
            ended = advance(plan.experiment, study, 0.0)
            if len(study.recorded) > len(trials):
                raise Mismatch(f"Its scores stop after {len(trials)} trials, where nothing ends the study.")
        again = final_scores(plan, job, problem, trials, ended)
        if version == 1:
            again = {name: value for name, value in again.items() if name not in FIGURES}
        if difference := first_difference(stored, again, "", tolerance, absolute=tolerance):
            raise Mismatch(f"In the final scores, {difference}.")
    except Mismatch as mismatch:
        return f"In {job}: {mismatch}"
    return None


def _check_tables(manifest: Manifest) -> None:
    """Each CSV file that the report has left must say what the journals and scores say."""
    with TemporaryDirectory() as scratch:
        fresh = Path(scratch) / "table.csv"
        for name, table in csv_files(load_results(manifest.folder)).items():
            if (manifest.folder / name).exists():
                write_csv(table, fresh)
                if difference := _table_difference(manifest.folder / name, fresh, manifest.version == 1):
                    raise Mismatch(f"In {name}, {difference}. `svdd-opt report` writes the tables anew.")


def _lines(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        try:
            yield from filter(None, csv.reader(stream))
        except csv.Error as error:
            raise Mismatch(f"{path} is damaged: {error}.") from None


def _table_difference(stored: Path, fresh: Path, may_lack_columns: bool) -> str | None:
    old, new = _lines(stored), _lines(fresh)
    header, names = next(old, []), next(new)
    if header != names and not (may_lack_columns and header and set(header) <= set(names)):
        return f"the columns are {listed(header, 30)} and should be {listed(names, 30)}"
    places = range(len(names)) if header == names else [names.index(name) for name in header]
    for number, (found, expected) in enumerate(zip_longest(old, new), 1):
        if found is None or expected is None or len(found) != len(header):
            return f"row {number} is {'missing' if found is None else 'not in the record'}"
        for cell, place in zip(found, places, strict=True):
            if cell != expected[place] and not _same_number(cell, expected[place]):
                return f"row {number} has {cell!r} for {names[place]}, and the record gives {expected[place]!r}"
    return None


def _same_number(first: str, second: str) -> bool:
    with suppress(ValueError):
        return math.isclose(float(first), float(second), rel_tol=1e-9, abs_tol=1e-12)
    return False
