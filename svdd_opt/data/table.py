"""Whole files in memory, and what they share with the batches of a later file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from svdd_opt.data.cells import as_objects, blanks, texts
from svdd_opt.data.roles import Column
from svdd_opt.data.schema import Schema


class Runs:
    """Numbers the runs, part after part. One starts where the machine's identifier changes; a blank changes nothing."""

    def __init__(self) -> None:
        self._machine, self._run = "", 0

    def of(self, cells: np.ndarray) -> np.ndarray:
        filled = np.flatnonzero(~blanks(cells))
        machines = np.append(np.array([self._machine], dtype=object), as_objects(cells[filled]))
        changes = np.zeros(len(cells), dtype=int)
        changes[filled] = (machines[1:] != machines[:-1]) & (machines[:-1] != "")
        runs = self._run + changes.cumsum()
        self._machine, self._run = machines[-1], runs[-1]
        return runs


def stamps_of(time_cells: list[np.ndarray]) -> np.ndarray | None:
    if not time_cells:
        return None
    columns = [texts(cells) for cells in time_cells]
    return np.array(columns[0] if len(columns) == 1 else list(map(" ".join, zip(*columns, strict=True))), dtype=object)


@dataclass(frozen=True)
class Table:
    X: pd.DataFrame  # readings; NaN where missing. The index is the file's row number.
    categories: pd.DataFrame  # plain spellings; NaN where missing
    labels: np.ndarray | None  # as written in the file
    weights: np.ndarray | None
    columns: list[str]  # all of the file's
    label_name: str | None
    notes: list[str]
    runs: np.ndarray  # rises with each file, and with each change of machine
    times: np.ndarray | None  # datetime64, or floats for elapsed time
    time_cells: list[np.ndarray]
    files: list[str]
    file_of_row: np.ndarray  # places in `files`
    roles: list[Column]  # the doubtful ones first
    missing: dict[str, dict[str, int]]  # by column, and by what the cells say
    schema: Schema

    @property
    def rows(self) -> np.ndarray:
        return self.X.index.to_numpy()

    @cached_property
    def stamps(self) -> np.ndarray | None:
        """The time cells as written."""
        return stamps_of(self.time_cells)
