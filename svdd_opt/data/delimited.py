"""Delimited text, from a file or a live pipe. pandas reads each block, once its odd lines have been seen to."""

import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd

from svdd_opt.data.body import grid_source
from svdd_opt.data.cells import blanks, plain
from svdd_opt.data.decoding import UNDECODED, Lines
from svdd_opt.data.layout import (
    HEAD_ROWS,
    Kind,
    Layout,
    find_layout,
    is_caption,
    is_comment,
    is_heading,
    is_status,
    kind_of,
)
from svdd_opt.data.source import Expected, Part, ReadOptions, Source, cells_of, check_width
from svdd_opt.data.splitting import BREAK, SEPARATOR_NAMES, SPACES, find_separator, folded, split, usual_width

_FEW_LINES = 20  # which Python reads before pandas has started
_PATIENCE = 0.05  # seconds for which a pipe may finish a quoted cell
_LONGEST_CELL = 2**17  # characters, as in the csv module
_NO_MARK = "\x01"  # as pandas' decimal mark, it leaves every fraction as text


def first_lines(text: str) -> list[str]:
    return text.split("\n", HEAD_ROWS)[:-1]


def _head_cells(line: str, separator: str) -> list[str]:
    line = re.sub(r"^#+ +(?!\d)(?=.*[^\W\d])", "", line)  # NumPy writes its header as a comment
    return [cell.replace(BREAK, "\n") for cell in split(line, separator)]


def _awaited(lines: list[str], options: ReadOptions, expected: Expected) -> tuple[str, Layout | None] | None:
    """The separator, once a pipe has sent the expected names or a row of the expected width. Names tell the layout."""
    numbers = set(map(plain, expected.numbers))
    known = dict.fromkeys(numbers, Kind.NUMBER) | dict.fromkeys(map(plain, expected.time), Kind.STAMP)
    separators = options.separator or SEPARATOR_NAMES
    tried = [(number, mark, _head_cells(line, mark)) for number, line in enumerate(lines) for mark in separators]
    for number, separator, cells in tried:
        if 2 * len(numbers.intersection(map(plain, cells))) > len(numbers):
            kinds = [known.get(plain(name), Kind.WORD) for name in cells]
            return separator, Layout(number, number + 1, len(cells), kinds)
    for number, separator, cells in tried:
        for names in (expected.numbers, expected.columns):
            found = [kind_of(cell) for name, cell in zip(names, cells, strict=False) if plain(name) in numbers]
            titled = is_caption(cells[0]) and (plain(names[0]) in known or separator == SPACES)  # "Pump 3"
            if len(cells) == len(names) and 2 * found.count(Kind.NUMBER) >= len(numbers) and not titled:
                return options.separator or (find_separator(lines) if number else separator), None
    return None


def open_delimited(title: str, text: str, stream: Lines, options: ReadOptions, expected: Expected | None) -> Source:
    """`text` is what has been read from `stream` so far."""
    awaited = None
    while len(lines := first_lines(text)) < HEAD_ROWS and not stream.ended:
        if stream.live and expected and len(lines) >= (options.header_row or 0):
            awaited = _awaited(lines, options, expected)
            if awaited or sum(bool(re.search(r"\d", line)) for line in lines[-_FEW_LINES:]) == _FEW_LINES:
                break
        text += stream.read()
    if not text.strip():
        raise ValueError("The file is empty.")
    separator, layout = awaited or (options.separator or find_separator(lines), None)
    check_width(max(len(split(line, separator)) for line in (lines[0], lines[-1])))
    row_width = usual_width(lines, separator)
    lines = first_lines(folded("\n".join([*lines, ""]), separator, row_width))
    head = [_head_cells(line, separator) for line in lines]
    if layout is None or options.header_row is not None or len(lines) >= _FEW_LINES:
        layout = find_layout(head, options.header_row)
    above, below = lines[: layout.first_data], lines[layout.first_data :]

    def read(as_text: Collection[int]) -> Iterator[Part]:
        body = _Body(source, stream, separator, layout, below, as_text)
        return body.parts(text[sum(map(len, above)) + len(above) :])

    form = f"text separated by {SEPARATOR_NAMES.get(separator, repr(separator))}"
    form += "" if stream.encoding in (None, "utf-8") else f", {stream.encoding}"
    # 1.234 is a decimal number except between semicolons, unless the training file has shown the mark.
    trained = expected.decimal if expected and separator != "," else None
    presumed = trained or (None if separator == ";" else ".")
    source = grid_source(title, form, head, layout, read, options.decimal, presumed)
    source.live = stream.live
    return source


class _Body:
    """Reads the rows from the first data row on. `head` has the first of them."""

    def __init__(
        self, source: Source, stream: Lines, separator: str, layout: Layout, head: list[str], as_text: Collection[int]
    ) -> None:
        self.source, self.stream, self.separator, self.as_text = source, stream, separator, as_text
        self.width, self.kinds, self.row = layout.width, layout.kinds, layout.first_data + 1
        # Rows may leave off their last cells.
        self.row_width = min(self.width, usual_width(head, separator)) if head else self.width
        self.in_heading = stream.live and layout.header is not None  # a row of units may be still to come
        # As bytes of a fixed width, text is read in half the time.
        rows = [self._cells(line) for line in head[:50]]
        self.byte_widths = {
            place: 4 + max((len(row[place]) for row in rows), default=0)
            for place, kind in enumerate(self.kinds)
            if kind in (Kind.WORD, Kind.STAMP) and place not in as_text
        }

    def parts(self, first: str) -> Iterator[Part]:
        footer = ""
        for block in chain([first], iter(self.stream.read, "")):
            block = self._completed(footer + block)
            if "\0" in block:  # what a power cut leaves in a log
                block = block.replace("\0", "")
            block, footer = (self._below_the_heading(block), "") if self.stream.live else self._above_remarks(block)
            if block:
                yield self._read_regular(block) or self._read_mended(block)
        remarks = [row for row, line in enumerate(footer.split("\n"), self.row) if line.strip()]
        self.source.leave_out("remark or total", remarks)

    def _completed(self, block: str) -> str:
        """A quoted cell may go on in the next block. Then one more quote would close it."""
        more = block
        while more and self._folded(block[-_LONGEST_CELL:] + '"\n').endswith(f'{BREAK}"\n'):
            block += (more := self.stream.read(_PATIENCE))
        return block

    def _below_the_heading(self, block: str) -> str:
        while block and self.in_heading:
            line, _, rest = block.partition("\n")
            self.in_heading = is_heading(split(line, self.separator), self.kinds) and not self._problem(line)
            if self.in_heading:
                self.source.leave_out("title or unit", [self.row])
                block, self.row = rest, self.row + 1
        return block

    def _above_remarks(self, block: str) -> tuple[str, str]:
        """The block, and its last lines that lack the table's separators. They are a footer unless rows follow."""
        end = len(block)
        while end and self._is_remark(block[(start := block.rfind("\n", 0, end - 1) + 1) : end - 1]):
            end = start
        return block[:end], block[end:]

    def _is_remark(self, line: str) -> bool:
        cells = split(line, self.separator)
        lone = len(cells) == 1 or (self.separator == SPACES and Kind.NUMBER not in map(kind_of, cells[:3]))
        worded = kind_of(cells[0]) is Kind.WORD and not is_status(cells[0])
        closes_a_cell = line.count('"') % 2
        return not line.strip() or (lone and worded and len(cells) != self.width and not closes_a_cell)

    def _read_regular(self, block: str) -> Part | None:
        """The block's rows, if it has no odd line."""
        encoded = block.encode()
        lines = np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n"))  # ten times as fast as count()
        if lines < _FEW_LINES or ("#" in block and "\n#" in f"\n{block}") or UNDECODED in block:
            return None
        with suppress(pd.errors.ParserError, pd.errors.ParserWarning):
            columns = self._parse(encoded)
            count = len(columns[0])
            shifted = self.separator == SPACES and blanks(columns[-1]).any()
            if not shifted and (count == lines or count == self._folded(block).count("\n")):
                return Part(self._number(count), columns)
        return None

    def _read_mended(self, block: str) -> Part:
        """Comments are taken out, and each other odd line is checked and written again as a regular row."""
        lines = self._folded(block).split("\n")[:-1]
        rows, kept, problems = self._number(len(lines)), np.ones(len(lines), dtype=bool), {}
        separator = self.separator.strip(SPACES) or None
        for at, line in enumerate(lines):
            if line[:1] == "#" or '"' in line or UNDECODED in line or len(line.split(separator)) != self.row_width:
                if self._is_comment(line):
                    kept[at], lines[at] = False, '""'
                    continue
                if problem := self._problem(line):
                    problems[int(rows[at])] = problem
                lines[at] = self.separator.join('"' + cell.replace('"', '""') + '"' for cell in self._cells(line))
        if problems and not self.stream.live:
            raise ValueError(f"Row {min(problems)} {problems[min(problems)]}. Correct that row, or check --separator.")
        self.source.leave_out("comment", rows[~kept].tolist())
        if self.stream.live and len(lines) < _FEW_LINES:
            columns = list(np.array([self._cells(line) for line in lines], dtype=object).T)
        else:
            columns = self._parse("\n".join([*lines, ""]).replace(BREAK, "\n").encode())
        return Part(rows, columns, {row: f"the line {problem}" for row, problem in problems.items()}).take(kept)

    def _folded(self, block: str) -> str:
        return folded(block, self.separator, self.row_width)

    def _number(self, count: int) -> np.ndarray:
        self.row += count
        return np.arange(self.row - count, self.row)

    def _cells(self, line: str) -> list[str]:
        cells = [cell.removesuffix("\n").replace(BREAK, "\n") for cell in split(line, self.separator)]
        return (cells + [""] * self.width)[: self.width]

    def _is_comment(self, line: str) -> bool:
        """A line that starts with # is a comment only if it lacks the shape of a row."""
        cells = split(line, self.separator)
        marked = cells[0][:1] == "#" and kind_of(cells[0]) is Kind.WORD  # #N/A is a missing value
        shaped = cells[0] != "#" and len(cells) in (self.width, self.row_width)
        return marked and (not shaped or is_comment(cells, self.kinds))

    def _problem(self, line: str) -> str | None:
        cells = split(line, self.separator)
        if self.stream.live and UNDECODED in line:
            return f"is not {self.stream.encoding} text"
        if cells[-1].endswith("\n"):
            return "opens a quote that never closes"
        if "".join(cells[self.width :]).strip():
            return f"has more than {self.width} cells"
        if self.stream.live and len(cells) == 1 < self.width and line.strip():
            return f"has 1 cell, not {self.width}"
        lacks_values = {Kind.NUMBER, Kind.STAMP}.intersection(self.kinds[len(cells) :])
        if self.separator == SPACES and lacks_values and not self._is_remark(line):
            return f"has {len(cells)} cells, not {self.width}, and spaces do not show which are blank"
        return None

    def _parse(self, encoded: bytes) -> list[np.ndarray]:
        decimal, widths = self.source.decimal, self.byte_widths if encoded.isascii() else {}
        types = {place: f"S{width}" for place, width in widths.items()} | dict.fromkeys(self.as_text, "object")
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.BytesIO(encoded),
                sep=r"\s+" if self.separator == SPACES else self.separator,
                decimal=_NO_MARK if decimal in (None, self.separator) else decimal,
                header=None,
                names=range(self.width),
                index_col=False,
                dtype=types,
                # Only an empty cell is NaN here, so that a row of "NaN" is not mistaken for an empty row.
                keep_default_na=False,
                na_values={place: [""] for place in range(self.width) if place not in types},
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
        columns = [cells.to_numpy() if place in types else cells_of(cells) for place, cells in frame.items()]
        # A cell that fills its width may have been cut.
        if cut := [place for place, size in widths.items() if columns[place].view(np.uint8)[size - 1 :: size].any()]:
            self.byte_widths = {place: size for place, size in widths.items() if place not in cut}
            return self._parse(encoded)
        return columns
