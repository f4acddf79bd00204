"""Cutting text into rows, and rows into cells."""

import csv
import re
from collections import Counter

from svdd_opt.data.layout import Kind, holds_values, kind_of

SPACES = " "
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
BREAK = "\x02"  # stands in for a line break inside a cell, so that each row is one line
_QUOTED_LINES = r'"(?<![^{0}\n ]")(?:[^"\n]++|"")*+\n(?:[^"]++|"")*+"(?= *[{0}\n])'


def split(line: str, separator: str) -> list[str]:
    """A line's cells. The last one ends with a line break if its quote is still open."""
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        return next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True)) or [""]
    except csv.Error:  # a cell of more than 128 KiB
        return ["\n"]


def folded(text: str, separator: str, width: int) -> str:
    """The text with a line for each row.

    A quoted cell may span lines, but never two that are rows in their own right: then its quote is a stray one.
    """

    def fold(cell: re.Match[str]) -> str:
        if cell[0].count(separator) >= width - 1:
            lines = text[text.rfind("\n", 0, cell.start()) + 1 : text.find("\n", cell.end())].split("\n")
            rows = (split(line.replace('"', ""), separator) for line in lines)
            if sum(len(row) >= width and holds_values(row) for row in rows) > 1:
                return cell[0]
        return cell[0].replace("\n", BREAK)

    return re.sub(_QUOTED_LINES.format(re.escape(separator)), fold, text)


def usual_width(lines: list[str], separator: str) -> int:
    lengths = Counter(len(cells) for line in lines[-50:] if holds_values(cells := split(line, separator)))
    return max(lengths, key=lambda length: length * lengths[length], default=1)


def find_separator(lines: list[str]) -> str:
    """The first separator that cuts the last lines into cells. Commas come late: numbers hold them too."""
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0], re.IGNORECASE):  # Excel's own first line
        return hint[1]
    filled = [line.replace(",\t", ",") for line in lines if line.strip() and not line.startswith("#")] or lines
    if "," not in filled[0] and all(re.fullmatch(r"[^,]*|\s*-?\d+,\d+\s*", line) for line in filled):
        filled = [line.replace(",", ".") for line in filled]  # one name cannot stand over two columns
    data = [line for line in filled if re.search(r"\d", line)] or filled
    data = data[len(data) // 3 :][-50:]
    for separator in SEPARATOR_NAMES:
        rows = [split(line, separator) for line in data]
        above = split(filled[filled.index(data[-1]) - 1], separator)
        # Under a long preamble, a short table shows only in the very last lines.
        at_the_end = len(rows[-1]) == len(above) > 1 and Kind.NUMBER in map(kind_of, rows[-1])
        if at_the_end or 2 * sum(len(row) > 1 for row in rows) > len(rows):
            return separator
    return ";"
