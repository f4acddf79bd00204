"""The one definition of a missing value, for readings, categories and labels.

A cell is missing if it is empty or says so, if it is a word among numbers, or if it holds a code.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from svdd_opt.data.cells import MISSING, distinct_cells, is_number, known, parse_number, plain, written
from svdd_opt.data.labels import says_normal_or_not
from svdd_opt.data.layout import is_status

# Taken as missing in later files even if the training file had none. A far-out positive value may be real, and alarms.
USUAL_CODES = (-999.0, -999.25, -999.9, -9999.0, -9999.9, -99999.0)
_CODE = re.compile(r"-?(9{3,}|8{4,}|[67]999)(\.9+|\.25)?|-99(\.9+)?|-?3276[78]|-?3276\.[78]|6553\.?5|-?214748364[78]")
_HUGE = 1e30  # instruments write 9.9e37 for an overload
_FEWEST_READINGS = 10  # that show where a column's values lie
_MOST_CODES = 3  # at each end of a column
_MOST_WORDS = 20  # that are counted by name in one column


def named_numbers(named: Iterable[str]) -> list[float]:
    """The numbers among the values of `--missing`."""
    values = (parse_number(text.replace(",", ".")) for text in map(str, named))
    return [value for value in values if value is not None and math.isfinite(value)]


def _spelled_like_a_code(value: float) -> bool:
    return abs(value) >= _HUGE or bool(_CODE.fullmatch(written(float(value))))


def _suspects(values: np.ndarray) -> list[float]:
    """The values at either end of a column that are spelled like a code, or are round, negative and recur."""
    distinct, counts = np.unique(values, return_counts=True)
    varied = len(distinct) > _FEWEST_READINGS  # among a few fixed levels, a round number is one more level
    places = range(len(distinct))
    ends = {float(distinct[at]): counts[at] for at in (*places[:-1][:_MOST_CODES], *places[1:][-_MOST_CODES:])}
    return [
        value
        for value, count in ends.items()
        if _spelled_like_a_code(value) or (_round_and_negative(value) and count >= 3 and varied)
    ]


def _round_and_negative(value: float) -> bool:
    return value < 0 and value == round(value, 2)


def _stands_apart(code: float, low: float, high: float, spans: float) -> bool:
    """Whether it lies outside the readings by that many times their range, or far below readings that stop at zero."""
    gap = low - code if code < 0 else code - high
    return gap > max(spans * (high - low), abs(code) / 4) or (code <= -99 and low >= 0)


def _range_without(values: np.ndarray, codes: list[float]) -> tuple[float, float]:
    rest = values[~np.isin(values, codes)] if codes else values
    return (float(rest.min()), float(rest.max())) if len(rest) else (0.0, 0.0)


def find_codes(columns: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    """Each column's codes: the suspects and the usual ones that stand apart from its other values.

    A code that one column proves need not stand as far apart in the others.
    """
    columns = {name: known(values) for name, values in columns.items() if len(values) > _FEWEST_READINGS}
    found, proved = {}, Counter[float]()
    for name, values in columns.items():
        ends, suspects = _range_without(values, []), []
        if any(_spelled_like_a_code(end) or _round_and_negative(end) for end in ends):  # spares the sorting
            suspects = _suspects(values)
            ends = _range_without(values, [*suspects, *USUAL_CODES])
        found[name] = {code for code in (*suspects, *USUAL_CODES) if _stands_apart(code, *ends, spans=1)}
        proved.update(code for code in suspects if code in found[name] and abs(code) >= 99)
    for name, values in columns.items():
        if shared := [code for code, _ in proved.most_common(10)]:
            ends = _range_without(values, [*shared, *found[name]])
            found[name] |= {code for code in shared if _stands_apart(code, *ends, spans=0.1)}
    return {name: sorted(codes) for name, codes in found.items()}


def blank_codes(values: np.ndarray, codes: Iterable[float]) -> Counter[str]:
    """Put NaN in place of the codes, and count them."""
    counts: Counter[str] = Counter()
    for code in codes:
        if count := np.count_nonzero(found := values == code):
            counts[written(code)], values[found] = int(count), np.nan
    return counts


def category_codes(cells: np.ndarray, named: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the plain spellings, or -1 if it is missing; and those spellings."""
    codes, distinct = distinct_cells(cells)
    absent, keys = MISSING | set(map(plain, named)), [plain(written(cell)) for cell in distinct]
    places = {key: place for place, key in enumerate(key for key in dict.fromkeys(keys) if key not in absent)}
    return np.array([places.get(key, -1) for key in keys])[codes], list(places)


def as_categories(cells: np.ndarray, named: Sequence[str]) -> np.ndarray:
    """Each cell's plain spelling, or NaN."""
    codes, spellings = category_codes(cells, named)
    return np.array([*spellings, np.nan], dtype=object)[codes]


def as_labels(cells: np.ndarray, named: Sequence[str], numeric: bool | None = None) -> np.ndarray:
    """Numbers if all labels are, with NaN where missing; else text, with "" there.

    A status word is a missing label where labels are `numeric`, which by default most of these cells must be.
    """
    codes, distinct = distinct_cells(cells)
    labels = [written(cell) for cell in distinct]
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
            seen = self.setdefault(column, {})
            name = word if word in seen or len(seen) < _MOST_WORDS else "other words"
            seen[name] = seen.get(name, 0) + count

    def sentences(self) -> list[str]:
        def words(counts: dict[str, int]) -> str:
            return ", ".join(
                f"{count:,} {word if word in ('empty', 'other words') else repr(word)}"
                for word, count in counts.items()
            )

        columns = "; ".join(f"{column}: {words(counts)}" for column, counts in self.items())
        return [f"Missing readings. {columns}."] if self else []
