"""A data file of any format, as named columns of cells that arrive in parts."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from svdd_opt.checks import check_choice, listed
from svdd_opt.data.cells import as_objects, plain

MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000  # of a file that is read whole
PART_CELLS = 1_000_000
_ROWS_NAMED = 5


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what the reader would otherwise find out."""

    sheet: str | None = None  # of a workbook, or the array of an npz or .mat file
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None  # from 1; 0 for none
    missing: Sequence[str] = ()  # more values that stand for a missing reading; "none" looks for no codes


@dataclass(frozen=True)
class Expected:
    """What a later file is known to hold, from its training file."""

    columns: Sequence[str]
    numbers: Sequence[str]  # the columns of readings
    time: Sequence[str]
    decimal: str | None


@dataclass(frozen=True)
class Part:
    """Some rows. A column is an array of numbers, of times, or of objects or ASCII bytes with "" for empty."""

    rows: np.ndarray  # the file's row numbers
    columns: list[np.ndarray]
    problems: dict[int, str] = field(default_factory=dict)  # by row number: lines of a pipe that could not be read

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_problem(self) -> np.ndarray:
        return np.isin(self.rows, list(self.problems))

    def take(self, chosen: np.ndarray | slice) -> "Part":
        return Part(self.rows[chosen], [cells[chosen] for cells in self.columns], self.problems)

    def row(self, position: int) -> list[object]:
        return [as_objects(cells[position : position + 1])[0] for cells in self.columns]


def joined(parts: Iterable[Part]) -> Part:
    kept, count = [], 0
    for part in parts:
        kept.append(part)
        check_cells(count := count + len(part) * len(part.columns))
    columns = [joined_cells(chunks) for chunks in zip(*(part.columns for part in kept), strict=True)]
    problems = {row: text for part in kept for row, text in part.problems.items()}
    return Part(np.concatenate([part.rows for part in kept]), columns, problems)


def joined_cells(chunks: Sequence[np.ndarray]) -> np.ndarray:
    if len(chunks) == 1:
        return chunks[0]
    kinds = {chunk.dtype.kind for chunk in chunks}
    alike = len(kinds) == 1 or kinds <= set("biuf")
    return np.concatenate(chunks if alike else [as_objects(chunk) for chunk in chunks])


@dataclass
class Source:
    """`read(as_text)` yields the data rows. The columns at the places `as_text` keep their cells as written."""

    title: str
    names: list[str]
    read: Callable[[Collection[int]], Iterator[Part]]
    form: str
    named: bool = True  # False if the names are made up: x1, x2, ...
    decimal: str | None = "."  # None until a cell has shown it
    label: str | None = None  # the label column, where the format declares one
    absent_is_zero: bool = False
    live: bool = False  # a pipe whose rows are answered as they come
    notes: list[str] = field(default_factory=list)
    _left_out: dict[str, tuple[int, list[int]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_width(len(self.names))
        seen: Counter[str] = Counter()
        for place, name in enumerate(self.names):
            seen[plain(name)] += 1
            if seen[plain(name)] > 1:
                self.names[place] = f"{name} ({seen[plain(name)]})"
                self.notes.append(f"The name {name!r} repeats, so column {place + 1} is called {self.names[place]!r}.")

    def places(self) -> dict[str, int]:
        return {plain(name): place for place, name in enumerate(self.names)}

    def place_of(self, name: str, role: str) -> int:
        return place_of(name, self.names, f"{role} column in {self.title}:")

    def leave_out(self, kind: str, rows: Sequence[int]) -> None:
        """Count rows that are no data, for `summary`."""
        if len(rows):
            count, first = self._left_out.get(kind, (0, []))
            self._left_out[kind] = count + len(rows), [*first, *rows[:_ROWS_NAMED]][:_ROWS_NAMED]

    def summary(self, count: int) -> list[str]:
        form = self.form + (", decimal commas" if self.decimal == "," else "")
        return [f"Read {count:,} rows from {self.title} ({form}).", *self.notes] + [
            f"Left out {total:,} {kind} row(s): row {listed(rows)}{', ...' if total > len(rows) else ''}."
            for kind, (total, rows) in self._left_out.items()
        ]


def place_of(name: str, names: list[str], what: str) -> int:
    """Find a column or a sheet by its name, in any case, or by its number from 1."""
    keys = [plain(known) for known in names]
    if plain(name) in keys:
        return keys.index(plain(name))
    if str(name).isdecimal() and 1 <= int(name) <= len(keys):
        return int(name) - 1
    return names.index(check_choice(what, name, names))


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Is each row a variable?")


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(
            f"The table has more than {MAX_CELLS:,} cells, the limit for reading it whole. Use a part of it."
        )


def made_up_names(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


def cells_of(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
        return column.to_numpy()
    cells = column.to_numpy(object)
    return np.where(gaps, "", cells) if (gaps := pd.isna(cells)).any() else cells


def in_parts(frame: pd.DataFrame, first_row: int = 1) -> Iterator[Part]:
    """Cut a frame that is already in memory into the parts that `Source.read` yields."""
    step = max(1000, PART_CELLS // max(frame.shape[1], 1))
    for start in range(0, len(frame), step):
        piece = frame.iloc[start : start + step]
        yield Part(first_row + start + np.arange(len(piece)), [cells_of(column) for _, column in piece.items()])
