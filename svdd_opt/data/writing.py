"""Writing CSV in which text stays text when a spreadsheet opens it."""

import re
from collections.abc import Sequence

import pandas as pd

from svdd_opt.data.cells import is_number
from svdd_opt.files import StrPath, replacing

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_ANY_FORMULA = re.compile(r"\0[\s=+\-@]")


def as_text(cells: Sequence[str], separator: str = ",") -> Sequence[str]:
    """The cells, quoted where they must be, and with an apostrophe before what a spreadsheet would run as a formula."""
    whole = "\0" + "\0".join(cells)  # one search serves nearly every column
    if _ANY_FORMULA.search(whole):
        cells = [f"'{cell}" if _FORMULA.match(cell) and not is_number(cell) else cell for cell in cells]
    if any(mark in whole for mark in f'{separator}"\r\n'):
        special = re.compile(f'[{separator}"\r\n]').search
        cells = ['"' + cell.replace('"', '""') + '"' if special(cell) else cell for cell in cells]
    return cells


def as_lines(columns: Sequence[Sequence[str]], separator: str = ",") -> str:
    """Columns of cells that are ready to write. Joining them is four times as fast as the csv module."""
    return "\n".join([*map(separator.join, zip(*columns, strict=True)), ""])


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    columns = []
    for name, column in table.items():
        cells = list(map(str, column.astype(object).where(column.notna(), "").tolist()))
        columns.append([*as_text([str(name)]), *(cells if column.dtype.kind in "biuf" else as_text(cells))])
    with replacing(path) as draft:
        draft.write_text(as_lines(columns), encoding="utf-8", newline="")
