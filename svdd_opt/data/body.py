"""Tables that people and instruments lay out, in text or on a sheet: their names, and which rows make up the body."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from svdd_opt.checks import listed
from svdd_opt.data.cells import (
    as_objects,
    blanks,
    find_decimal_mark,
    is_blank,
    is_number,
    known,
    plain,
    read_numbers,
    written,
)
from svdd_opt.data.layout import STATISTIC, Kind, Layout, Row, is_caption, is_status, kind_of
from svdd_opt.data.source import Part, Source, check_width, joined, made_up_names

_MOST_HEADING_ROWS = 6
_MOST_FOOTER_ROWS = 10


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
        names = {plain(cell) for row in heading for cell in row}
        footer = _Footer(source, layout.kinds)
        for part in filter(len, read(as_text)):
            part = _without(part, [""] * layout.width, "empty", source)
            for row in heading:  # where files were joined
                part = _without(part, row, "repeated header", source)
            _check_one_table(part, names, layout.kinds, source.live)
            source.decimal = source.decimal or find_decimal_mark(_written_numbers(part), presumed_decimal)
            yield footer.hold_back(part)
        yield from footer.release()

    form += ", no header" if layout.header is None else f", header in row {layout.header + 1}"
    first_cells = (cell for row in head[layout.first_data :][:300] for cell in row[:200])
    decimal = decimal or find_decimal_mark(first_cells, presumed_decimal)
    source = Source(title, _names(head, layout), read_body, form, named=layout.header is not None, decimal=decimal)
    above = [row for row in range(layout.first_data) if row != layout.header and not all(map(is_blank, head[row]))]
    if above:
        first = " ".join(" ".join(map(written, head[above[0]])).split())[:40]
        source.notes.append(f"Left out title or unit row(s): row {listed(row + 1 for row in above)} ({first!r}).")
    return source


def _without(part: Part, cells: Row, kind: str, source: Source) -> Part:
    """Leave out the rows that have these cells."""
    found = np.arange(len(part))
    for column, cell in sorted(zip(part.columns, cells, strict=False), key=lambda pair: pair[0].dtype.kind in "OS"):
        same = written(cell).encode() if column.dtype.kind == "S" else cell
        found = found[blanks(column[found]) if cell == "" else column[found] == same]
        if not found.size:
            return part
    found = found[~part.has_problem[found]]
    source.leave_out(kind, part.rows[found].tolist())
    return part.take(np.delete(np.arange(len(part)), found))


def _check_one_table(part: Part, names: set[str], kinds: Sequence[Kind], live: bool) -> None:
    """Names where numbers should stand start another table: the header's own, or any in a row without a time stamp."""
    numeric = [cells for cells, kind in zip(part.columns, kinds, strict=False) if kind is Kind.NUMBER][:2]
    if len(numeric) < 2 or any(cells.dtype != object for cells in numeric):
        return
    stamps = [cells for cells, kind in zip(part.columns, kinds, strict=False) if kind is Kind.STAMP and not live]
    for at, (one, other) in enumerate(zip(*numeric, strict=True)):
        if one != other and str(one)[:1].isalpha() and kind_of(one) is kind_of(other) is Kind.WORD:
            unstamped = any(is_caption(as_objects(cells[at : at + 1])[0]) for cells in stamps)
            if unstamped or {plain(one), plain(other)} <= names:
                raise ValueError(
                    f"Row {part.rows[at]} holds names ({one}, {other}), so another table starts there. "
                    "Give each table a file of its own."
                )


def _written_numbers(part: Part) -> Iterator[object]:
    """The distinct cells of the columns whose numbers are still text."""
    for cells in part.columns:
        if cells.dtype == object and Kind.NUMBER in map(kind_of, cells[:: len(cells) // 100 + 1]):
            yield from pd.unique(cells)


class _Footer:
    """The table ends with its last row of its own shape. Rows that could be a footer wait until a row follows."""

    def __init__(self, source: Source, kinds: Sequence[Kind]) -> None:
        self._source, self._held = source, list[Part]()
        self._keyed = kinds[0] in (Kind.NUMBER, Kind.STAMP)  # so a word in the first column is no name of a row
        self._stamps = [place for place, kind in enumerate(kinds) if kind is Kind.STAMP]
        # Where nothing else tells a total from a row that is called "Max", its numbers must.
        self._by_numbers = not self._keyed and not self._stamps
        numeric = [place for place, kind in enumerate(kinds) if kind is Kind.NUMBER and self._by_numbers]
        self._statistics = dict.fromkeys(numeric, (0.0, 0, math.inf, -math.inf))  # sum, count, least, greatest

    def hold_back(self, part: Part) -> Part:
        part = joined([*self._held, part])
        end = len(part)
        while end > max(0, len(part) - _MOST_FOOTER_ROWS) and self._could_close(part.row(end - 1)):
            end -= 1
        self._held = [part.take(slice(at, at + 1)) for at in range(end, len(part))]
        for place, (total, count, low, high) in self._statistics.items():
            values = known(read_numbers(part.columns[place][:end], self._source.decimal).values)
            with np.errstate(over="ignore", invalid="ignore"):
                total += values.sum()
            self._statistics[place] = total, count + len(values), values.min(initial=low), values.max(initial=high)
        return part.take(slice(end))

    def release(self) -> list[Part]:
        """The waiting rows that are data after all."""
        data = list(takewhile(lambda part: self._by_numbers and not self._is_statistic(part), self._held))
        self._source.leave_out("remark or total", [int(part.rows[0]) for part in self._held[len(data) :]])
        return data

    def _could_close(self, row: Row) -> bool:
        live = self._source.live
        if (live and self._by_numbers) or any(kind_of(row[place]) is Kind.STAMP for place in self._stamps):
            return False
        first, *others = [cell for cell in row if not is_blank(cell)] or [""]
        alone = not others and len(row) > 1 and self._keyed and not is_blank(row[0]) and not live
        remark = alone and 2 * sum(map(str.isdigit, str(first))) < len(str(first)) and not is_status(first)
        return kind_of(first) is Kind.WORD and (remark or bool(STATISTIC.fullmatch(plain(first))))

    def _is_statistic(self, row: Part) -> bool:
        agreements = []
        for place, (total, count, low, high) in self._statistics.items():
            value = read_numbers(row.columns[place], self._source.decimal).values[0]
            if low < high and not math.isnan(value):  # a constant is its own mean, and proves nothing
                # Totals are shown with six digits, or two decimals.
                agreements.append(np.isclose(value, [total, count, total / count, low, high], rtol=1e-5, atol=0.0051))
        return bool(agreements) and bool(np.all(agreements, axis=0).any())
