"""What a cell says: a number as people and spreadsheets write it, a number with a unit, nothing, or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# The spellings of "no value", for readings, categories and labels alike. Lower case.
MISSING = {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nat", "<na>", "?", "-", "--", "\N{EM DASH}"}
MISSING |= {"missing", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}

_BASE_UNIT = (
    r"([kmμunchdg]?(m|g|s|a|v|w|wh|ah|va|var|pa|bar[ag]?|hz|l|n|nm|j|k|t|ω|ohm|mol)|[°o] ?[cf]|°|deg\w* ?[cfk]?"
    r"|c|f|%\w*|‰|psi[ag]?|rpm|pp[mb]|db\w?|min|sec|hr?|d|lbs?|ft|in|gpm|cfm|mmhg|mph|lux|units?)[23]?"
)
_UNIT = re.compile(rf"(1/)?{_BASE_UNIT}([/·*]{_BASE_UNIT})*")
_QUANTITY = re.compile(r"(.*?\d)\s*((?!e[+-]?\d)[^\d\s.,'].*)", re.IGNORECASE)
_SIMPLE = {
    mark: re.compile(rf"-?\d+({end})?").fullmatch for mark, end in {".": r"\.\d+", ",": r",\d+", None: ""}.items()
}


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\N{{RIGHT SINGLE QUOTATION MARK}}]\d{{3}})+)"
    return re.compile(rf"([+-] *)?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def plain(text: object) -> str:
    """Text without what people do not see as a difference: letter case, spacing, underscores, Unicode forms."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().replace("_", " ").split())


def is_blank(cell: object) -> bool:
    return cell is None or cell is pd.NA or cell != cell or (isinstance(cell, str) and not cell.strip())


def blanks(cells: np.ndarray) -> np.ndarray:
    return cells == {"O": "", "S": b""}[cells.dtype.kind] if cells.dtype.kind in "OS" else pd.isna(cells)


def as_objects(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind in "OS":
        return cells if cells.dtype == object else cells.astype(str).astype(object)
    return np.where(pd.isna(cells), "", (pd.Index(cells) if cells.dtype.kind in "mM" else cells).astype(object))


def sample(cells: np.ndarray, size: int = 500) -> list[object]:
    """Cells from all over a column, some of them filled if any are."""
    if len(cells) <= size:
        return as_objects(cells).tolist()
    spread = np.arange(size) * 0.6180339887 % 1  # steps of the golden ratio fall in with no period of the rows
    some = as_objects(cells[(spread * len(cells)).astype(int)]).tolist()
    return distinct_cells(cells)[1][:size] if all(map(is_blank, some)) else some


def runs_of(values: np.ndarray) -> tuple[np.ndarray, list[bytes]]:
    """Each entry's place among the distinct ones, and those. Quick where equal entries follow each other."""
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    codes, distinct = pd.factorize(values[starts].astype(object))
    return np.repeat(codes, np.diff(starts, append=len(values))), distinct.tolist()


def known(values: np.ndarray) -> np.ndarray:
    return values[~gaps] if (gaps := np.isnan(values)).any() else values


def distinct_cells(cells: np.ndarray) -> tuple[np.ndarray, list[object]]:
    """Each cell's place among the distinct ones, and those."""
    if cells.dtype.kind == "S":
        codes, spellings = runs_of(cells)
        return codes, [text.decode() for text in spellings]
    codes, distinct = pd.factorize(cells, use_na_sentinel=cells.dtype == object)  # faster; objects hold no NaN
    return codes, distinct.tolist()


def written(cell: object) -> str:
    """A cell as text. Workbooks and arrays hold whole numbers as floats, which a user never saw with ".0"."""
    if isinstance(cell, str):
        return cell
    return "" if is_blank(cell) else str(cell).removesuffix(".0")


def texts(cells: np.ndarray) -> list[str]:
    if cells.dtype.kind == "S":
        return cells.astype(str).tolist()
    if cells.dtype.kind == "M":
        return ["" if text == "NaT" else text for text in map(str, pd.DatetimeIndex(cells))]
    listed = cells.tolist() if cells.dtype != np.float32 else list(cells)  # a float32 has fewer digits to show
    return listed if pd.api.types.infer_dtype(cells, skipna=False) == "string" else list(map(written, listed))


def parse_number(cell: object, decimal: str = ".") -> float | None:
    """The cell's value; NaN if it stands for a missing value; None if it is text."""
    if isinstance(cell, int | float):
        return float(cell)
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in MISSING:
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


def is_number(cell: object) -> bool:
    """Whether the cell holds a value under either decimal mark."""
    return any(value is not None and not math.isnan(value) for value in (parse_number(cell, mark) for mark in ".,"))


def is_unit(text: object) -> bool:
    return bool(_UNIT.fullmatch(plain(text)))


def split_unit(cell: object) -> tuple[object, str]:
    """The number and the unit of "70.2 °C". Any other cell comes back whole."""
    found = _QUANTITY.fullmatch(cell.strip()) if isinstance(cell, str) and not is_number(cell) else None
    if found and is_unit(found[2]) and found[2] not in ("k", "M") and is_number(found[1]):  # 5k is not 5
        return found[1], found[2]
    return cell, ""


def find_decimal_mark(cells: Iterable[object], presumed: str | None) -> str | None:
    """The mark that most cells prove, if any.

    1,234 and 1.234 prove nothing. They are decimals if their mark is the `presumed` one and nothing speaks against it.
    """
    numbers = (str(split_unit(cell)[0]) for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    votes: Counter[str] = Counter()
    unclear = set()
    for number in numbers:
        marks = [mark for mark in ".," if parse_number(number, mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and plain(number) not in MISSING:
            unclear |= set(marks) & set(number)
        if votes.total() == 200:
            break
    if votes:
        return max(".,", key=votes.__getitem__)
    return presumed if unclear == {presumed} else None


@dataclass
class Numbers:
    """A column's cells, read as numbers."""

    values: np.ndarray  # NaN wherever there is no finite number
    missing: Counter[str] = field(default_factory=Counter)  # those cells, by what they say
    unit: str = ""  # that the cells carry
    faults: dict[int, str] = field(default_factory=dict)  # by position: numbers that would be misread


def read_numbers(cells: np.ndarray, decimal: str | None, unit: str = "") -> Numbers:
    """`decimal` is None while the file has not shown its mark. Without a `unit`, the first one met is the column's."""
    if cells.dtype.kind not in "biuf":
        cells = as_objects(cells)
    result = Numbers(_simple_numbers(cells, decimal), unit=unit)
    others = np.flatnonzero(~np.isfinite(result.values))
    if not len(others):
        return result
    codes, distinct = pd.factorize(cells[others], use_na_sentinel=False)
    values, faults = np.full(len(distinct), np.nan), {}
    for code, (cell, count) in enumerate(zip(distinct.tolist(), np.bincount(codes).tolist(), strict=True)):
        number, found = split_unit(cell)
        result.unit = result.unit or found
        readings = {parse_number(number, mark) for mark in decimal or ".,"} - {None}
        if found and plain(found) != plain(result.unit):
            faults[code] = f"{cell!r} is not in the column's unit, {result.unit}. Convert it, or --ignore the column"
        elif not is_number(number) or readings & {math.inf, -math.inf}:
            result.missing[written(cell).strip()[:60] or "empty"] += count
        elif len(readings) > 1:
            faults[code] = f"in {cell!r} the mark could stand for decimals or thousands. Say which with --decimal"
        elif not readings:
            faults[code] = f"{cell!r} does not fit the decimal mark {decimal!r}. Correct it, or give --decimal"
        else:
            values[code] = readings.pop()
    result.values[others] = values[codes]
    result.faults = {int(others[at]): faults[codes[at]] for at in np.flatnonzero(np.isin(codes, list(faults)))}
    return result


def _simple_numbers(cells: np.ndarray, decimal: str | None) -> np.ndarray:
    """The values of the cells that need no thought, which is nearly all of them, and NaN for the others."""
    if cells.dtype != object:
        return cells.astype(np.float64)
    simple = _SIMPLE[decimal]

    def value(cell: object) -> float:
        if isinstance(cell, str) and simple(cell):
            return float(cell.replace(",", "."))
        return cell if isinstance(cell, float | int) else math.nan

    return np.fromiter(map(value, cells), np.float64, len(cells))
