"""Writing CSV in which text stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Sequence
from typing import IO

import pandas as pd

from svdd_opt.data.numbers import is_number
from svdd_opt.files import StrPath, replacing

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_ANY_FORMULA = re.compile(r"\0[\s=+\-@]")


def as_text(cells: list[str]) -> list[str]:
    """The cells, with an apostrophe before any text that a spreadsheet would run as a formula."""
    if not _ANY_FORMULA.search("\0" + "\0".join(cells)):  # one search serves nearly every column
        return cells
    return [f"'{cell}" if _FORMULA.match(cell) and not is_number(cell) else cell for cell in cells]


def column_cells(column: pd.Series) -> list[str]:
    cells = list(map(str, column.astype(object).where(column.notna(), "").tolist()))
    return cells if column.dtype.kind in "biuf" else as_text(cells)


def write_columns(stream: IO[str], columns: Sequence[list[str]]) -> None:
    rows = zip(*columns, strict=True)
    if any(mark in text for text in map("".join, columns) for mark in ',"\r\n'):
        csv.writer(stream, lineterminator="\n").writerows(rows)
    else:  # nothing to quote, and joining is four times as fast
        stream.write("\n".join([*map(",".join, rows), ""]))


def write_header(stream: IO[str], names: list[str]) -> None:
    write_columns(stream, [[name] for name in as_text(names)])


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        write_header(stream, list(map(str, table.columns)))
        write_columns(stream, [column_cells(column) for _, column in table.items()])
