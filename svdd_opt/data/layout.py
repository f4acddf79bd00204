"""Finding the table by its shape in the first rows of a text file or a sheet.

The last of those rows show what each column holds. The body begins with the first row of that shape, and the names
stand in the block of rows just above it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from itertools import islice

from svdd_opt.data.cells import MISSING, is_blank, is_number, is_unit, parse_number, plain, split_unit, written
from svdd_opt.data.times import is_stamp

HEAD_ROWS = 1000
Row = Sequence[object]
_COLUMNS_SEEN = 200  # enough to tell a row's shape
_STRAY_ROWS = 10  # a preamble may hold a few rows of numbers, but not this many
STATISTIC = re.compile(r"((grand |sub)?totals?|sum|summe|mean|average|avg|min(imum)?|max(imum)?|std|count|range)\W*")
_STATUS = re.compile(
    r"\b(bad|fail(ed)?|err(or)?|timeout|invalid|no data|offline|shutdown|(over|under) ?range"
    r"|configure|not connect|unknown|(scan|calc) off|pt created|no (result|sample))\b"
)


class Kind(Enum):
    NOTHING, NUMBER, STAMP, WORD = range(4)


@lru_cache(10_000, typed=True)
def kind_of(cell: object) -> Kind:
    if is_number(split_unit(cell)[0]):
        return Kind.NUMBER
    if is_blank(cell) or parse_number(cell) is not None:
        return Kind.NOTHING
    return Kind.STAMP if is_stamp(cell) else Kind.WORD


def is_status(cell: object) -> bool:
    """Whether a word is one that historians put in place of a reading. Asked only where shape cannot tell."""
    return bool(_STATUS.search(plain(cell)))


def holds_values(row: Row) -> bool:
    return any(kind_of(cell) in (Kind.NUMBER, Kind.STAMP) for cell in row)


@dataclass(frozen=True)
class Layout:
    header: int | None  # row numbers from 0
    first_data: int
    width: int
    kinds: list[Kind]  # of the first columns


def _column_kind(cells: list[object]) -> Kind:
    seen = Counter(map(kind_of, cells))
    del seen[Kind.NOTHING]
    value = max((Kind.NUMBER, Kind.STAMP), key=seen.__getitem__)
    if not seen:
        return Kind.NOTHING
    # Status words may outnumber the readings for a while, and a short table's own heading is among these cells.
    return value if 4 * seen[value] >= seen.total() else Kind.WORD


def _is_stamped(row: Row, kinds: Sequence[Kind]) -> bool:
    return any(column is Kind.STAMP and kind_of(cell) is Kind.STAMP for cell, column in zip(row, kinds, strict=False))


def is_caption(cell: object) -> bool:
    """A word that could head a row or a column. Identifiers have digits, and a status word stands in for a reading."""
    return kind_of(cell) is Kind.WORD and not re.search(r"\d", str(cell)) and not is_status(cell)


def is_comment(row: Row, kinds: Sequence[Kind]) -> bool:
    """Whether a row as wide as the table is a comment: it has no value, and its # stands where no name of a row can."""
    marked = isinstance(row[0], str) and row[0][:1] == "#" and kind_of(row[0]) is Kind.WORD
    return marked and kinds[0] is not Kind.WORD and not holds_values(row[1:])


def _is_units(row: Row) -> bool:
    return all(is_unit(cell) or re.fullmatch(r"[(\[].*[)\]]|\W*", plain(cell)) for cell in row if not is_blank(cell))


def is_heading(row: Row, kinds: Sequence[Kind]) -> bool:
    """Whether a row between the names and the body describes the columns, as units and ranges do.

    Any other row there is data, even if all its readings are missing.
    """
    cells = [(cell, kind_of(cell), column) for cell, column in zip(row, kinds, strict=False) if not is_blank(cell)]
    words = [cell for cell, kind, column in cells if kind is Kind.WORD and column is not Kind.WORD]
    units = sum(_is_units([word]) for word in words)
    if _is_stamped(row, kinds):
        return False
    if any(kind is Kind.NUMBER and column is Kind.STAMP and not is_number(cell) for cell, kind, column in cells):
        return True  # formats, such as "20d"
    if not words:
        return all(cell == "-" for cell, _, _ in cells)
    if sum(kind is Kind.NUMBER for _, kind, _ in cells) > units:  # such as "Max, 100, 16" where time stamps belong
        first, _, column = cells[0]
        return is_caption(first) and (column is Kind.STAMP or (first in words and bool(STATISTIC.match(plain(first)))))
    numbered = any(column is Kind.WORD and re.search(r"\d", str(cell)) for cell, _, column in cells)
    return units > 0 or (len(set(words)) > 1 and not numbered and not any(map(is_status, words)))


class _Shape:
    """What the body's rows look like."""

    def __init__(self, rows: list[Row]) -> None:
        last = rows[len(rows) // 2 :][-40:]
        lengths: Counter[int] = Counter()
        for row in reversed(last):
            lengths[len(row)] += 1 + sum(kind_of(cell) is Kind.NUMBER for cell in row[:_COLUMNS_SEEN])
        self.width = lengths.most_common(1)[0][0]
        body = [row for row in rows[1:] or rows if len(row) == self.width]
        body = [row for row in body if holds_values(row[:_COLUMNS_SEEN])][-40:] or body
        body_end = body[len(body) // 3 :]
        self.kinds = [_column_kind([row[place] for row in body_end]) for place in range(self.width)[:_COLUMNS_SEEN]]
        self.measured = [place for place, kind in enumerate(self.kinds) if kind in (Kind.NUMBER, Kind.STAMP)]
        self._led_by_captions = 2 * sum(is_caption(row[0]) for row in body) > len(body)

    def agreement(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and time stamps: how many cells are of that kind, and how many are not."""
        pairs = [(kind_of(row[place]), self.kinds[place]) for place in self.measured if place < len(row)]
        same = sum(kind is column for kind, column in pairs)
        return same, sum(kind is not Kind.NOTHING for kind, _ in pairs) - same

    def is_captioned(self, row: Row) -> bool:
        """Numbers that are not data: "Samples, 600, 600", "time, 400, 402", or pandas' own names 0, 1, 2."""
        cells = [written(cell) for cell in row[:_COLUMNS_SEEN] if not is_blank(cell)]
        counting = len(cells) > 1 and cells == [str(place) for place in range(len(cells))]
        return counting or (is_caption(row[0]) and not self._led_by_captions)

    def fits(self, row: Row) -> bool:
        same, other = self.agreement(row)
        wide = 2 * same >= len(self.measured) or len(row) == self.width
        keyed = kind_of(row[0]) is not Kind.WORD or self.kinds[0] is Kind.WORD
        return same > other and wide and keyed and not self.is_captioned(row)

    def could_name(self, row: Row) -> bool:
        same, other = self.agreement(row)
        worded = other > same or self.is_captioned(row) or not self.measured
        wide = 2 * _distinct(row[: self.width]) >= self.width and (self.width == 1 or _distinct(row[1:]) > 0)
        return worded and wide and not _is_stamped(row, self.kinds)

    def naming(self, row: Row) -> int:
        """Names are words, and differ from each other more than units or group titles do."""
        inside = row[: self.width]
        words = _distinct([cell for cell in inside if not (is_number(cell) or is_status(cell) or is_unit(cell))])
        if all(map(is_status, row)):
            return -1
        return 0 if _is_units(row) else words + _distinct(inside) - _distinct(row[self.width :])


def _distinct(row: Row) -> int:
    return len({plain(cell) for cell in row if not is_blank(cell)} - MISSING)


def _find_header(rows: Sequence[Row], shape: _Shape, start: int) -> int | None:
    block: list[int] = []
    for number in reversed(range(start)):
        if rows[number] and shape.could_name(rows[number]):
            block.append(number)
        elif not _distinct(rows[number][1:]) and any(shape.naming(rows[below]) > shape.width for below in block):
            break  # a title or an empty row closes the block
    # Two columns look like any "key, value" line above them, so there the lower row wins a tie.
    lower_first = shape.width <= 2 and shape.measured
    return max(block if lower_first else block[::-1], key=lambda number: shape.naming(rows[number]), default=None)


def find_layout(rows: Sequence[Row], header_row: int | None = None) -> Layout:
    """`header_row` counts from 1, and 0 says that there is none; without it the header is looked for."""
    filled = [number for number, row in enumerate(rows) if not all(map(is_blank, row))]
    if not filled:
        raise ValueError("The file is empty.")
    if header_row and header_row > len(rows):
        raise ValueError(f"Row {header_row} cannot be the header: it is past the first {len(rows)} rows.")
    shape = _Shape([rows[number] for number in filled if number >= (header_row or 1) - 1] or [[""]])
    header, start = header_row - 1 if header_row else None, 0
    if header_row is None:
        fitting = (number for number in filled if shape.fits(rows[number]))
        starts = list(islice(fitting, _STRAY_ROWS)) or [len(rows)]
        found = [number for start in starts if (number := _find_header(rows, shape, start)) is not None]
        header = min(found, key=lambda number: len(rows[number]) < shape.width - 1, default=None)
        start = starts[0]
    if header is None:
        while start and len(row := rows[start - 1]) == shape.width and not any(map(is_caption, row)):
            start -= 1  # rows with nothing but missing readings
        return Layout(None, start, shape.width, shape.kinds)
    below = (number for number in filled if number > header and not is_heading(rows[number], shape.kinds))
    return Layout(header, next(below, len(rows)), max(shape.width, len(rows[header])), shape.kinds)
