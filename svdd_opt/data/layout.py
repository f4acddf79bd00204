"""Finding the table in the first rows of a text file or a sheet: separator, header, and where the data start."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from svdd_opt.data.labels import plain
from svdd_opt.data.numbers import MISSING, is_number, parse_number

SPACES = " "
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
Grid = list[list[Any]]


def split_lines(lines: list[str], separator: str) -> tuple[Grid, list[int]]:
    """The rows, and the line (from 0) on which each starts; a quoted cell may span lines."""
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def find_separator(lines: list[str]) -> str:
    """The first separator that cuts most rows into equally many cells. Commas come late: numbers hold them too."""
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\r\n"), re.IGNORECASE):  # Excel's own first line
        return hint[1]
    data = [line for line in lines if line.strip() and not line.startswith(("#", "```"))]
    data = data[len(data) // 3 :][-50:]
    for separator in SEPARATOR_NAMES:
        rows = split_lines(data, separator)[0]
        if sum(len(row) > 1 for row in rows) <= len(rows) / 2:
            continue
        if separator == "\t" and all(cell.endswith(",") for cell in rows[0][:-1]):
            continue  # a tab after each comma
        named_pairs = not any(re.search(r"[^\W\d].*,", line) for line in lines) and "," not in lines[0]
        if separator == "," and named_pairs and all(re.fullmatch(r"-?\d+,\d+", line.strip()) for line in data):
            return ";"  # one named column of decimal commas
        return separator
    return ";"


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


@dataclass(frozen=True)
class Layout:
    header: int | None  # row numbers from 0
    first_data: int
    width: int


def _has_digit(cell: Any) -> bool:
    return any(character.isdigit() for character in str(cell))


def _first_data_row(rows: Grid, filled: list[int], width: int) -> int:
    """The first row that looks like the later ones, which are surely data."""
    later = [rows[number] for number in filled[len(filled) // 2 :][-20:]]
    columns = [[row[place] for row in later if place < len(row) and not is_blank(row[place])] for place in range(width)]
    numeric = [place for place, cells in enumerate(columns) if sum(map(is_number, cells)) > len(cells) / 2]
    if not numeric:
        return filled[0] + 1
    led_by_digits = sum(map(_has_digit, columns[0])) > len(columns[0]) / 2
    for number in filled:
        row = rows[number] + [""] * width
        values = sum(is_number(row[place]) for place in numeric)
        words = sum(parse_number(row[place]) is None and not is_number(row[place]) for place in numeric)
        if not words:  # a marked missing value is data too
            values = sum(not is_blank(row[place]) for place in numeric)
        if not values or words > values:
            continue
        # Only above any header may a row with numbers be something else than data.
        named_above = any(_could_be_header(rows[above], width) for above in filled if above < number)
        titled = parse_number(row[0]) is None and not _has_digit(row[0]) and led_by_digits  # "Rows:,500", "time,400"
        counting = [str(cell).removesuffix(".0") for cell in row[:width] if not is_blank(cell)]
        if not named_above and len(counting) > 1 and counting == [str(place) for place in range(len(counting))]:
            continue  # pandas' default column names
        if named_above or not (titled or 2 * values < len(numeric)):
            return number
    return len(rows)


def _distinct(row: list[Any]) -> int:
    return len({plain(cell) for cell in row if not is_blank(cell)} - MISSING)


def _could_be_header(row: list[Any], width: int) -> bool:
    return _distinct(row) > max(2, width / 2)


def _is_units(row: list[Any]) -> bool:
    unit = r"[(\[].*[)\]]|\W*|°\w|\w{1,3}/\w{1,3}|k?pa|m?bar|psi|rpm|k?hz|[mck]m|ms|kg|k?w|m[va]|degc|units?"
    return all(re.fullmatch(unit, plain(cell)) for cell in row if not is_blank(cell))


def _find_header(rows: Grid, above: list[int], width: int) -> int | None:
    """Names differ more from each other than units or group titles do, and a title fills only its first cell."""
    wide = [
        number
        for number in above
        if 2 * _distinct(rows[number]) >= width
        and (width == 1 or _distinct(rows[number][1:]))
        and not str(rows[number][0]).startswith("```")
    ]
    names = [number for number in wide if not _is_units(rows[number])] or wide
    return max(names, key=lambda number: (_distinct(rows[number]), number if width <= 2 else -number), default=None)


def find_layout(rows: Grid, header_row: int | None = None) -> Layout:
    """`header_row` counts from 1, and 0 says that there is none; without it the header is looked for."""
    filled = [number for number, row in enumerate(rows) if not all(map(is_blank, row))]
    if not filled:
        raise ValueError("The file is empty.")
    if header_row and header_row > len(rows):
        raise ValueError(f"Row {header_row} cannot be the header: it is past the first {len(rows)} rows.")
    width = Counter(len(rows[number]) for number in filled[len(filled) // 2 :]).most_common(1)[0][0]
    if header_row is None:
        first_data = _first_data_row(rows, filled, width)
        header = _find_header(rows, [number for number in filled if number < first_data], width)
    else:
        header, first_data = header_row - 1 if header_row else None, 0
    if header is None:
        return Layout(None, first_data, width)

    # Below the header only a row of units is skipped. Any other row is data, even if all its values are missing.
    below = next((number for number in filled if number > header), header)
    cells = [str(cell).strip() for cell in rows[below] if not is_blank(cell)]
    worded = any(parse_number(cell) is None for cell in cells) or set(cells) == {"-"}
    units = worded and not any(re.match(r"[+-]?[.,]?\d", cell) for cell in cells)
    return Layout(header, below + 1 if units else header + 1, max(width, len(rows[header])))
