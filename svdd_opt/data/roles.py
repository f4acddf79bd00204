"""What each column is. A column of numbers is a reading unless its name and its values both say otherwise.

A name speaks through its head, the last word that is no unit or filler: "bearing_time" is a time, "T_bearing" is not.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from svdd_opt.data.cells import as_objects, blanks, known, plain
from svdd_opt.data.labels import says_normal_or_not
from svdd_opt.data.layout import Kind, kind_of
from svdd_opt.data.times import ELAPSED, number_form, stamp_parts

Role = Literal["reading", "category", "time", "label", "weight", "identifier", "counter", "text", "empty", "ignored"]
MOST_LABELS = 30
MOST_CATEGORIES = 30


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TIME_UNITS = _set("s sec secs seconds ms millis us ns min mins minutes h hr hrs hours days")
_FILLERS = _set("utc gmt local unix iso flag code name")
_TIME = _set("time timestamp stamp date datetime epoch elapsed zeit zeitstempel datum")
_CALENDAR = {"year": 2100, "month": 12, "day": 366, "hour": 24, "minute": 60, "second": 60}  # the greatest values
_NUMBERING = _set("id no nr number num serial")
_COUNTER = _NUMBERING | _set("index idx row sample seq key record step cycle cycles scan counter")
_MACHINE = _set("unit machine device asset station run batch lot wafer")
_LABEL = _set("label labels class anomaly anomalous abnormal outlier fault faulty failure attack defect truth")
_LABEL |= {"changepoint"}
_LABEL_ALONE = _set("y target normal")  # "pos_y" and "speed_target" are readings
_REMARK = _set("remark remarks comment comments note notes description message operator user file filename")


@dataclass(frozen=True)
class Roles:
    """Columns that the user names. `features` are learnt from even if they look like time stamps or labels."""

    label: str | None = None
    weights: str | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    reason: str
    doubtful: bool = False


def words_of(name: str) -> list[str]:
    """A name's words up to its head."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=\S)\s*[(\[].*", "", name))
    words = re.findall(r"[^\W\d]+", plain(name)) or [""]
    fillers = _FILLERS | _TIME_UNITS | {"in"} if _TIME.intersection(words) else _FILLERS
    while len(words) > 1 and words[-1] in fillers:
        words.pop()
    return words


def subject_of(name: str) -> list[str]:
    """What a name such as "unit_no" numbers."""
    words = words_of(name)
    return words[:-1] if len(words) > 1 and words[-1] in _NUMBERING else words


def is_label_name(name: str) -> bool:
    words = [word for word in subject_of(name) if word not in ("is", "true", "type")] or [""]
    return words[-1] in _LABEL or (words[0] in _LABEL_ALONE and len(words) == 1)


def is_machine_name(name: str) -> bool:
    """Whether it is "unit" or "pump_unit_no", and not "parts_per_batch"."""
    subject = subject_of(name)
    return subject[-1] in _MACHINE | {"engine", "turbine", "serial"} and (
        len(subject) == 1 or subject != words_of(name)
    )


def is_time_name(name: str) -> bool:
    """Whether the name says "time" and nothing else."""
    return all(word in _TIME | _FILLERS for word in words_of(name))


def kinds_in(cells: np.ndarray) -> Counter[Kind]:
    """What a sample of the filled cells holds."""
    if cells.dtype.kind in "biufmM":
        return Counter([Kind.STAMP if cells.dtype.kind in "mM" else Kind.NUMBER])
    return Counter(kind for kind in map(kind_of, _sample(cells)) if kind is not Kind.NOTHING)


def _sample(cells: np.ndarray) -> list[object]:
    if len(cells) > 500:  # steps of the golden ratio fall in with no period of the rows
        spread = (np.arange(500) * 0.6180339887 % 1 * len(cells)).astype(int)
        cells = cells[spread] if not blanks(cells[spread]).all() else cells[~blanks(cells)][:500]
    return as_objects(cells).tolist()


def main_kind(cells: np.ndarray) -> Kind:
    kinds = kinds_in(cells)
    return next((kind for kind in (Kind.NUMBER, Kind.STAMP) if 2 * kinds[kind] >= kinds.total()), Kind.WORD)


def _one_way(values: np.ndarray) -> bool:
    """Rising or falling throughout, but for fresh starts."""
    fewer, more = sorted((np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])))
    return bool(more >= 2 and 10 * fewer <= more)


def _even_step(values: np.ndarray) -> float:
    """The step by which most rows advance, or 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(values)
        usual = np.median(steps) if len(steps) >= 9 else 0
        return float(usual) if usual and (np.abs(steps - usual) <= 0.01 * abs(usual)).mean() > 0.8 else 0.0


def _in_blocks(values: np.ndarray, distinct: int) -> bool:
    """Whether no value ever returns."""
    return int(np.count_nonzero(values[1:] != values[:-1])) == distinct - 1


def judge_numbers(name: str, values: np.ndarray, nameless: bool, first: bool) -> Column:
    """`nameless`: the name is made up, and so cannot speak against the values."""
    rows, values = len(values), known(values)
    if 2 * len(values) < rows:
        return Column(name, "empty", "over half of its readings are missing" if len(values) else "empty", any(values))
    whole = all((some == some.round()).all() for some in (values[:100], values))
    words, one_way = words_of(name), _one_way(values)
    head, step = words[-1], _even_step(values) if one_way else 0

    dated = number_form(values) != ELAPSED
    if (head in _TIME and (one_way or (dated and len(words) == 1))) or plain(name) in ("timestamp", "date", "datetime"):
        return Column(name, "time", "time stamps", doubtful=not is_time_name(name) and not dated)
    # T is also a temperature, and h a height.
    if all(word in _TIME_UNITS | {"t", "ts"} for word in words) and (step or (one_way and (name == "t" or dated))):
        return Column(name, "time", "time stamps")
    if plain(name) in _CALENDAR and (
        (whole and 0 <= values.min() <= values.max() <= _CALENDAR[plain(name)]) or one_way
    ):
        return Column(name, "time", "time stamps")
    if one_way and whole and dated and values.min() > 1e9 and len(values) >= 20:
        return Column(name, "time", "Unix times, by its values alone", doubtful=True)
    if head in _COUNTER and (step or (one_way and whole and len(words) == 1)) and not is_machine_name(name):
        return Column(name, "counter", "counts the rows")
    if (step and (nameless or first)) or (whole and step == 1 and values[0] in (0, 1)):
        return Column(name, "counter", "counts the rows, by its values alone", doubtful=not nameless)
    if not whole:
        return Column(name, "reading", "numbers")

    distinct = len(pd.unique(values))
    if is_label_name(name) and distinct <= MOST_LABELS:
        return Column(name, "label", "looks like a label; to use it, pass --label", doubtful=True)
    numbering = head in _NUMBERING or plain(name).startswith("unnamed") or (head in _COUNTER and len(words) == 1)
    if head == "id" or (numbering and (distinct == len(values) or one_way)):
        return Column(name, "identifier", "identifiers", distinct < len(values) and not _in_blocks(values, distinct))
    flag = distinct <= 2 and values.min() >= -1 and values.max() <= 1
    if is_machine_name(name) and not (flag and values.min() < 1):  # "run" may say whether it runs
        recurring = subject_of(name)[-1] in _MACHINE and 5 * distinct <= len(values)
        if _in_blocks(values, distinct) or recurring:
            return Column(name, "identifier", "numbers the machines or runs", not _in_blocks(values, distinct))
    if flag and (distinct == 2 or plain(name).endswith("flag")):
        return Column(name, "reading", "only 0/1 or 1/-1; if it is a label, pass it as --label", doubtful=True)
    return Column(name, "reading", "numbers")


def judge_text(name: str, codes: np.ndarray, distinct: Sequence[str]) -> Column:
    """`codes` are places among the `distinct` spellings, and -1 where missing."""
    filled = codes[codes >= 0]
    counts, head = np.bincount(filled), words_of(name)[-1]
    verdicts = counts[[says_normal_or_not(value) for value in distinct]].sum() if len(distinct) <= MOST_LABELS else 0
    if len(distinct) <= MOST_LABELS and (is_label_name(name) or (2 * verdicts > len(filled) and head not in _REMARK)):
        return Column(name, "label", "looks like a label; to use it, pass --label", doubtful=True)
    if head in _NUMBERING or is_machine_name(name) or (len(distinct) >= 5 and _in_blocks(filled, len(distinct))):
        return Column(name, "identifier", "identifiers")
    # The share of values seen once estimates how often a later row will bring a new one, and alarm for it.
    once = np.count_nonzero(counts == 1)
    few = len(distinct) - once >= 2 and len(distinct) <= min(MOST_CATEGORIES, len(filled) / 5)
    if few and head not in _REMARK and 2 * len(filled) >= len(codes):
        if once <= max(1, len(filled) / 200):
            return Column(name, "category", "a few values that recur")
        return Column(name, "text", "too many values occur only once; --feature makes it a category", doubtful=True)
    return Column(name, "text", "text")


def choose_time(candidates: Mapping[str, np.ndarray]) -> list[str]:
    """Of the columns that hold times, those that together make a row's time stamp, as `Clock.read` takes them."""
    named = {plain(name): name for name in candidates}
    calendar = [named.get(part) for part in _CALENDAR] + [None]
    dates: list[str] = []
    clocks: list[str] = []
    both: list[str] = []
    for name, cells in candidates.items():
        if cells.dtype.kind == "M":
            known = cells[~np.isnat(cells)][:1000]
            date, clock = True, bool((known != known.astype("M8[D]")).any())
        elif main_kind(cells) is Kind.STAMP:
            date, clock = np.any([stamp_parts(cell) for cell in _sample(cells)[:50]], axis=0)
        else:
            date, clock = plain(name) in ("date", "datum"), False
        (both if date and clock else dates if date else clocks if clock else []).append(name)
    clocks += [name for name in dates[1:] if plain(name) in ("time", "zeit")]  # 18.30.00 looks like a date
    if dates and clocks and not both:
        return [dates[0], clocks[0]]
    if calendar.index(None) >= 3 and not both:
        return [name for name in calendar[: calendar.index(None)] if name]
    others = sorted(set(candidates) - set(calendar), key=lambda name: (not is_time_name(name), name))
    ranked = [*both, *clocks, *dates, *others]
    # A date that is the same in every row is that of the export.
    return sorted(ranked, key=lambda name: len(set(_sample(candidates[name]))) == 1)[:1]


def sentences(columns: Sequence[Column]) -> list[str]:
    """Every column with its role, the doubtful ones first."""
    groups: dict[tuple[bool, Role, str], list[str]] = {}
    for column in columns:
        groups.setdefault((column.doubtful, column.role, column.reason), []).append(column.name)
    lines = []
    for (doubtful, role, reason), names in groups.items():
        start = {
            "reading": f"Learning from {len(names):,} column(s)" + (f" ({reason})" if reason != "numbers" else ""),
            "category": f"Categories ({reason})",
        }.get(role, f"Not learnt from ({reason})")
        lines.append(f"{'Please check. ' if doubtful else ''}{start}: {', '.join(names)}.")
    return lines
