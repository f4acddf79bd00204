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


def _could_be_code(value: float, count: int) -> bool:
    return _spelled_like_a_code(value) or (value < 0 and count >= 3 and value == round(value, 2))


def _stands_apart(code: float, low: float, high: float, spans: float) -> bool:
    """Whether the code lies outside the readings, and away from zero, by that many times their range."""
    gap = low - code if code < 0 else code - high
    return gap > spans * (high - low) and gap > abs(code) / 4


def _own_codes(values: np.ndarray) -> list[float]:
    """The codes that one column proves by itself."""
    if not len(values) or not any(_could_be_code(end, 3) for end in (float(values.min()), float(values.max()))):
        return []
    distinct, counts = (array.tolist() for array in np.unique(values, return_counts=True))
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
    credible = _spelled_like_a_code(code) or len(rest) >= _FEWEST_READINGS
    never_negative = code <= -99 and rest[0] >= 0
    return credible and (never_negative or _stands_apart(code, rest[0], rest[-1], spans=1))


def find_codes(columns: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    """Each column's codes: those that it proves, and those of the other columns and the usual ones if far from it."""
    columns = {name: values for name, values in columns.items() if len(values) > _FEWEST_READINGS}
    own = {name: _own_codes(known(values)) for name, values in columns.items()}
    proved = Counter(code for codes in own.values() for code in codes if abs(code) >= 99)
    shared = sorted({*USUAL_CODES, *(code for code, _ in proved.most_common(10))})
    found = {}
    for name, values in columns.items():
        rest = known(values[~coded] if (coded := among(values, [*shared, *own[name]])).any() else values)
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
    if not codes or not (found := among(values, codes)).any():
        return Counter()
    counts = Counter(map(written, values[found].tolist()))
    values[found] = np.nan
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
            names = {word: word if word in ("empty", "other words") else repr(word) for word in counts}
            return ", ".join(f"{count:,} {names[word]}" for word, count in counts.items())

        columns = "; ".join(f"{column}: {words(counts)}" for column, counts in self.items())
        return [f"Missing readings. {columns}."] if self else []
