"""Tables that people and instruments lay out, in text or on a sheet: their names, and which rows make up the body."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from svdd_opt.checks import listed
from svdd_opt.data.cells import as_objects, blanks, find_decimal_mark, is_blank, is_number, plain, read_numbers, written
from svdd_opt.data.layout import STATISTIC, Kind, Layout, Row, is_caption, is_status, kind_of
from svdd_opt.data.source import Part, Source, check_width, joined, made_up_names

_MOST_HEADING_ROWS = 6
_MOST_FOOTER_ROWS = 10
_MOST_WAITING_CELLS = 20_000_000  # that are held back until a later cell shows the decimal mark
_AS_ROUNDED = {"rel_tol": 1e-5, "abs_tol": 0.0051}  # totals are shown with six digits, or two decimals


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
        rows = head[: layout.first_data][-_MOST_HEADING_ROWS:] if layout.header is not None else []
        heading = [row for row in rows if len(row) >= layout.width - 1 and Kind.WORD in map(kind_of, row)]
        parts = _filled_rows(read(as_text), source, heading, layout.kinds)
        parts = _with_decimal_mark(parts, source, presumed_decimal)
        return _above_the_footer(parts, source, layout.kinds)

    form += ", no header" if layout.header is None else f", header in row {layout.header + 1}"
    first_cells = (cell for row in head[layout.first_data :][:300] for cell in row[:200])
    decimal = decimal or find_decimal_mark(first_cells, presumed_decimal)[0]
    source = Source(title, _names(head, layout), read_body, form, named=layout.header is not None, decimal=decimal)
    above = [row for row in range(layout.first_data) if row != layout.header and not all(map(is_blank, head[row]))]
    if above:
        first = " ".join(" ".join(map(written, head[above[0]])).split())[:40]
        source.notes.append(f"Left out title or unit row(s): row {listed(row + 1 for row in above)} ({first!r}).")
    return source


def _rows_like(part: Part, cells: Row) -> list[int]:
    found = np.arange(len(part))
    for column, cell in sorted(zip(part.columns, cells, strict=False), key=lambda pair: pair[0].dtype.kind in "OS"):
        same = written(cell).encode() if column.dtype.kind == "S" else cell
        found = found[blanks(column[found]) if cell == "" else column[found] == same]
        if not found.size:
            break
    return [at for at in found.tolist() if part.rows[at] not in part.problems]


def _filled_rows(parts: Iterator[Part], source: Source, heading: list[Row], kinds: Sequence[Kind]) -> Iterator[Part]:
    """Without empty rows, and without the `heading` where joined files repeat it."""
    names = {plain(cell) for row in heading for cell in row}
    for part in parts:
        for kind, cells in [("empty", [""] * len(part.columns)), *(("repeated header", row) for row in heading)]:
            if found := _rows_like(part, cells):
                source.leave_out(kind, part.rows[found].tolist())
                part = part.take(np.delete(np.arange(len(part)), found))
        if len(part):
            _check_one_table(part, names, kinds, source.live)
            yield part


def _check_one_table(part: Part, names: set[str], kinds: Sequence[Kind], live: bool) -> None:
    """Other names in the body mean that the columns below hold something else. Names stand where numbers should."""
    numeric = [part.columns[place] for place, kind in enumerate(kinds) if kind is Kind.NUMBER][:2]
    if len(numeric) < 2 or any(cells.dtype != object for cells in numeric):
        return
    stamps = part.columns[kinds.index(Kind.STAMP)] if Kind.STAMP in kinds and not live else None
    for at, (one, other) in enumerate(zip(*(cells.tolist() for cells in numeric), strict=True)):
        if type(one) is str and type(other) is str and one[:1] > "9" and other[:1] > "9" and one != other:
            unstamped = stamps is not None and is_caption(as_objects(stamps[at : at + 1])[0])
            if (unstamped or {plain(one), plain(other)} <= names) and kind_of(one) is Kind.WORD is kind_of(other):
                raise ValueError(
                    f"Row {part.rows[at]} holds names ({one}, {other}), so another table starts there. "
                    "Give each table a file of its own."
                )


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
    """The table ends with its last row of its own shape. Among the names of rows, a word alone never ends it."""
    keyed = kinds[0] in (Kind.NUMBER, Kind.STAMP)  # so a word in the first column is no name of a row
    if source.live and not keyed:  # any row may be data, and none may wait
        yield from parts
        return
    statistics, tail = _Statistics(), None

    def could_close(row: Row) -> bool:
        first, *others = [cell for cell in row if not is_blank(cell)] or [""]
        alone = not others and len(row) > 1 and keyed and not is_blank(row[0]) and not source.live
        remark = alone and 2 * sum(map(str.isdigit, str(first))) < len(str(first)) and not is_status(first)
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
        totals = (at for at in range(len(tail)) if keyed or statistics.are_in(tail.row(at), source.decimal))
        end = next(totals, len(tail))
        source.leave_out("remark or total", tail.rows[end:].tolist())
        if end:
            yield tail.take(slice(end))


class _Statistics:
    """Each column's sum, count, least and greatest value, to tell a row of totals from a row that is called "Max"."""

    def __init__(self) -> None:
        self._columns: dict[int, tuple[float, int, float, float]] = {}

    def add(self, part: Part, decimal: str | None) -> None:
        for place, cells in enumerate(part.columns):
            if Kind.NUMBER in map(kind_of, cells[:: max(1, len(cells) // 20)].tolist()):
                values = read_numbers(cells, decimal).values
                values = values[~np.isnan(values)]
                total, count, low, high = self._columns.get(place, (0.0, 0, math.inf, -math.inf))
                with np.errstate(over="ignore", invalid="ignore"):
                    total += float(values.sum())
                self._columns[place] = total, count + len(values), values.min(initial=low), values.max(initial=high)

    def are_in(self, row: Row, decimal: str | None) -> bool:
        """Whether the row's numbers are the statistic that its first word names."""
        word = next(plain(cell) for cell in row if not is_blank(cell))
        values, agree = read_numbers(np.array(row, dtype=object), decimal).values, []
        for place, (total, count, low, high) in self._columns.items():
            mean = total / max(count, 1)
            named = {"min": low, "max": high, "mea": mean, "ave": mean, "avg": mean, "cou": count}.get(word[:3], total)
            agree += [] if np.isnan(values[place]) else [math.isclose(values[place], named, **_AS_ROUNDED)]
        varied = any(low < high for _, _, low, high in self._columns.values())  # the sum of zeros proves nothing
        return varied and bool(agree) and all(agree)
