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
_SIMPLE = {mark: re.compile(rf"-?\d+({fraction}\d+)?").fullmatch for mark, fraction in ((".", r"\."), (",", ","))}


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\N{{RIGHT SINGLE QUOTATION MARK}}]\d{{3}})+)"
    return re.compile(rf"([+-] *)?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def plain(text: object) -> str:
    """Text without what people do not see as a difference: letter case, spacing, underscores, Unicode forms."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().replace("_", " ").split())


def is_blank(cell: object) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def blanks(cells: np.ndarray) -> np.ndarray:
    return cells == {"O": "", "S": b""}[cells.dtype.kind] if cells.dtype.kind in "OS" else pd.isna(cells)


def as_objects(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind in "OS":
        return cells if cells.dtype == object else cells.astype(str).astype(object)
    return pd.Series(cells).astype(object).where(pd.notna(cells), "").to_numpy()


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
    for number in filter(is_number, numbers):
        marks = [mark for mark in ".," if parse_number(number, mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
        else:
            unclear |= set(marks) & set(number)
        if votes.total() == 1000:
            break
    if votes:
        return max(".,", key=votes.__getitem__)
    return presumed if unclear == {presumed} else None


@dataclass
class Numbers:
    """A column's cells, read as numbers."""

    values: np.ndarray  # NaN wherever there is no finite number
    missing: Counter[str] = field(default_factory=Counter)  # those cells, by what they say
    units: Counter[str] = field(default_factory=Counter)
    faults: dict[int, str] = field(default_factory=dict)  # by position: numbers that would be misread


def read_numbers(cells: np.ndarray, decimal: str | None, unit: str | None = None) -> Numbers:
    """`decimal` is None while the file has not shown its mark. Without a `unit`, the commonest one is the column's."""
    if cells.dtype.kind in "biuf":
        result = Numbers(cells.astype(np.float64))
    else:
        cells = as_objects(cells)
        result = Numbers(np.array(_simple_numbers(cells.tolist(), decimal), dtype=np.float64))
    if np.isfinite(result.values).all():
        return result
    others = np.flatnonzero(~np.isfinite(result.values))
    codes, distinct = pd.factorize(cells[others], use_na_sentinel=False)
    counts, parts = np.bincount(codes).tolist(), [split_unit(cell) for cell in distinct.tolist()]
    for (_, found), count in zip(parts, counts, strict=True):
        if found:
            result.units[found] += count
    unit = unit or next((found for found, _ in result.units.most_common(1)), "")

    values, faults = np.full(len(distinct), np.nan), {}
    for code, (cell, (number, found)) in enumerate(zip(distinct.tolist(), parts, strict=True)):
        readings = {value for mark in decimal or ".," if (value := parse_number(number, mark)) is not None}
        if found and plain(found) != plain(unit):
            faults[code] = f"{cell!r} is not in the column's unit, {unit}. Convert it"
        elif len(readings) > 1 and is_number(number):
            faults[code] = f"in {cell!r} the mark could stand for decimals or thousands. Say which with --decimal"
        elif not readings and is_number(number):
            faults[code] = f"{cell!r} does not fit the decimal mark {decimal!r}. Correct it, or give --decimal"
        elif readings and math.isfinite(value := readings.pop()):
            values[code] = value
        else:
            result.missing[written(cell).strip()[:60] or "empty"] += counts[code]
    result.values[others] = values[codes]
    result.faults = {int(others[at]): faults[codes[at]] for at in np.flatnonzero(np.isin(codes, list(faults)))}
    return result


def _simple_numbers(cells: list[object], decimal: str | None) -> list[object]:
    """The values of the cells that need no thought, which is nearly all of them, and NaN for the others."""
    simple = _SIMPLE[decimal] if decimal else str.isdecimal
    return [
        (float(cell.replace(",", ".")) if simple(cell) else math.nan)
        if isinstance(cell, str)
        else (cell if isinstance(cell, int | float) else math.nan)
        for cell in cells
    ]
