"""Copying stored studies into Optuna storage, for optuna-dashboard and Optuna's plots."""

from datetime import timedelta
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from sqlalchemy.exc import SQLAlchemyError

from svdd_opt.files import StrPath
from svdd_opt.search.fingerprint import first_difference
from svdd_opt.search.journal import FILE_NAME, Journal, read_journal
from svdd_opt.search.optuna_bridge import as_optuna_trial, quiet_optuna
from svdd_opt.search.selection import losses_of
from svdd_opt.search.space import SearchSpace


def _open_storage(address: str) -> optuna.storages.BaseStorage:
    if "://" not in address:
        if Path(address).suffix in (".log", ".journal"):
            file = str(Path(address).resolve())
            # Optuna's default lock is a symbolic link, which Windows allows only with special rights.
            return optuna.storages.JournalStorage(JournalFileBackend(file, JournalFileOpenLock(file)))
        raise ValueError(
            f"Give a database URL such as sqlite:///studies.db, or a file ending in .log; got {address!r}."
        )
    try:
        return optuna.storages.RDBStorage(address)
    except (SQLAlchemyError, ImportError) as error:
        raise ValueError(f"Cannot open the Optuna storage: {str(error).splitlines()[0]}") from error


def _copy(journal: Journal, name: str, storage: optuna.storages.BaseStorage) -> None:
    assert journal.settings is not None
    directions = [optuna.study.StudyDirection.MINIMIZE] * max(len(losses_of(trial)) for trial in journal.trials)
    study = optuna.create_study(storage=storage, study_name=name, directions=directions, load_if_exists=True)
    present = study.get_trials(deepcopy=False)
    # By the trials, since the description of one study's settings may change with the journal's version.
    copied = [[trial.params, trial.values] for trial in present[: len(journal.trials)]]
    ours = [[trial.params, None if trial.error else [*losses_of(trial)]] for trial in journal.trials[: len(present)]]
    if first_difference(copied, ours):
        raise ValueError(f"The storage already holds another study named {name!r}. Export into another storage.")
    study.set_user_attr("svdd_opt", journal.settings)
    space = SearchSpace.from_description(journal.settings["space"])
    for trial in journal.trials[len(present) :]:
        notes = {"seconds": trial.seconds} | ({"error": trial.error} if trial.error else {})
        notes |= {"fidelity": trial.fidelity} if trial.fidelity < 1 else {}
        result = {"state": optuna.trial.TrialState.FAIL} if trial.error else {"values": losses_of(trial)}
        copy = as_optuna_trial(space, trial.params, user_attrs=notes, **result)
        assert copy.datetime_complete is not None
        copy.datetime_start = copy.datetime_complete - timedelta(seconds=trial.seconds)
        study.add_trial(copy)


def export_to_optuna(folder: StrPath, address: str) -> list[str]:
    """Export every study under `folder` and return their names. Exporting again adds only the new trials."""
    folder = Path(folder).resolve()
    journals = {path: read_journal(path) for path in sorted(folder.rglob(FILE_NAME))}
    named = {
        path.parent.relative_to(folder.parent).as_posix(): journal
        for path, journal in journals.items()
        if journal.trials
    }
    if not named:
        raise ValueError(f"{folder} holds no study: there is no {FILE_NAME} with trials under it.")
    with quiet_optuna():
        storage = _open_storage(address)
        for name, journal in named.items():
            _copy(journal, name, storage)
    return list(named)
