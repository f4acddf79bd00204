"""Time stamps in any usual spelling."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce

import numpy as np
import pandas as pd
from dateutil import parser

from svdd_opt.data.cells import is_number, read_numbers, runs_of, sample, split_unit, texts

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"([a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d{{4}}-\d\d|\d{{8}}"
    rf"|(\d{{1,4}}\.?[-/ ]?{_MONTH}[-/ ,]*|{_MONTH}[-/ ]+\d\d?[-/ ,]+)\d{{1,4}})",
    re.IGNORECASE,
)
# After a date, and only there, an hour may stand alone, and the parts may be set apart by points or by nothing.
_CLOCK = re.compile(
    r"(?:^\s*(?=\d+:)|[,\s]+(?=\d\d?[:.]\d\d)|(?<=\d)[T_](?=\d\d[\d:.])|"
    r"(?<=[-/.]\d\d) (?=\d\d?$)|(?<=[-/.]\d{4}) (?=\d\d?$))"
    r"(?P<hour>\d+?)(?:[:.]?(?P<minute>\d\d)|$)"
    r"(?:[:.]?(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?(?![\d:.])\s*(?P<half>[ap]\.?m\.?)?"
    r"\s*(?:[a-z]{1,4}\b)?\s*(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?",
    re.IGNORECASE,
)
_FIELDS = ("hour", "minute", "second", "fraction", "zone_hour", "zone_minute")
_LONGEST = 48  # characters of a time stamp
_AT_ONCE = 20_000  # cells, which then stay in the processor's cache
_DAY = 86_400
_EPOCH = datetime.datetime(1970, 1, 1)
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_OF_1970 = 25_569
_UNIX_UNITS = ("s", "ms", "us", "ns")
ELAPSED = "elapsed"
FORMS = (ELAPSED, "serial", *_UNIX_UNITS, *_COMPACT.values())


@lru_cache(1000)
def _shape(pattern: str) -> tuple[bool, re.Match[str] | None]:
    """For a cell with its digits made zeros: whether it is a time stamp with a date, and its clock time if any."""
    clock = _CLOCK.search(pattern)
    date = (f"{pattern[: clock.start()]} {pattern[clock.end() :]}" if clock else pattern).strip()
    return (bool(date), clock) if not date or _DATE.fullmatch(date) else (False, None)


def stamp_parts(cell: object) -> tuple[bool, bool]:
    """Whether the cell holds a date, and whether it holds a clock time."""
    text = str(cell).strip()
    if len(text) > _LONGEST or text.isdecimal():
        return False, False
    date, clock = _shape(re.sub(r"\d", "0", text))
    return date, clock is not None


def is_stamp(cell: object) -> bool:
    return isinstance(cell, datetime.timedelta) or any(stamp_parts(cell))


@lru_cache(10_000)
def _days(date: bytes) -> tuple[float, float]:
    """Days since 1970, if the month comes first and if the day does; NaN where it cannot."""
    text, days = date.decode().strip(), [np.nan, np.nan]
    unclear = re.match(r"\D*(\d\d?)[-/.]\d\d?[-/.]\d\d", text)
    for day_first in (False, True):
        with suppress(ValueError, OverflowError):
            day = parser.parse(text, default=_EPOCH, dayfirst=day_first and bool(unclear))
            if not unclear or int(unclear[1]) == (day.month, day.day)[day_first]:  # the library swaps what does not fit
                days[day_first] = (day - _EPOCH).days
    return days[0], days[1]


def _as_bytes(cells: np.ndarray) -> np.ndarray:
    try:
        return cells if cells.dtype.kind == "S" else cells.astype(f"S{_LONGEST}")
    except UnicodeError:
        return np.array([" ".join(cell.split()).encode("ascii", "replace") for cell in texts(cells)])


def _read_text(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's day under both orders, and its seconds into that day; NaN where it has none."""
    pieces = [_read_piece(_as_bytes(cells[start : start + _AT_ONCE])) for start in range(0, len(cells), _AT_ONCE)]
    return np.concatenate([days for days, _ in pieces]), np.concatenate([seconds for _, seconds in pieces])


def _read_piece(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cells that differ in their digits alone are read together, and each distinct date once.

    That is five times as fast as pandas with a format string, and a column may mix spellings.
    """
    kind = f"S{max(np.strings.str_len(raw).max(), 1)}"
    characters = raw.astype(kind).view(np.uint8).reshape(len(raw), -1)
    digits = characters - np.uint8(ord("0"))
    codes, patterns = runs_of((characters - digits * (digits < 10)).view(kind)[:, 0])
    days, seconds = np.full((len(raw), 2), np.nan), np.full(len(raw), np.nan)
    for code, pattern in enumerate(patterns):
        has_date, clock = _shape(pattern.decode())
        rows = np.flatnonzero(codes == code) if len(patterns) > 1 else slice(None)
        date = characters[rows].copy()
        if clock:
            seconds[rows] = _clock_seconds(clock, digits[rows], has_date)
            date[:, clock.start() : clock.end()] = ord(" ")
        if has_date:
            places, dates = runs_of(date.view(kind)[:, 0])
            days[rows] = np.array([_days(text) for text in dates])[places]
            seconds[rows] = seconds[rows] if clock else 0
    return days, seconds


def _clock_seconds(clock: re.Match[str], digits: np.ndarray, has_date: bool) -> np.ndarray:
    def field(name: str) -> np.ndarray:
        """Zero if the stamps have no such field."""
        return reduce(lambda number, digit: 10 * number + digit, digits.T[slice(*clock.span(name))], np.zeros(1))

    hour, minute, second, fraction, zone_hour, zone_minute = map(field, _FIELDS)
    valid = (minute < 60) & (second <= 60) & ((hour <= 24) | (not has_date))  # a time without a date may be elapsed
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"][0] in "pP")
    zone = (-1 if clock["sign"] == "-" else 1) * (3600 * zone_hour + 60 * zone_minute)
    second = second + fraction / 10 ** len(clock["fraction"] or "")
    return np.where(valid, 3600 * hour + 60 * minute + second - zone, np.nan)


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


def _written_as(cells: np.ndarray) -> str | None:
    some = sample(cells, 100)
    stamps = list(map(stamp_parts, some))
    found = {
        "dates": any(date for date, _ in stamps),
        "clocks": any(clock for _, clock in stamps),
        "numbers": any(is_number(split_unit(cell)[0]) for cell in some),
    }
    return next(filter(found.get, found), None)


class Clock:
    """Reads the time columns of one file, part after part. `day_first` and `form` are what it has found so far."""

    def __init__(self, day_first: bool | None = None, form: str | None = None) -> None:
        self.day_first, self.form = day_first, form
        self._written: str | None = None  # "dates", "clocks" or "numbers", once a cell has shown it
        self.notes: list[str] = []  # while the order of day and month rests on custom alone
        self._last_days, self._last_clock, self._midnights = np.full((1, 2), np.nan), np.nan, 0

    def read(self, columns: Sequence[np.ndarray], decimal: str | None) -> np.ndarray:
        """One column; or a date and a clock time; or year, month, day and perhaps hour, minute and second."""
        first = columns[0]
        if len(columns) > 2:
            names = ("year", "month", "day", "hour", "minute", "second")
            parts = {name: read_numbers(cells, decimal).values for name, cells in zip(names, columns, strict=False)}
            return pd.to_datetime(pd.DataFrame(parts), errors="coerce").dt.as_unit("us").to_numpy()
        times = self._read_column(first, decimal)
        if len(columns) == 1 or times.dtype.kind != "M":
            return times
        clocks = _as_bytes(columns[1])
        if _written_as(columns[1]) == "dates":  # 18.30.00 looks like one
            clocks = np.strings.replace(clocks, b".", b":")
            if _written_as(clocks) != "clocks":  # a time of its own, such as an end beside a start
                return times
        return times + _as_times(_read_text(clocks)[1], "m8[us]")

    def _read_column(self, cells: np.ndarray, decimal: str | None) -> np.ndarray:
        if cells.dtype.kind in "mM":
            return cells.astype("M8[us]") if cells.dtype.kind == "M" else cells / np.timedelta64(1, "s")
        self._written = self._written or _written_as(cells)
        if self._written == "numbers" or (self._written is None and self.form):
            values = read_numbers(cells, decimal).values
            self.form = self.form or number_form(values)
            return values if self.form == ELAPSED else _dates(values, self.form)
        days, seconds = _read_text(cells)
        if self._written != "clocks":
            return _as_times(self._in_order(days, cells) * _DAY) + _as_times(seconds, "m8[us]")
        known = np.flatnonzero(np.isfinite(seconds))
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
            self.notes = []
            return days[:, int(self.day_first)]
        example = texts(cells[:1])[0]
        by_custom = not re.match(r"\s*\d+/", example)  # only with slashes does the month come first anywhere
        self.notes = [f"In {example!r}, the {'day' if by_custom else 'month'} is taken to come first."]
        return days[:, int(by_custom)]
