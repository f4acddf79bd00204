"""A data file of any format, as named columns of cells that arrive in parts."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from svdd_opt.checks import check_choice, listed
from svdd_opt.data.labels import plain
from svdd_opt.data.layout import Grid, Layout, is_blank
from svdd_opt.data.numbers import find_decimal_mark, is_number, parse_number

MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000  # of a file that is read whole
PART_CELLS = 1_000_000
_SUMMARY_ROW = re.compile(r"((grand |sub)?totals?|sum|summe|mean|average|avg|min|max|std|count)\W*")


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what the reader would otherwise find out."""

    sheet: str | None = None  # of a workbook, or the array of an npz or .mat file
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None  # from 1; 0 for none


@dataclass
class Source:
    """`read(as_text)` yields frames whose columns are places from 0, and whose index is the file's row number."""

    title: str
    names: list[str]
    read: Callable[[Collection[int]], Iterator[pd.DataFrame]]
    form: str
    named: bool = True  # False if the names are made up: x1, x2, ...
    decimal: str = "."
    label: str | None = None  # the label column, where the format declares one
    absent_is_zero: bool = False
    typed_by_hand: bool = False  # may hold empty rows, remarks and totals
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_width(len(self.names))
        seen: Counter[str] = Counter()
        for place, name in enumerate(self.names):
            seen[plain(name)] += 1
            if seen[plain(name)] > 1:
                self.names[place] = f"{name} ({seen[plain(name)]})"
                self.notes.append(f"The name {name!r} repeats, so column {place + 1} is called {self.names[place]!r}.")

    def place_of(self, name: str, role: str) -> int:
        """Find a column by its name, in any case, or by its number from 1."""
        keys = [plain(known) for known in self.names]
        if plain(name) in keys:
            return keys.index(plain(name))
        if str(name).isdecimal() and 1 <= int(name) <= len(keys):
            return int(name) - 1
        return self.names.index(check_choice(f"{role} column in {self.title}:", name, self.names))

    def parts(self, as_text: Collection[int] = ()) -> Iterator[pd.DataFrame]:
        """The data rows. Rows that are no data are left out, and `notes` then says which."""
        left_out: dict[str, list[int]] = {"empty": [], "remark or total": []}
        counts: Counter[str] = Counter()
        reader = self.read(as_text)
        part = next(reader, None)
        while part is not None:
            following = next(reader, None)
            if self.typed_by_hand:
                empty, remarks = _rows_without_data(part, last=following is None)
                for kind, mask in zip(left_out, (empty, remarks), strict=True):
                    left_out[kind] = (left_out[kind] + part.index[mask][:5].tolist())[:5]
                    counts[kind] += int(mask.sum())
                part = part[~(empty | remarks)] if empty.any() or remarks.any() else part
            if len(part):
                counts["data"] += len(part)
                yield part
            part = following
        if not counts["data"]:
            raise ValueError(f"{self.title} has no data rows.")
        for kind, rows in left_out.items():
            if rows:
                more = ", ..." if counts[kind] > len(rows) else ""
                self.notes.append(f"Left out {counts[kind]:,} {kind} row(s): row {listed(rows)}{more}.")

    def numbers(self, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The cells' values, NaN where missing, and a mask of the cells that hold text instead."""
        if cells.dtype.kind in "biuf":
            return cells.to_numpy(np.float64, na_value=np.nan), np.zeros(len(cells), dtype=bool)
        codes, distinct = pd.factorize(cells)
        parsed = [parse_number(cell, self.decimal) for cell in distinct.tolist()] + [np.nan]  # code -1 is an empty cell
        return np.array(parsed, dtype=np.float64)[codes], np.array([value is None for value in parsed])[codes]

    def strict_numbers(self, cells: pd.Series, place: int) -> np.ndarray:
        values, text = self.numbers(cells)
        if text.any():
            others = f" ({text.sum() - 1:,} more cells of the column are not numbers either)" if text.sum() > 1 else ""
            raise ValueError(
                f"{self.title}, row {cells.index[text][0]}, column {self.names[place]!r}: "
                f"{str(cells[text].iloc[0])[:60]!r} is not a number{others}. "
                "Correct the cell, or empty it to mark a missing value."
            )
        return values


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


def _rows_without_data(part: pd.DataFrame, last: bool) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the empty rows, and of comments anywhere and totals or footers at the end."""
    empty, remarks = np.zeros(len(part), dtype=bool), np.zeros(len(part), dtype=bool)
    gaps = part.isna().to_numpy()
    suspects = gaps[:, 1:].all(axis=1) if part.shape[1] > 1 else gaps[:, 0]
    firsts = [] if part[0].dtype.kind in "biuf" else list(map(str, part[0].tolist()))
    if any(mark in "".join(firsts) for mark in "#`"):
        suspects = suspects | np.array([cell[:1] in "#`" for cell in firsts])
    for place, row in zip(suspects.nonzero()[0], part[suspects].to_numpy(object).tolist(), strict=True):
        first, alone = str(row[0]), all(map(is_blank, row[1:]))
        empty[place] = alone and is_blank(row[0])
        remarks[place] = first.startswith("# ") or (alone and first[:1] in "#`" and parse_number(first) is None)
    for place in np.flatnonzero(~empty & ~remarks)[::-1][:10] if last else ():
        first, *others = (cell for cell in part.iloc[place].tolist() if not is_blank(cell))
        footer = not others and part.shape[1] > 1 and parse_number(first) is None and not str(first)[0].isdigit()
        if not (footer or _SUMMARY_ROW.fullmatch(plain(first))):
            break
        remarks[place] = True
    return empty, remarks


def _cell_text(cell: Any) -> str:
    return (
        ""
        if is_blank(cell)
        else " ".join(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).split())
    )


def grid_source(
    title: str,
    form: str,
    head: Grid,
    layout: Layout,
    read: Callable[[Collection[int]], Iterator[pd.DataFrame]],
    decimal: str | None,
    european: bool = False,
) -> Source:
    """The source for a text file or a sheet, from its first rows and their layout."""
    check_width(layout.width)
    data = head[layout.first_data :]
    names = made_up_names(layout.width)
    if layout.header is not None:
        given = [_cell_text(cell) for cell in head[layout.header]]
        full = [row for row in data if len(row) == layout.width and not is_blank(row[-1])]
        if len(given) < layout.width and full:
            # R and pandas can write row names without a name above them.
            firsts = [str(row[0]) for row in full[:3]]
            if len(given) + 1 < layout.width or (any(map(is_number, firsts)) and "".join(firsts) not in "0123"):
                raise ValueError(
                    f"The header (row {layout.header + 1}) has {len(given)} names, but the rows below have "
                    f"{layout.width} cells. Name every column, or check --separator and --header-row."
                )
            given.insert(0, "")
        given += [""] * (layout.width - len(given))
        names = [name or f"Unnamed: {place}" for place, name in enumerate(given)]
    decimal = decimal or find_decimal_mark((cell for row in data for cell in row[:200]), european)
    form += ", decimal commas" if decimal == "," else ""
    form += ", no header" if layout.header is None else f", header in row {layout.header + 1}"
    source = Source(title, names, read, form, named=layout.header is not None, decimal=decimal, typed_by_hand=True)
    skipped = [
        number for number in range(layout.first_data) if number != layout.header and any(map(_cell_text, head[number]))
    ]
    if skipped:
        first = " ".join(filter(None, map(_cell_text, head[skipped[0]])))[:40]
        source.notes.append(f"Left out title or unit row(s): row {listed(n + 1 for n in skipped)} ({first!r}).")
    return source


def in_parts(frame: pd.DataFrame, first_row: int = 1) -> Iterator[pd.DataFrame]:
    """Cut a frame that is already in memory into the parts that `Source.read` yields."""
    frame = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(first_row, first_row + len(frame)))
    step = max(1000, PART_CELLS // max(frame.shape[1], 1))
    return (frame.iloc[start : start + step] for start in range(0, len(frame), step))
