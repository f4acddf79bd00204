"""What each column is. A column of numbers is a reading unless its name and its values both say otherwise.

A name speaks through its head, the last word that is no unit or filler: "bearing_time" is a time, "T_bearing" is not.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np
import pandas as pd

from svdd_opt.data.cells import known, plain, sample
from svdd_opt.data.labels import says_normal_or_not
from svdd_opt.data.layout import Kind, kind_of
from svdd_opt.data.times import ELAPSED, number_form, stamp_parts

Role = Literal["reading", "category", "time", "label", "weight", "identifier", "counter", "text", "empty", "ignored"]
MOST_LABELS = 30
MOST_CATEGORIES = 30
AS_ASKED = "as asked"
_LOOKS_LIKE_A_LABEL = "looks like a label; to use it, pass --label"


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
    return Counter(kind for kind in map(kind_of, sample(cells)) if kind is not Kind.NOTHING)


def main_kind(cells: np.ndarray) -> Kind:
    kinds = kinds_in(cells)
    return next((kind for kind in (Kind.NUMBER, Kind.STAMP) if 2 * kinds[kind] >= kinds.total()), Kind.WORD)


def _whole(values: np.ndarray) -> bool:
    return all((some == some.round()).all() for some in (values[:100], values))  # the first rows settle most columns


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


def _is_time(name: str, values: np.ndarray, one_way: bool, stepped: bool) -> bool:
    words, dated = words_of(name), number_form(values) != ELAPSED
    # T is also a temperature, and h a height, so these need better evidence.
    abbreviated = set(words) <= _TIME_UNITS | {"t", "ts"} and (stepped or dated or name == "t")
    greatest = _CALENDAR.get(plain(name))
    return (
        (one_way and (words[-1] in _TIME or plain(name) in _CALENDAR or abbreviated))
        or (dated and is_time_name(name))
        or plain(name) in ("timestamp", "date", "datetime")
        or (greatest is not None and _whole(values) and 0 <= values.min() <= values.max() <= greatest)
    )


def judge_numbers(name: str, values: np.ndarray, nameless: bool, first: bool) -> Column:
    """`nameless`: the name is made up, and so cannot speak against the values."""
    rows, values = len(values), known(values)
    if 2 * len(values) < rows:
        return Column(name, "empty", "over half of its readings are missing" if len(values) else "empty", any(values))
    whole, one_way = _whole(values), _one_way(values)
    words, step = words_of(name), _even_step(values) if one_way else 0
    counting = words[-1] in _COUNTER and not is_machine_name(name)

    if _is_time(name, values, one_way, bool(step)):
        return Column(name, "time", "time stamps", doubtful=len(words) > 1 and not is_time_name(name))
    if one_way and whole and len(values) >= 20 and values.min() > 1e9 and number_form(values) != ELAPSED:
        return Column(name, "time", "Unix times, by its values alone", doubtful=True)
    if counting and (step or (one_way and whole and len(words) == 1)):
        return Column(name, "counter", "counts the rows")
    if (step and (nameless or first)) or (whole and step == 1 and values[0] in (0, 1)):
        return Column(name, "counter", "counts the rows, by its values alone", doubtful=not nameless)
    return _judge_whole_numbers(name, values, one_way) if whole else Column(name, "reading", "numbers")


def _judge_whole_numbers(name: str, values: np.ndarray, one_way: bool) -> Column:
    words, distinct = words_of(name), len(pd.unique(values))
    in_blocks, flag = _in_blocks(values, distinct), distinct <= 2 and np.abs(values).max() <= 1
    numbering = words[-1] in _NUMBERING or plain(name).startswith("unnamed") or " ".join(words) in _COUNTER
    # "run" may say whether it runs, and "engine" may be a temperature.
    machine = is_machine_name(name) and not (flag and values.min() < 1)
    recurring = subject_of(name)[-1] in _MACHINE and 5 * distinct <= len(values)

    if is_label_name(name) and distinct <= MOST_LABELS:
        return Column(name, "label", _LOOKS_LIKE_A_LABEL, doubtful=True)
    if words[-1] == "id" or (numbering and (distinct == len(values) or one_way)):
        return Column(name, "identifier", "identifiers", doubtful=not in_blocks)
    if machine and (in_blocks or recurring):
        return Column(name, "identifier", "the number of a machine or run", doubtful=not in_blocks)
    if flag and (distinct == 2 or plain(name).endswith("flag")):
        return Column(name, "reading", "only 0/1 or 1/-1; if it is a label, pass it as --label", doubtful=True)
    return Column(name, "reading", "numbers")


def judge_text(name: str, codes: np.ndarray, distinct: Sequence[str]) -> Column:
    """`codes` are places among the `distinct` spellings, and -1 where missing."""
    filled = codes[codes >= 0]
    counts, head = np.bincount(filled), words_of(name)[-1]
    if len(distinct) <= MOST_LABELS:
        verdicts = counts[[says_normal_or_not(value) for value in distinct]].sum()
        if is_label_name(name) or (2 * verdicts > len(filled) and head not in _REMARK):
            return Column(name, "label", _LOOKS_LIKE_A_LABEL, doubtful=True)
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


def _date_and_clock(name: str, cells: np.ndarray) -> tuple[bool, bool]:
    """Whether a column of times holds dates, and whether it holds clock times."""
    if cells.dtype.kind == "M":
        return True, bool((cells > cells.astype("M8[D]")).any())
    date, clock = np.any([stamp_parts(cell) for cell in sample(cells, 50)], axis=0).tolist()
    return date or (plain(name) in ("date", "datum") and not clock), clock


def choose_time(candidates: Mapping[str, np.ndarray]) -> list[str]:
    """Of the columns that hold times, those that together make a row's time stamp, as `Clock.read` takes them."""
    holding = defaultdict(list)
    for name, cells in candidates.items():
        holding[_date_and_clock(name, cells)].append(name)
    both, dates, clocks = holding[True, True], holding[True, False], holding[False, True]
    clocks += [name for name in dates[1:] if plain(name) in ("time", "zeit")]  # 18.30.00 looks like a date
    named = {plain(name): name for name in candidates}
    calendar = [named[part] for part in takewhile(named.__contains__, _CALENDAR)]
    if dates and clocks and not both:
        return [dates[0], clocks[0]]
    if len(calendar) >= 3 and not both:
        return calendar
    numbers = [name for name in holding[False, False] if plain(name) not in _CALENDAR]
    ranked = [*both, *clocks, *dates, *sorted(numbers, key=is_time_name, reverse=True)]
    # A date that is the same in every row is that of the export.
    return sorted(ranked, key=lambda name: len(set(sample(candidates[name]))) == 1)[:1]


def sentences(columns: Sequence[Column]) -> list[str]:
    """Every column with its role, the doubtful ones first."""
    groups: dict[tuple[bool, Role, str], list[str]] = {}
    for column in columns:
        groups.setdefault((column.doubtful, column.role, column.reason), []).append(column.name)
    lines = []
    for (doubtful, role, reason), names in groups.items():
        start = {
            "reading": f"Learning from {len(names):,} column(s)" + (f" ({reason})" if reason != "numbers" else ""),
            "category": f"{'Categories' if reason == AS_ASKED else 'Possible categories'} ({reason})",
        }.get(role, f"Not learnt from ({reason})")
        lines.append(f"{'Please check. ' if doubtful else ''}{start}: {', '.join(names)}.")
    return lines
