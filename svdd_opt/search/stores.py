"""Where a study keeps its trials."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from svdd_opt.files import StrPath
from svdd_opt.search.journal import FILE_NAME, Journal, Record, Settings, Trial, open_journal, read_journal


class Store(Protocol):
    def read(self) -> Journal:
        """What is there so far. A study refuses it if it has settings, and they differ from its own."""

    def open(self, settings: Callable[[], Settings]) -> AbstractContextManager[tuple[list[Trial], Record]]:
        """For the time of a run: the trials, and the function that adds one to them.

        `settings()` hashes data and code, so only a store that keeps them should call it.
        """


class FolderStore:
    """The journal file in a folder."""

    def __init__(self, folder: StrPath) -> None:
        self._path = Path(folder) / FILE_NAME

    def __str__(self) -> str:
        return str(self._path)

    def read(self) -> Journal:
        return read_journal(self._path)

    def open(self, settings: Callable[[], Settings]) -> AbstractContextManager[tuple[list[Trial], Record]]:
        return open_journal(self._path, settings())


class MemoryStore:
    """Nothing is written. It may start from a copy of a journal, or from bare trials, which no settings guard."""

    def __init__(self, start: Journal | Iterable[Trial] = ()) -> None:
        journal = start if isinstance(start, Journal) else Journal(None, list(start))
        self._journal = replace(journal, trials=list(journal.trials))

    def __str__(self) -> str:
        return "The journal"

    def read(self) -> Journal:
        return self._journal

    def open(self, settings: Callable[[], Settings]) -> AbstractContextManager[tuple[list[Trial], Record]]:
        return nullcontext((self._journal.trials, self._journal.trials.append))
