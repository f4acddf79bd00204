"""Cutting lines of text into cells, one line at a time."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator

from svdd_opt.data.layout import Kind, holds_values, kind_of

SPACES = " "
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
_MOST_LINES_IN_A_CELL = 1000


def split(line: str, separator: str, quotes: bool = True) -> list[str]:
    """A line's cells. The last one ends with a line break if its quote is still open."""
    if quotes and '"' in line:
        try:
            return next(_reader(iter([line]), separator))
        except csv.Error:  # a quoted cell of more than 128 KiB
            return ["\n"]
    if separator == SPACES:
        return line.split() or [""]
    return [cell.lstrip(" ") for cell in line.split(separator)] if " " in line else line.split(separator)


def _reader(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    ended = ((line.replace("\t", " ").strip() if separator == SPACES else line) + "\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True)


def records(
    lines: list[str], separator: str, width: int, more: Callable[[], list[str]] = list
) -> Iterator[tuple[int, list[str], bool]]:
    """Each row's first line (from 0), its cells, and whether it has a stray quote. Lines from `more` join `lines`.

    A quoted cell may span lines, but never two that are rows in their own right: then its quote is a stray one.
    """
    start = end = 0
    closed = True

    def spanned() -> Iterator[str]:
        nonlocal end, closed
        rows = 0
        for end in range(start, start + _MOST_LINES_IN_A_CELL):
            lines.extend(more() if end == len(lines) else [])
            if end == len(lines):
                break
            cells = split(lines[end], separator, quotes=False)
            rows += len(cells) >= width and holds_values([cell.strip('"') for cell in cells])
            if rows > 1:
                break
            yield lines[end]
        closed = False

    while start < len(lines):
        cells, end, closed = split(lines[start], separator), start, True
        if cells[-1].endswith("\n"):
            try:
                cells = next(_reader(spanned(), separator))
            except csv.Error:
                closed = False
            if not closed:
                cells, end = split(lines[start], separator, quotes=False), start
        yield start, cells, not closed
        start = end + 1


def usual_width(lines: list[str], separator: str, otherwise: int = 1) -> int:
    lengths = Counter(len(cells) for line in lines[-50:] if holds_values(cells := split(line, separator)))
    return max(lengths, key=lambda length: length * lengths[length], default=otherwise)


def find_separator(lines: list[str]) -> str:
    """The first separator that cuts the last lines into cells. Commas come late: numbers hold them too."""
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0], re.IGNORECASE):  # Excel's own first line
        return hint[1]
    filled = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    data = [line for line in filled if re.search(r"\d", line)] or filled
    data = data[len(data) // 3 :][-50:]
    for separator in SEPARATOR_NAMES:
        rows = [split(line, separator) for line in data]
        above = len(split(filled[filled.index(data[-1]) - 1], separator))
        # Under a long preamble, a short table shows only in the very last lines.
        at_the_end = len(rows[-1]) > 1 and Kind.NUMBER in map(kind_of, rows[-1]) and len(rows[-1]) == above
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows) and not at_the_end:
            continue
        if separator == "\t" and all(cell.endswith(",") for cell in max(rows, key=len)[:-1]):
            continue  # a tab after each comma
        named_pairs = not any(re.search(r"[^\W\d].*,", line) for line in lines) and "," not in lines[0]
        if separator == "," and named_pairs and all(re.fullmatch(r"-?\d+(,\d+)?", line.strip()) for line in data):
            return ";"  # one named column of decimal commas
        return separator
    return ";"
