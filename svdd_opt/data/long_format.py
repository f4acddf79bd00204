"""Long files, with a line for each time, tag and value, as tables with a column for each tag.

Readings are taken in order of time. A row takes them until a tag comes again, or until three quarters of the fastest
tag's usual interval have passed. A tag without a reading in the row keeps its last one for as long as it is usually
silent, and is missing after that.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svdd_opt.data.cells import as_objects, distinct_cells, plain, read_numbers, written
from svdd_opt.data.layout import Kind
from svdd_opt.data.roles import (
    choose_time,
    is_label_name,
    is_machine_name,
    judge_numbers,
    main_kind,
    subject_of,
)
from svdd_opt.data.source import Part, Source, check_cells, check_width
from svdd_opt.data.times import Clock, in_seconds

_TAG_NAMES = {"tag", "tagname", "sensor", "variable", "channel", "signal", "parameter", "point", "metric", "name"}
_VALUE_NAMES = {"value", "val", "reading", "wert"}
MOST_LONG_COLUMNS = 12
_ROW_SHARE = 0.75  # of the fastest tag's interval: enough for a slow scan, and short of the next one
_USUAL_SILENCE = 0.95  # the quantile of a tag's intervals


@dataclass(frozen=True)
class LongFormat:
    time: tuple[str, ...]
    tag: str
    value: str
    step: float  # the fastest tag's usual interval, in seconds or the unit of elapsed time
    silences: dict[str, float]  # by tag: how long its last reading stays valid


def merged(formats: Sequence[LongFormat]) -> LongFormat | None:
    """The first file's format, with the tags of all files."""
    silences = {tag: silence for long in formats for tag, silence in long.silences.items()}
    return replace(formats[0], silences=silences) if formats else None


def find_long_format(source: Source, cells: Part, spoken_for: Collection[int] = ()) -> LongFormat | None:
    """The format of a whole file with one column of readings, and tags that are named so or that share time stamps."""
    columns = {name: cells.columns[place] for place, name in enumerate(source.names) if place not in spoken_for}
    could_tag = (subject_of(name)[-1] in _TAG_NAMES or main_kind(columns[name]) is Kind.WORD for name in columns)
    if len(columns) > MOST_LONG_COLUMNS or not any(could_tag):
        return None
    roles = {name: _part_played(name, column, source) for name, column in columns.items()}

    def playing(role: str) -> list[str]:
        return [name for name in columns if roles[name] == role]

    # Tags that say ON and OFF may outnumber the others, and a numeric quality may stand beside the value.
    named = [name for name in columns if subject_of(name)[-1] in _VALUE_NAMES]
    values = named if named and playing("tag") else playing("reading")
    if len(values) != 1 or not (time := choose_time({name: columns[name] for name in playing("time")})):
        return None
    seconds = in_seconds(Clock().read([columns[name] for name in time], source.decimal))
    for tag in (name for name in playing("tag") + playing("words") if name not in values):
        codes, tags = _tags(columns[tag])
        pairs = pd.DataFrame({"tag": codes, "time": seconds})
        shared = pairs["time"].nunique() <= 0.75 * len(pairs) and pairs.duplicated().mean() < 0.01
        if 2 <= len(tags) <= len(cells) / 2 and (roles[tag] == "tag" or shared):
            check_width(len(tags))
            intervals = pairs.drop_duplicates().sort_values("time").groupby("tag")["time"].diff().dropna()
            by_tag = intervals.groupby(pairs["tag"])
            step = float(min(by_tag.median(), default=1))
            usual = by_tag.quantile(_USUAL_SILENCE, interpolation="lower")
            silences = {name: float(usual.get(code, step)) for code, name in enumerate(tags)}
            return LongFormat(tuple(time), tag, values[0], step, silences)
    return None


def _part_played(name: str, cells: np.ndarray, source: Source) -> str:
    """The column's role, or "tag" if its name says so, or "words" if it could hold tags."""
    kind = main_kind(cells)
    if subject_of(name)[-1] in _TAG_NAMES:
        return "tag"
    if kind is Kind.NUMBER:
        return judge_numbers(name, read_numbers(cells, source.decimal).values, not source.named, first=False).role
    if kind is Kind.STAMP:
        return "time"
    return "identifier" if is_label_name(name) or is_machine_name(name) else "words"


def _tags(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each cell's tag as a number, -1 if it has none, and each tag as it was first spelled."""
    codes, distinct = distinct_cells(cells)
    spelled: dict[str, str] = {}
    keys = [spelled.setdefault(plain(text), " ".join(text.split())) for text in map(written, distinct)]
    places = {name: place for place, name in enumerate(filter(None, spelled.values()))}
    return np.array([places.get(key, -1) for key in keys], dtype=int)[codes], list(places)


def widen(source: Source, long: LongFormat, parts: Iterator[Part], kept: Sequence[int] = ()) -> Iterator[Part]:
    """Give `source` the wide table's names, and return that table's rows. The columns at `kept` come along."""
    time = [source.place_of(name, "time") for name in long.time]
    tag, value = source.place_of(long.tag, "tag"), source.place_of(long.value, "value")
    unused = [name for place, name in enumerate(source.names) if place not in (*time, tag, value, *kept)]
    source.notes.append(
        f"Each {long.tag!r} became a column of its {long.value!r}. Readings less than {_ROW_SHARE * long.step:g} s "
        "apart share a row, and a slower tag keeps its last reading for as long as it is usually silent."
        + (f" Not used: {', '.join(unused)}." if unused else "")
    )
    source.names, source.named = [*(source.names[place] for place in (*time, *kept)), *long.silences], True
    return _Widener(source, long, [*time, *kept], tag, value).parts(parts)


class _Widener:
    def __init__(self, source: Source, long: LongFormat, carried: list[int], tag: int, value: int) -> None:
        self._source, self._long, self._carried, self._tag, self._value = source, long, carried, tag, value
        self._clock, self._places = Clock(), {plain(name): place for place, name in enumerate(long.silences)}
        self._valid_for = [silence - long.step / 2 for silence in long.silences.values()]
        self._last: list[tuple[float, object]] = [(-math.inf, "")] * len(long.silences)  # each tag's time and cell
        # The open row: its time, its row number and carried cells, and the tags that it has.
        self._start, self._opening, self._seen = -math.inf, list[object](), set[int]()
        self._done: list[list[object]] = []

    def parts(self, parts: Iterator[Part]) -> Iterator[Part]:
        for part in parts:
            yield from self._finished(self._add(part))
        self._close()
        yield from self._finished({})
        if self._start == -math.inf and not self._source.live:
            raise ValueError(f"{self._source.title} has none of the model's tags in its column {self._long.tag!r}.")

    def _add(self, part: Part) -> dict[int, str]:
        """Take in lines, and return the problems of those that cannot be read."""
        source, time = self._source, self._carried[: len(self._long.time)]
        seconds = in_seconds(self._clock.read([part.columns[place] for place in time], source.decimal))
        codes, tags = _tags(part.columns[self._tag])
        places = np.array([*(self._places.get(plain(name), -1) for name in tags), -1])[codes]
        unstamped = part.rows[np.isnan(seconds) & (places >= 0)].tolist()
        if unstamped and not source.live:
            raise ValueError(f"{source.title}, row {unstamped[0]}: a long file needs a time stamp in each row.")
        problems = dict.fromkeys(unstamped, "the line has no readable time stamp") | part.problems

        order = slice(None) if source.live else np.argsort(seconds, kind="stable")
        columns = [seconds, places, part.columns[self._value], part.rows, *(part.columns[at] for at in self._carried)]
        for second, place, cell, *opening in zip(
            *(as_objects(cells[order]).tolist() for cells in columns), strict=True
        ):
            if opening[0] in problems:
                self._done.append([*opening, *[""] * len(self._last)])
            elif place < 0:
                source.leave_out("unknown tag's", opening[:1])
            else:
                self._take(second, place, cell, opening)
        return problems

    def _take(self, second: float, place: int, cell: object, opening: list[object]) -> None:
        if place in self._seen or abs(second - self._start) >= _ROW_SHARE * self._long.step:
            self._close()
        if not self._seen:
            self._start, self._opening = second, opening
        self._seen.add(place)
        self._last[place] = second, cell
        if len(self._seen) == len(self._last):
            self._close()

    def _close(self) -> None:
        if self._seen:
            cells = (
                cell if place in self._seen or abs(self._start - second) <= self._valid_for[place] else ""
                for place, (second, cell) in enumerate(self._last)
            )
            self._done.append([*self._opening, *cells])
            self._seen.clear()
            check_cells(len(self._done) * len(self._last))

    def _finished(self, problems: dict[int, str]) -> Iterator[Part]:
        if self._done:
            rows, *columns = np.array(self._done, dtype=object).T
            self._done = []
            yield Part(rows.astype(int), columns, problems)
