"""The one definition of a missing value, for readings, categories and labels.

A cell is missing if it is empty or says so, if it is a word among numbers, or if it holds a code.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from svdd_opt.data.cells import MISSING, is_number, parse_number, plain, written
from svdd_opt.data.labels import says_normal_or_not
from svdd_opt.data.layout import is_status

# Taken as missing in later files even if the training file had none. A far-out positive value may be real, and alarms.
USUAL_CODES = (-999.0, -999.25, -999.9, -9999.0, -9999.9, -99999.0)
_CODE = re.compile(r"-?(9{3,}|8{4,}|[67]999)(\.9+|\.25)?|-99(\.9+)?|-?3276[78]|-?3276\.[78]|6553\.?5|-?214748364[78]")
_HUGE = 1e30  # instruments write 9.9e37 for an overload
_MOST_CODES = 3  # at each end of a column
_MOST_WORDS = 20  # that are counted by name in one column


def named_numbers(named: Iterable[str]) -> list[float]:
    """The numbers among the values of `--missing`."""
    values = (parse_number(text.replace(",", ".")) for text in map(str, named))
    return [value for value in values if value is not None and math.isfinite(value)]


def _spelled_like_a_code(value: float) -> bool:
    return abs(value) >= _HUGE or bool(_CODE.fullmatch(written(float(value))))


def _could_be_code(value: float, count: int) -> bool:
    return _spelled_like_a_code(value) or (value < 0 and count >= 3 and value == round(value, 2))


def _stands_apart(code: float, low: float, high: float, spans: float) -> bool:
    """Whether the code lies outside the readings, and away from zero, by that many times their range."""
    gap = low - code if code < 0 else code - high
    return gap > spans * (high - low) and gap > abs(code) / 4


def _own_codes(values: np.ndarray) -> list[float]:
    """The codes that one column proves by itself."""
    known = values[~np.isnan(values)]
    if not len(known) or not (_could_be_code(float(known.min()), 3) or _could_be_code(float(known.max()), 3)):
        return []
    distinct, counts = (array.tolist() for array in np.unique(known, return_counts=True))
    if len(distinct) == 1:
        return distinct if distinct[0] in USUAL_CODES else []

    def run(places: range) -> int:
        doubted = (_could_be_code(distinct[at], counts[at]) for at in places[: min(_MOST_CODES, len(distinct) - 1)])
        return [*doubted, False].index(False)

    # The most values from each end that stand apart from all the others.
    for below in reversed(range(run(range(len(distinct))) + 1)):
        for above in reversed(range(run(range(len(distinct))[::-1]) + 1)):
            rest, codes = distinct[below : len(distinct) - above], distinct[:below] + distinct[len(distinct) - above :]
            if rest and all(_is_code(code, rest) for code in codes):
                return codes
    return []


def _is_code(code: float, rest: list[float]) -> bool:
    # Among a few fixed levels, a round number is one more level.
    credible = _spelled_like_a_code(code) or len(rest) >= 10
    never_negative = code <= -99 and rest[0] >= 0
    return credible and (never_negative or _stands_apart(code, rest[0], rest[-1], spans=1))


def find_codes(columns: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    """Each column's codes: those that it proves, and those of the other columns and the usual ones if far from it."""
    own = {name: _own_codes(values) for name, values in columns.items()}
    proved = Counter(code for codes in own.values() for code in codes if abs(code) >= 99)
    shared = sorted({*USUAL_CODES, *(code for code, _ in proved.most_common(10))})
    found = {}
    for name, values in columns.items():
        rest = values[~(np.isnan(values) | among(values, [*shared, *own[name]]))]
        apart = (
            code
            for low, high in [(float(rest.min()), float(rest.max())) if len(rest) else (0, 0)]
            for code in shared
            if _stands_apart(code, low, high, spans=0.1 if code in proved else 1)
            or (code in proved and code < 0 <= low)
        )
        found[name] = sorted({*own[name], *apart})
    return found


def among(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    found = np.zeros(len(values), dtype=bool)
    low, high = (np.fmin.reduce(values), np.fmax.reduce(values)) if len(values) else (0, 0)
    for code in codes:
        if low <= code <= high:
            found |= values == code
    return found


def blank_codes(values: np.ndarray, codes: Sequence[float]) -> Counter[str]:
    """Put NaN in place of the codes, and count them."""
    found = among(values, codes)
    counts = Counter(map(written, values[found].tolist()))
    values[found] = np.nan
    return counts


def as_categories(cells: np.ndarray, named: Sequence[str]) -> np.ndarray:
    """Each cell's plain spelling, or NaN."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    absent = MISSING | set(map(plain, named))
    keys = (plain(written(cell)) for cell in distinct.tolist())
    return np.array([np.nan if key in absent else key for key in keys], dtype=object)[codes]


def as_labels(cells: np.ndarray, named: Sequence[str], numeric: bool | None = None) -> np.ndarray:
    """Numbers if all labels are, with NaN where missing; else text, with "" there.

    A status word is a missing label where labels are `numeric`, which by default most of these cells must be.
    """
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    labels = [written(cell) for cell in distinct.tolist()]
    if numeric is None:
        numeric = 2 * np.array(list(map(is_number, labels)))[codes].sum() > len(cells)
    words, numbers = MISSING | set(map(plain, named)), {*USUAL_CODES, *named_numbers(named)}
    for at, label in enumerate(labels):
        status = numeric and is_status(label) and not says_normal_or_not(label)
        if status or plain(label) in words or parse_number(label) in numbers:
            labels[at] = ""
    if numeric and all(re.fullmatch(r"([+-]?\d{1,15}(\.\d*)?)?", label) for label in labels):
        values = np.array([float(label or "nan") for label in labels])
        return (values.astype(int) if (values == values.round()).all() else values)[codes]
    return np.array(labels, dtype=object)[codes]


class MissingCounts(dict[str, dict[str, int]]):
    """How many readings are missing, by column and by what their cells say."""

    def add(self, column: str, counts: Mapping[str, int]) -> None:
        for word, count in counts.items():
            known = self.setdefault(column, {})
            name = word if word in known or len(known) < _MOST_WORDS else "other words"
            known[name] = known.get(name, 0) + count

    def sentences(self) -> list[str]:
        def words(counts: dict[str, int]) -> str:
            names = {word: word if word in ("empty", "other words") else repr(word) for word in counts}
            return ", ".join(f"{count:,} {names[word]}" for word, count in counts.items())

        columns = "; ".join(f"{column}: {words(counts)}" for column, counts in self.items())
        return [f"Missing readings. {columns}."] if self else []
