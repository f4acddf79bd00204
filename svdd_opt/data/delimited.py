"""Delimited text, from a file or a live pipe. pandas reads the regular blocks; the others are read line by line."""

import io
import re
import warnings
from collections import deque
from collections.abc import Collection, Iterator
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from svdd_opt.data.body import grid_source
from svdd_opt.data.cells import blanks, plain, simplified
from svdd_opt.data.decoding import UNDECODED, Lines
from svdd_opt.data.layout import HEAD_ROWS, Kind, Layout, find_layout, is_comment, is_heading, is_status, kind_of
from svdd_opt.data.source import Expected, Part, ReadOptions, Source, cells_of, check_width, joined
from svdd_opt.data.splitting import SEPARATOR_NAMES, SPACES, find_separator, records, split, usual_width

_FEW_LINES = 20  # which Python reads before pandas has started
_PATIENCE = 0.05  # seconds for which a pipe may finish a quoted cell
_NO_MARK = "\x01"  # as pandas' decimal mark, it leaves every fraction as text


def first_lines(text: str) -> list[str]:
    return text.split("\n", HEAD_ROWS)[:-1]


def _uncommented(line: str) -> str:
    return re.sub(r"^#+ +(?!\d)(?=.*[^\W\d])", "", line)  # NumPy writes its header as a comment


def _known_start(lines: list[str], options: ReadOptions, expected: Expected) -> tuple[str, int | None] | None:
    """The separator and the header's line, once a pipe has sent the expected names or a row of the expected width."""
    wanted = set(map(plain, expected.numbers))
    text_first = plain(expected.columns[0]) not in wanted | set(map(plain, expected.time))
    for number, line in enumerate(lines):
        for separator in options.separator or SEPARATOR_NAMES:
            cells = split(_uncommented(line), separator)
            if 2 * len(wanted.intersection(map(plain, cells))) > len(wanted):
                return separator, number
            kinds = [kind_of(cell) for cell in cells]
            row = 2 * kinds.count(Kind.NUMBER) >= len(wanted) and (text_first or kinds[0] is not Kind.WORD)
            if row and len(cells) in (len(wanted), len(expected.columns)):
                return separator if number == 0 else find_separator(lines), None
    return None


def open_delimited(title: str, text: str, stream: Lines, options: ReadOptions, expected: Expected | None) -> Source:
    """`text` is what has been read from `stream` so far."""
    start = None
    while len(lines := first_lines(text)) < HEAD_ROWS and not stream.ended:
        if stream.live and expected and len(lines) >= (options.header_row or 0):
            start = _known_start(lines, options, expected)
            if start or sum(bool(re.search(r"\d", line)) for line in lines[-_FEW_LINES:]) == _FEW_LINES:
                break
        text += stream.read()
    if not any(line.strip() for line in lines):
        raise ValueError("The file is empty.")
    separator = options.separator or (start[0] if start else find_separator(lines))
    check_width(max(len(split(line, separator, quotes=False)) for line in (lines[0], lines[-1])))
    found = list(records([_uncommented(line) for line in lines], separator, usual_width(lines, separator)))
    head, line_of = [cells for _, cells, _ in found], [line for line, _, _ in found] + [len(lines)]

    if (
        expected
        and start
        and start[1] is not None
        and start[1] in line_of
        and options.header_row is None
        and len(lines) < _FEW_LINES
    ):
        header = line_of.index(start[1])
        kinds = dict.fromkeys(map(plain, expected.numbers), Kind.NUMBER) | dict.fromkeys(
            map(plain, expected.time), Kind.STAMP
        )
        layout = Layout(header, header + 1, len(head[header]), [kinds.get(plain(n), Kind.WORD) for n in head[header]])
    else:
        layout = find_layout(head, options.header_row)
    first_line = line_of[layout.first_data]

    def read(as_text: Collection[int]) -> Iterator[Part]:
        first = text[sum(map(len, lines[:first_line])) + first_line :].replace("\0", "")
        return _Body(source, stream, separator, layout, lines[first_line:], first_line + 1).parts(first, set(as_text))

    form = f"text separated by {SEPARATOR_NAMES.get(separator, repr(separator))}"
    form += "" if stream.encoding in (None, "utf-8") else f", {stream.encoding}"
    # 1.234 is a decimal number except between semicolons, unless the training file has shown the mark.
    trained = expected.decimal if expected and separator != "," else None
    presumed = trained or (None if separator == ";" else ".")
    source = grid_source(title, form, head, layout, read, options.decimal, presumed)
    source.live = stream.live
    return source


class _Body:
    """Reads the lines from the first data row on."""

    def __init__(self, source: Source, stream: Lines, separator: str, layout: Layout, head: list[str], row: int):
        self.source, self.stream, self.separator, self.layout, self.row = source, stream, separator, layout, row
        self.width = layout.width
        self.usual_width = min(self.width, usual_width(head, separator, self.width))
        self.in_heading = stream.live and layout.header is not None  # a row of units may be still to come
        self.remarks: list[tuple[int, list[str]]] = []  # lines that are a footer unless more rows follow
        self.pieces: deque[str] = deque()  # of the block at hand
        # As bytes of a fixed width, text is read in half the time. A cell that fills the width may have been cut.
        rows = [split(line, separator) for line in head[:50]]
        self.byte_widths = {
            place: 4 + max((len(row[place]) for row in rows if place < len(row)), default=0)
            for place, kind in enumerate(layout.kinds)
            if kind in (Kind.WORD, Kind.STAMP)
        }
        self.edges = _shared_edges(head, self.width) if separator == SPACES else {}

    def parts(self, first: str, as_text: set[int]) -> Iterator[Part]:
        for block in chain([first], iter(self._next_block, "")):
            block = self._below_the_heading(block)
            parts = [self._read_regular(block, as_text)]
            if parts[0] is None:
                self.pieces.extend(self._around_odd_lines(block))
                parts = [self._read_piece(piece, as_text) for piece in iter(self._next_piece, "")]
            if filled := [part for part in parts if part]:
                yield joined(filled)
        self.source.leave_out("remark or total", [row for row, _ in self.remarks])

    def _next_block(self, patience: float | None = None) -> str:
        block = self.stream.read(patience)
        return block.replace("\0", "") if "\0" in block else block  # what a power cut leaves in a log

    def _next_piece(self) -> str:
        return self.pieces.popleft() if self.pieces else ""

    def _around_odd_lines(self, block: str) -> list[str]:
        """The block, cut so that a few comments or quotes do not slow down the lines between them."""
        lines, separator = block.split("\n")[:-1], self.separator
        odd = [
            at
            for at, line in enumerate(lines)
            if line[:1] == "#" or (separator not in line and self.width > 1) or line.count('"') % 2 or UNDECODED in line
        ]
        if 100 * len(odd) > len(lines):
            return [block]
        cuts = sorted({0, len(lines), *odd, *(min(at + 3, len(lines)) for at in odd)})
        return ["\n".join([*lines[start:end], ""]) for start, end in pairwise(cuts)]

    def _read_piece(self, piece: str, as_text: set[int]) -> Part:
        if (part := self._read_regular(piece, as_text)) is not None:
            return part
        part = self._read_lines(piece.split("\n")[:-1])
        if self.stream.live and len(part) < _FEW_LINES:
            return part
        # Numbers, as from pandas, so that the parts of a column join without becoming objects.
        typed = [c if at in as_text else simplified(c, self.source.decimal) for at, c in enumerate(part.columns)]
        return Part(part.rows, typed, part.problems)

    def _below_the_heading(self, block: str) -> str:
        while block and self.in_heading:
            line, _, rest = block.partition("\n")
            self.in_heading = is_heading(cells := split(line, self.separator), self.layout.kinds)
            self.in_heading &= UNDECODED not in line and not any(cells[self.width :])
            if self.in_heading:
                self.source.leave_out("title or unit", [self.row])
                block, self.row = rest, self.row + 1
        return block

    def _read_regular(self, block: str, as_text: set[int]) -> Part | None:
        """The block's rows, if each of its lines is one."""
        encoded = block.encode()
        count = int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n")))  # ten times as fast as count()
        last = block[-1000:].rstrip().rpartition("\n")[2]
        if (
            count < _FEW_LINES
            or (self.width > 1 and self.separator not in last)
            or self._is_remark(split(last, self.separator))
        ):
            return None
        if ("#" in block and (block[0] == "#" or "\n#" in block)) or (self.stream.live and UNDECODED in block):
            return None
        decimal, widths = self.source.decimal, self.byte_widths if block.isascii() else {}
        types = {place: f"S{width}" for place, width in widths.items()} | dict.fromkeys(as_text, "object")
        try:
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
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            return None
        columns = [cells.to_numpy() if place in types else cells_of(cells) for place, cells in frame.items()]
        if cut := [
            at for at in widths.keys() - as_text if columns[at].view(np.uint8)[widths[at] - 1 :: widths[at]].any()
        ]:
            self.byte_widths = {place: width for place, width in widths.items() if place not in cut}
            return self._read_regular(block, as_text)
        if len(frame) != count or (self.separator == SPACES and blanks(columns[-1]).any()):
            return None
        self.row += count
        part = Part(np.arange(self.row - count, self.row), columns)
        return joined([self._as_part(self._no_footer(), {}), part]) if self.remarks else part

    def _no_footer(self) -> list[tuple[int, list[str]]]:
        """The lone words that a row has followed, which makes them rows without readings."""
        rows, self.remarks = self.remarks, []
        return rows

    def _is_remark(self, cells: list[str]) -> bool:
        """Whether a line is a word with none of the table's separators."""
        lone = len(cells) == 1 or (self.separator == SPACES and Kind.NUMBER not in map(kind_of, cells[:3]))
        return lone and len(cells) != self.width and kind_of(cells[0]) is Kind.WORD and not is_status(cells[0])

    def _is_comment(self, cells: list[str]) -> bool:
        """A line that starts with # is a comment only if it lacks the shape of a row."""
        if cells[0][:1] != "#" or kind_of(cells[0]) is not Kind.WORD:  # #N/A is a missing value
            return False
        return (
            cells[0] == "#" or len(cells) not in (self.width, self.usual_width) or is_comment(cells, self.layout.kinds)
        )

    def _read_lines(self, lines: list[str]) -> Part:
        rows: list[tuple[int, list[str]]] = []
        problems: dict[int, str] = {}

        def more() -> list[str]:
            return (self._next_piece() or self._next_block(_PATIENCE)).split("\n")[:-1]

        for at, cells, stray in records(lines, self.separator, self.usual_width, more):
            row, line = self.row + at, lines[at]
            if cells == [""] or self._is_comment(cells):
                self.source.leave_out("empty" if cells == [""] else "comment", [row])
                continue
            if len(cells) < self.width and not self.stream.live and self._is_remark(cells):
                self.remarks.append((row, [line.strip()]))
                continue
            if self.separator == SPACES and len(cells) < self.width and (placed := self._by_position(line)):
                cells = placed
            if problem := self._problem(line, cells, stray):
                if not self.stream.live:
                    raise ValueError(f"Row {row} {problem}. Correct that row, or check --separator.")
                problems[row] = f"the line {problem}"
            rows += [*self._no_footer(), (row, cells)]
        self.row += len(lines)
        return self._as_part(rows, problems)

    def _problem(self, line: str, cells: list[str], stray: bool) -> str | None:
        if self.stream.live and UNDECODED in line:
            return f"is not {self.stream.encoding} text"
        if stray and (self.stream.live or len(cells) != self.usual_width or _quotes_a_value(cells)):
            return "opens a quote that never closes"
        if self.stream.live and len(cells) == 1 < self.width:
            return f"has 1 cell, not {self.width}"
        if len(cells) > self.width and "".join(cells[self.width :]).strip():
            return f"has more than {self.width} cells"
        if self.separator == SPACES and len(cells) < min(self.width, len(self.layout.kinds)):
            lacking = self.layout.kinds[len(cells) :]
            if Kind.NUMBER in lacking or Kind.STAMP in lacking:
                return f"has {len(cells)} cells, not {self.width}, and spaces do not show which are blank"
        return None

    def _by_position(self, line: str) -> list[str] | None:
        """The cells of a short line in aligned text, each in the column whose left or right edge it shares."""
        cells = [""] * self.width
        for word in re.finditer(r"\S+", line):
            place = self.edges.get(("right", word.end()), self.edges.get(("left", word.start())))
            if place is None or cells[place]:
                return None
            cells[place] = word[0]
        return cells if len(set(self.edges.values())) == self.width and re.search(r"\s\s|^\s|\s$", line) else None

    def _as_part(self, rows: list[tuple[int, list[str]]], problems: dict[int, str]) -> Part:
        table = np.full((len(rows), self.width), "", dtype=object)
        if rows:
            padding = [""] * self.width
            table[:] = [cells if len(cells) == self.width else (cells + padding)[: self.width] for _, cells in rows]
        return Part(np.array([row for row, _ in rows], dtype=int), list(table.T), problems)


def _quotes_a_value(cells: list[str]) -> bool:
    """Whether the stray quote stands before a number, which would otherwise pass for a status word."""
    return any(cell[:1] == '"' and kind_of(cell[1:]) in (Kind.NUMBER, Kind.STAMP) for cell in cells)


def _shared_edges(lines: list[str], width: int) -> dict[tuple[str, int], int]:
    """The positions at which a column starts or ends in every full line, each with that column's place."""
    spans = [words for line in lines[:100] if len(words := [w.span() for w in re.finditer(r"\S+", line)]) == width]
    return {
        (side, edges.pop()): place
        for place in range(width)
        for end, side in enumerate(("left", "right"))
        if len(edges := {words[place][end] for words in spans}) == 1
    }
