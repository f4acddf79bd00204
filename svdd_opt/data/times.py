"""Time stamps in any usual spelling."""

import datetime
import re
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np
import pandas as pd
from dateutil import parser

from svdd_opt.data.cells import as_objects, read_numbers, runs_of, texts

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"([a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d{{4}}-\d\d|\d{{8}}"
    rf"|(\d{{1,4}}\.?[-/ ]?{_MONTH}[-/ ,]*|{_MONTH}[-/ ]+\d\d?[-/ ,]+)\d{{1,4}})",
    re.IGNORECASE,
)
# After a date, and only there, the parts of a clock time may also be set apart by points, or by nothing.
_CLOCK = re.compile(
    r"(?:^\s*(?=\d+:)|[,\s]+(?=\d\d?[:.]\d\d)|(?<=\d)[T_])(?P<hour>\d+?)[:.]?(?P<minute>\d\d)"
    r"(?:[:.]?(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?(?![\d:.])\s*(?P<half>[ap]\.?m\.?)?"
    r"\s*(?:[a-z]{1,4}\b)?\s*(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?",
    re.IGNORECASE,
)
_HOUR = re.compile(r"(?:(?<=\d[-/.]\d\d)|(?<=\d[-/.]\d{4})) +(?P<hour>\d\d?)$")
_SECONDS = {"hour": 3600, "minute": 60, "second": 1, "zone_hour": -3600, "zone_minute": -60}
_LONGEST = 48  # characters of a time stamp
_AT_ONCE = 20_000  # cells, which then stay in the processor's cache
_DAY = 86_400
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_OF_1970 = 25_569
_UNIX_UNITS = ("s", "ms", "us", "ns")
ELAPSED = "elapsed"
FORMS = (ELAPSED, "serial", *_UNIX_UNITS, *_COMPACT.values())


@lru_cache(1000)
def _shape(pattern: str) -> tuple[bool, re.Match[str] | None] | None:
    """For a cell with its digits made zeros: whether it has a date, and its clock time. None if it is no time stamp."""
    clock = _CLOCK.search(pattern) or _HOUR.search(pattern)
    date = (f"{pattern[: clock.start()]} {pattern[clock.end() :]}" if clock else pattern).strip()
    return (bool(date), clock) if _DATE.fullmatch(date) or (clock and not date) else None


def stamp_parts(cell: object) -> tuple[bool, bool]:
    """Whether the cell holds a date, and whether it holds a clock time."""
    text = str(cell).strip()
    shape = _shape(re.sub(r"\d", "0", text)) if len(text) <= _LONGEST and not text.isdecimal() else None
    return (shape[0], shape[1] is not None) if shape else (False, False)


def is_stamp(cell: object) -> bool:
    return isinstance(cell, datetime.timedelta) or any(stamp_parts(cell))


@lru_cache(10_000)
def _days(date: bytes) -> tuple[float, float]:
    """Days since 1970, if the month comes first and if the day does; NaN where it cannot."""
    text, days = date.decode().strip(), []
    ordered = re.search(r"(?<!\d)(\d\d?)[-/.]\d\d?[-/.]\d\d", text) if not re.match(r"\D*\d{4}", text) else None
    for day_first in (False, True):
        try:
            day = parser.parse(text, default=datetime.datetime(1970, 1, 1), dayfirst=day_first and bool(ordered))
            fits = not ordered or int(ordered[1]) == (day.day if day_first else day.month)
            days.append(float((day - datetime.datetime(1970, 1, 1)).days) if fits else np.nan)
        except (ValueError, OverflowError):
            days.append(np.nan)
    return days[0], days[1]


def _read_text(cells: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Each cell's day under both orders (None if no cell has a date), and its seconds into that day.

    Cells that differ in their digits alone are read together. That is five times as fast as a format string,
    and a column may mix spellings.
    """
    if len(cells) > _AT_ONCE:
        pieces = [_read_text(cells[start : start + _AT_ONCE]) for start in range(0, len(cells), _AT_ONCE)]
        filled = [np.full((len(seconds), 2), np.nan) if days is None else days for days, seconds in pieces]
        dated = any(days is not None for days, _ in pieces)
        return np.concatenate(filled) if dated else None, np.concatenate([seconds for _, seconds in pieces])
    try:
        raw = cells if cells.dtype.kind == "S" else cells.astype(f"S{_LONGEST}")
    except UnicodeError:
        return _read_text(np.array([" ".join(cell.split()).encode("ascii", "replace") for cell in texts(cells)]))
    kind = f"S{max(np.strings.str_len(raw).max(), 1)}"
    characters = raw.astype(kind).view(np.uint8).reshape(len(raw), -1)
    digits = characters - np.uint8(ord("0"))
    codes, patterns = runs_of((characters - digits * (digits < 10)).view(kind)[:, 0])
    days, seconds, dated = np.full((len(raw), 2), np.nan), np.full(len(raw), np.nan), False
    for code, pattern in enumerate(patterns):
        if (shape := _shape(pattern.decode())) is None:
            continue
        rows = np.flatnonzero(codes == code) if len(patterns) > 1 else slice(None)
        has_date, clock = shape
        seconds[rows] = _clock_seconds(clock, digits[rows], has_date) if clock else 0
        if has_date:
            date, dated = characters[rows].copy(), True
            date[:, slice(*clock.span()) if clock else slice(0)] = ord(" ")
            places, dates = runs_of(date.view(kind)[:, 0])
            days[rows] = np.array([_days(text) for text in dates])[places]
    return days if dated else None, seconds


def _clock_seconds(clock: re.Match[str], digits: np.ndarray, has_date: bool) -> np.ndarray:
    def field(name: str) -> np.ndarray:
        start, end = clock.span(name)
        return reduce(lambda number, digit: 10 * number + digit, digits.T[start + 1 : end], digits[:, start] * 1.0)

    given = {name: text for name, text in clock.groupdict().items() if text}
    parts = {name: field(name) for name in _SECONDS if name in given}
    valid = (
        (parts.get("minute", 0) < 60) & (parts.get("second", 0) <= 60) & (parts["hour"] <= (24 if has_date else np.inf))
    )
    if "half" in given:
        parts["hour"] = parts["hour"] % 12 + 12 * (clock["half"][0] in "pP")
    west = given.get("sign") == "-"
    total = sum(value * _SECONDS[name] * (-1 if west and "zone" in name else 1) for name, value in parts.items())
    fraction = field("fraction") / 10 ** len(clock["fraction"]) if "fraction" in given else 0
    return np.where(valid, total + fraction, np.nan)


def number_form(values: np.ndarray) -> str:
    """What numbers under a time name stand for: a compact date's format, a Unix unit, "serial" or elapsed time."""
    known = values[np.flatnonzero(np.isfinite(values))[:1000]]
    if not len(known):
        return ELAPSED
    whole, first = bool((known == known.round()).all()), float(known[0])
    compact = _COMPACT.get(len(str(int(first))))
    if whole and compact and 1990 <= int(str(int(first))[:4]) < 2100 and not np.isnat(_dates(known, compact)).any():
        return compact
    for power, unit in enumerate(_UNIX_UNITS):
        if 5e8 < first / 1000**power < 4e9:  # 1985 to 2096
            return unit
    if known.min() > 32_000 and known.max() < 60_000 and (not whole or np.abs(np.diff(known)).max(initial=0) <= 31):
        return "serial"  # days of 1987 to 2064
    return ELAPSED


def _dates(values: np.ndarray, form: str) -> np.ndarray:
    if form in _COMPACT.values():
        return pd.to_datetime(texts(values), format=form, errors="coerce").as_unit("us").to_numpy()
    if form == "serial":  # a spreadsheet keeps milliseconds
        return _as_times(((values - _SERIAL_OF_1970) * _DAY).round(3))
    return _as_times(values / 1000 ** _UNIX_UNITS.index(form))


def _as_times(seconds: np.ndarray, unit: str = "M8[us]") -> np.ndarray:
    return np.where(np.abs(seconds) < 1e12, (seconds * 1e6).round(), np.nan).astype(unit)


def in_seconds(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s") if times.dtype.kind == "M" else times


class Clock:
    """Reads the time columns of one file, part after part. `day_first` and `form` are what it has found so far."""

    def __init__(self, day_first: bool | None = None, form: str | None = None) -> None:
        self.day_first, self.form = day_first, form
        self._as_text: bool | None = None
        self._dated = False
        self.guess: str | None = None  # a sentence, while the order of day and month rests on custom alone
        self._last_days, self._last_clock, self._midnights = np.full((1, 2), np.nan), np.nan, 0

    def read(self, columns: Sequence[np.ndarray], decimal: str | None) -> np.ndarray:
        """One column; or a date and a clock time; or year, month, day and perhaps hour, minute and second."""
        first = columns[0]
        if len(columns) > 2:
            names = ("year", "month", "day", "hour", "minute", "second")
            parts = {name: read_numbers(cells, decimal).values for name, cells in zip(names, columns, strict=False)}
            return pd.to_datetime(pd.DataFrame(parts), errors="coerce").dt.as_unit("us").to_numpy()
        if first.dtype.kind in "mM":
            times = first.astype("M8[us]") if first.dtype.kind == "M" else first / np.timedelta64(1, "s")
        elif self._is_text(first, decimal):
            times = self._read_stamps(first)
        else:
            values = read_numbers(first, decimal).values
            self.form = self.form or number_form(values)
            times = values if self.form == ELAPSED else _dates(values, self.form)
        if len(columns) == 2 and times.dtype.kind == "M":
            days, seconds = _read_text(columns[1])
            if days is not None:  # 18.30.00 is a clock time only after a date
                seconds = _read_text(
                    np.array([f"1970-01-01 {text or '?'}" for text in texts(columns[1])], dtype=object)
                )[1]
            return times + _as_times(seconds, "m8[us]")
        return times

    def _is_text(self, cells: np.ndarray, decimal: str | None) -> bool:
        if self._as_text is None:
            sample = as_objects(cells[:: max(1, len(cells) // 100)])
            if (stamps := any(map(is_stamp, sample.tolist()))) or np.isfinite(
                read_numbers(sample, decimal).values
            ).any():
                self._as_text = stamps
        return self.form is None if self._as_text is None else self._as_text

    def _read_stamps(self, cells: np.ndarray) -> np.ndarray:
        days, seconds = _read_text(cells)
        if days is not None:
            self._dated = True
            return _as_times(self._in_order(days, cells) * _DAY) + _as_times(seconds, "m8[us]")
        known = np.flatnonzero(np.isfinite(seconds))
        if self._dated or self._as_text is None:
            return np.full(len(cells), "NaT", dtype="M8[us]")
        if len(known):  # a clock without a date falls back at midnight
            midnights = self._midnights + np.cumsum(np.diff(seconds[known], prepend=self._last_clock) < -_DAY / 2)
            self._last_clock, self._midnights = seconds[known[-1]], midnights[-1]
            seconds[known] += _DAY * midnights
        return seconds

    def _in_order(self, days: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """01/02/2026: the order is the one under which more cells are dates, and then time makes the smaller leaps."""
        if np.array_equal(*days.view(np.int64).T):
            self._last_days = days[-1:]
            return days[:, 0]
        leaps = np.nan_to_num(np.abs(np.diff(days, axis=0, prepend=self._last_days))).max(axis=0)
        month_first, day_first = zip(np.isnan(days).sum(axis=0), leaps, strict=True)
        self._last_days = days[-1:]
        if month_first != day_first:
            self.day_first = bool(day_first < month_first)
        if self.day_first is not None:
            self.guess = None
            return days[:, int(self.day_first)]
        example = texts(cells[:1])[0]
        by_custom = not re.match(r"\s*\d+/", example)  # only with slashes does the month come first anywhere
        self.guess = f"In {example!r}, the {'day' if by_custom else 'month'} is taken to come first."
        return days[:, int(by_custom)]
