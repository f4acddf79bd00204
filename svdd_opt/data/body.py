"""Tables that people and instruments lay out, in text or on a sheet: their names, and which rows make up the body."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from svdd_opt.checks import listed
from svdd_opt.data.cells import blanks, find_decimal_mark, is_blank, is_number, plain, read_numbers, written
from svdd_opt.data.layout import STATISTIC, Kind, Layout, Row, kind_of
from svdd_opt.data.source import Part, Source, check_width, joined, made_up_names

_MOST_FOOTER_ROWS = 10
_MOST_WAITING_CELLS = 20_000_000  # that are held back until a later cell shows the decimal mark
_TOTAL_TOLERANCE = 1e-3  # totals are rounded


def _names(head: Sequence[Row], layout: Layout) -> list[str]:
    if layout.header is None:
        return made_up_names(layout.width)
    given = [" ".join(written(cell).split()) for cell in head[layout.header]]
    full = [row for row in head[layout.first_data :] if len(row) == layout.width and not is_blank(row[-1])]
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
    return [name or f"Unnamed: {place}" for place, name in enumerate(given)]


def grid_source(
    title: str,
    form: str,
    head: Sequence[Row],
    layout: Layout,
    read: Callable[[Collection[int]], Iterator[Part]],
    decimal: str | None,
    presumed_decimal: str | None,
) -> Source:
    """The source for a text file or a sheet. `read` yields all the rows from the first data row on."""
    check_width(layout.width)

    def read_body(as_text: Collection[int]) -> Iterator[Part]:
        header = [] if layout.header is None else head[layout.header]
        parts = _with_decimal_mark(_filled_rows(read(as_text), source, header), source, presumed_decimal)
        return parts if source.live else _above_the_footer(parts, source, layout.kinds)

    form += ", no header" if layout.header is None else f", header in row {layout.header + 1}"
    first_cells = (cell for row in head[layout.first_data :][:300] for cell in row[:200])
    decimal = decimal or find_decimal_mark(first_cells, presumed_decimal)[0]
    source = Source(title, _names(head, layout), read_body, form, named=layout.header is not None, decimal=decimal)
    above = [row for row in range(layout.first_data) if row != layout.header and not all(map(is_blank, head[row]))]
    if above:
        first = " ".join(" ".join(map(written, head[above[0]])).split())[:40]
        source.notes.append(f"Left out title or unit row(s): row {listed(row + 1 for row in above)} ({first!r}).")
    return source


def _filled_rows(parts: Iterator[Part], source: Source, header: Row) -> Iterator[Part]:
    """Without empty rows, and without the header where joined files repeat it."""

    def rows_like(part: Part, cells: Row) -> np.ndarray:
        found = np.arange(len(part))
        for column, cell in sorted(zip(part.columns, cells, strict=False), key=lambda pair: pair[0].dtype.kind in "OS"):
            same = written(cell).encode() if column.dtype.kind == "S" else cell
            found = found[blanks(column[found]) if cell == "" else column[found] == same]
            if not found.size:
                break
        return np.array([at for at in found if part.rows[at] not in part.problems], dtype=int)

    for part in parts:
        for kind, cells in (("empty", [""] * len(part.columns)), ("repeated header", header)):
            if cells and len(found := rows_like(part, cells)):
                source.leave_out(kind, part.rows[found].tolist())
                part = part.take(np.delete(np.arange(len(part)), found))
        if len(part):
            yield part


def _with_decimal_mark(parts: Iterator[Part], source: Source, presumed: str | None) -> Iterator[Part]:
    """Rows whose values depend on the mark wait until some cell has shown it. What is still unclear then is asked."""
    waiting: list[Part] = []
    for part in parts:
        depends = False
        if source.decimal is None:
            step = max(1, len(part) // 100)
            numeric = (
                cells
                for cells in part.columns
                if cells.dtype == object and Kind.NUMBER in map(kind_of, cells[::step].tolist())
            )
            source.decimal, depends = find_decimal_mark((cell for c in numeric for cell in pd.unique(c)), presumed)
        holding = bool(waiting or depends) and source.decimal is None and not source.live
        waiting.append(part)
        if not holding or sum(map(len, waiting)) * len(part.columns) > _MOST_WAITING_CELLS:
            yield from waiting
            waiting = []
    yield from waiting


def _above_the_footer(parts: Iterator[Part], source: Source, kinds: Sequence[Kind]) -> Iterator[Part]:
    """The table ends with its last row of its own shape. A word alone never ends it: the numbers must agree."""
    keyed = kinds[0] in (Kind.NUMBER, Kind.STAMP)  # so a word in the first column is no name of a row
    statistics, tail = _Statistics(), None

    def could_close(row: Row) -> bool:
        first, *others = (cell for cell in row if not is_blank(cell))
        remark = not others and len(row) > 1 and kinds[0] is Kind.STAMP and not is_blank(row[0])
        return kind_of(first) is Kind.WORD and (remark or bool(STATISTIC.fullmatch(plain(first))))

    for part in parts:
        part = part if tail is None else joined([tail, part])
        end = len(part)
        while end > max(0, len(part) - _MOST_FOOTER_ROWS) and could_close(part.row(end - 1)):
            end -= 1
        part, tail = (part, None) if end == len(part) else (part.take(slice(end)), part.take(slice(end, None)))
        if len(part):
            if not keyed:
                statistics.add(part, source.decimal)
            yield part
    if tail is not None:
        if keyed or statistics.are_in(tail, source.decimal):
            source.leave_out("remark or total", tail.rows.tolist())
        else:
            yield tail


class _Statistics:
    """Each column's sum, count, least and greatest value, to tell a row of totals from a row that is called "Max"."""

    def __init__(self) -> None:
        self._columns: dict[int, tuple[float, int, float, float]] = {}

    def add(self, part: Part, decimal: str | None) -> None:
        for place, cells in enumerate(part.columns):
            if any(map(is_number, cells[:: max(1, len(cells) // 20)].tolist())):
                values = read_numbers(cells, decimal).values
                values = values[~np.isnan(values)]
                total, count, low, high = self._columns.get(place, (0.0, 0, math.inf, -math.inf))
                with np.errstate(over="ignore", invalid="ignore"):
                    total += float(values.sum())
                self._columns[place] = total, count + len(values), values.min(initial=low), values.max(initial=high)

    def are_in(self, rows: Part, decimal: str | None) -> bool:
        given = {place: read_numbers(rows.columns[place], decimal).values for place in self._columns}
        for at in range(len(rows)):
            agree = [
                np.isclose(values[at], [total, total / max(count, 1), count, low, high], _TOTAL_TOLERANCE, 0.005)
                for (total, count, low, high), values in zip(self._columns.values(), given.values(), strict=True)
                if not np.isnan(values[at])
            ]
            if agree and np.all(agree, axis=0).any():
                return True
        return False
