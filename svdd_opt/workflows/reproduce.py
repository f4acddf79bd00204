"""Checking any stored result: a tuning, a comparison, a part of one, or a bare study."""

from pathlib import Path
from typing import NoReturn

from svdd_opt.comparison import reproduce_comparison
from svdd_opt.comparison.manifest import MANIFEST
from svdd_opt.comparison.own import Optimizers
from svdd_opt.files import StrPath
from svdd_opt.progress import showing
from svdd_opt.search import MemoryStore, SearchSpace, Study
from svdd_opt.search.fingerprint import names_only
from svdd_opt.search.journal import read_study
from svdd_opt.search.optimizers import optimizer_names
from svdd_opt.search.study import LOSS_TOLERANCE
from svdd_opt.workflows import tuning_record
from svdd_opt.workflows.tune import reproduce_tuning

_STUDY_DEPTH = 5  # a comparison's studies lie so many folders down


def reproduce(
    folder: StrPath,
    *,
    tolerance: float = LOSS_TOLERANCE,
    data: StrPath | None = None,
    optimizers: Optimizers | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> int:
    """Return the count of trials checked, or raise `Mismatch` at the first difference. Nothing is written.

    `data` is where the data are now: the one file, or the folder that holds them all.
    """
    folder = Path(folder)
    if (folder / tuning_record.MANIFEST).exists():
        with showing(progress):
            return reproduce_tuning(folder, tolerance, None if data is None else str(data))
    for root in [folder.resolve(), *folder.resolve().parents[:_STUDY_DEPTH]]:
        if (root / MANIFEST).exists():
            return reproduce_comparison(
                root,
                optimizers=optimizers,
                data=data,
                tolerance=tolerance,
                only=folder,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
    _check_bare_study(folder, optimizers or {})


def _check_bare_study(folder: Path, optimizers: Optimizers) -> NoReturn:
    """A study made in Python: its file names the objective but holds no code, so only the proposals can be checked."""
    journal = read_study(folder)
    settings = journal.settings or {}
    name, done = str(names_only(settings["optimizer"])), "This study was made in Python, and"
    if optimizer := optimizers.get(name, name if name in optimizer_names() else None):
        space, store = SearchSpace.from_description(settings["space"]), MemoryStore(journal.trials)
        options, starts = settings["options"], settings.get("start_from")
        study = Study(lambda _: 0.0, space, optimizer, settings["seed"], None, options, store=store, start_from=starts)
        study.check_proposals()
        done = f"The {len(journal.trials):,} proposals come out again, but"
    raise ValueError(
        f"{done} the losses need this study's Python objective. "
        "Check them with Study(objective, space, optimizer, seed, path).reproduce()."
    )
