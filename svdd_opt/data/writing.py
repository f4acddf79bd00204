"""Writing CSV in which text stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Sequence
from typing import IO, Any

import pandas as pd

from svdd_opt.data.numbers import is_number
from svdd_opt.files import StrPath, replacing

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_ANY_FORMULA = re.compile(r"\0[\s=+\-@]")


def as_text(cells: Sequence[Any]) -> list[Any]:
    """The cells, with an apostrophe before any text that a spreadsheet would run as a formula."""
    if not _ANY_FORMULA.search("\0" + "\0".join(map(str, cells))):  # one search serves nearly every column
        return list(cells)
    return [
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not is_number(cell) else cell for cell in cells
    ]


def column_cells(column: pd.Series) -> list[Any]:
    cells = column.astype(object).where(column.notna(), "").tolist() if column.hasnans else column.tolist()
    return cells if column.dtype.kind in "biuf" else as_text(cells)


def row_writer(stream: IO[str]) -> Any:
    return csv.writer(stream, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        writer = row_writer(stream)
        writer.writerow(as_text(list(table.columns)))
        writer.writerows(zip(*(column_cells(column) for _, column in table.items()), strict=True))
