"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

# Lower case. Spreadsheet errors such as #DIV/0! are missing values too.
MISSING = {
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "-nan",
    "null",
    "none",
    "nat",
    "<na>",
    "?",
    "-",
    "--",
    "\N{EM DASH}",
    "missing",
}
_SHEET_ERROR = re.compile(r"#(n/a|div/0!|value!|ref!|name\?|num!|null!)")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\N{{RIGHT SINGLE QUOTATION MARK}}]\d{{3}})+)"
    return re.compile(rf"[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(cell: Any, decimal: str = ".") -> float | None:
    """The cell's value; NaN if it stands for a missing value; None if it is text."""
    if isinstance(cell, int | float):
        return float(cell)
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in MISSING or _SHEET_ERROR.fullmatch(text):
        return math.nan
    if text in ("true", "false"):
        return float(text == "true")
    if text[-1] == "%":  # a spreadsheet holds 12% as 0.12
        share = parse_number(text.rstrip("%"), decimal)
        return None if share is None else share / 100
    if text[0] == "(" and text[-1] == ")":  # accountants' negatives
        text = "-" + text[1:-1]
    elif text[-1] == "-":
        text = "-" + text[:-1]
    if not _PATTERNS[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^\w{decimal}+-]", "", text).replace(",", "."))


def is_number(cell: Any) -> bool:
    """Whether the cell holds a value under either decimal mark."""
    return any(value is not None and not math.isnan(value) for value in (parse_number(cell, mark) for mark in ".,"))


def find_decimal_mark(cells: Iterable[Any], european: bool) -> str:
    """The mark that most cells prove. 1,234 alone is an error, and so is 1.234 in a `european` file."""
    votes, unclear = {".": 0, ",": 0}, None
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            if _EITHER_MARK.fullmatch(cell.strip()):
                unclear = cell if european or "," in cell else unclear
            elif len(marks := [mark for mark in votes if parse_number(cell, mark) is not None]) == 1:
                votes[marks[0]] += 1
    if unclear and not any(votes.values()):
        raise ValueError(
            f"In {unclear.strip()!r} the mark could stand for decimals or thousands. Say which with --decimal."
        )
    return "," if votes[","] > votes["."] else "."
