"""Long files, with a line for each time, tag and value, as tables with a column for each tag.

Readings are taken in order of time. A row takes them until a tag comes again, or until three quarters of the fastest
tag's usual interval have passed. A tag without a reading in the row keeps its last one for as long as it is usually
silent, and is missing after that.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svdd_opt.data.cells import as_objects, distinct_cells, plain, read_numbers, written
from svdd_opt.data.layout import Kind
from svdd_opt.data.roles import (
    choose_time,
    is_label_name,
    is_machine_name,
    judge_numbers,
    kinds_in,
    main_kind,
    subject_of,
)
from svdd_opt.data.source import PART_CELLS, Part, Source, check_width
from svdd_opt.data.times import Clock, in_seconds

_TAG_NAMES = {
    "tag",
    "tagname",
    "sensor",
    "variable",
    "var",
    "channel",
    "signal",
    "parameter",
    "point",
    "metric",
    "name",
    "item",
}
_VALUE_NAMES = {"value", "val", "reading", "wert"}
MOST_LONG_COLUMNS = 12
_ROW_SHARE = 0.75  # of the fastest tag's interval: enough for a slow scan, and short of the next one
_USUAL_SILENCE = 95  # the percentile of a tag's intervals


@dataclass(frozen=True)
class LongFormat:
    time: tuple[str, ...]
    tag: str
    value: str
    step: float  # the fastest tag's usual interval, in seconds or the unit of elapsed time
    silences: dict[str, float]  # by tag: how long its last reading stays valid


def find_long_format(source: Source, cells: Part, spoken_for: Collection[int] = ()) -> LongFormat | None:
    """The format of a whole file with one column of readings, and tags that are named so or that share time stamps."""
    if not 3 <= len(source.names) <= MOST_LONG_COLUMNS:
        return None
    columns = {name: cells.columns[place] for place, name in enumerate(source.names) if place not in spoken_for}
    kinds = {name: main_kind(column) for name, column in columns.items()}
    named = [name for name in columns if subject_of(name)[-1] in _TAG_NAMES]
    worded = [
        name for name in columns if kinds[name] is Kind.WORD and not (is_label_name(name) or is_machine_name(name))
    ]
    if not named and not (worded and list(kinds.values()).count(Kind.NUMBER) <= 3):  # the value, a time, a counter
        return None
    roles = {
        name: judge_numbers(name, read_numbers(column, source.decimal).values, not source.named, False).role
        for name, column in columns.items()
        if kinds[name] is Kind.NUMBER and name not in named
    }
    # Tags that say ON and OFF may outnumber the others, and a numeric quality may stand beside the value.
    values = [name for name in columns if subject_of(name)[-1] in _VALUE_NAMES and named and kinds_in(columns[name])]
    values = values or [name for name, role in roles.items() if role == "reading"]
    time = choose_time({n: column for n, column in columns.items() if kinds[n] is Kind.STAMP or roles.get(n) == "time"})
    if len(values) != 1 or not time:
        return None
    seconds = in_seconds(Clock().read([columns[name] for name in time], source.decimal))
    for tag in (name for name in named + worded if name != values[0]):
        codes, tags = _tags(columns[tag])
        pairs = pd.DataFrame({"tag": codes, "time": seconds})
        shared = pairs["time"].nunique() <= 0.75 * len(pairs) and pairs.duplicated().mean() < 0.01
        if 2 <= len(tags) <= len(cells) / 2 and (tag in named or shared):
            check_width(len(tags))
            intervals = pairs.dropna().drop_duplicates().sort_values("time").groupby("tag")["time"].diff().dropna()
            by_tag = intervals.groupby(pairs["tag"])
            step = float(by_tag.median().min()) if len(intervals) else 1.0
            silences = by_tag.quantile(_USUAL_SILENCE / 100, interpolation="lower")
            return LongFormat(
                tuple(time), tag, values[0], step, {name: float(silences.get(at, step)) for at, name in enumerate(tags)}
            )
    return None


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
    return _wide_rows(source, long, parts, [*time, *kept], tag, value)


def _wide_rows(
    source: Source, long: LongFormat, parts: Iterator[Part], carried: list[int], tag: int, value: int
) -> Iterator[Part]:
    place_of_tag = {plain(name): place for place, name in enumerate(long.silences)}
    valid_for = [silence - long.step / 2 for silence in long.silences.values()]
    last_cell: list[object] = [""] * len(valid_for)
    last_time = [-math.inf] * len(valid_for)
    seen: set[int] = set()  # the tags of the open row
    start = -math.inf  # its time
    opening: tuple[int, list[object]] = (0, [])  # its row number and carried cells
    done: list[tuple[int, list[object]]] = []
    problems: dict[int, str] = {}
    clock = Clock()

    def close() -> None:
        fresh = (at in seen or abs(start - last_time[at]) <= limit for at, limit in enumerate(valid_for))
        done.append(
            (opening[0], [*opening[1], *(cell if ok else "" for cell, ok in zip(last_cell, fresh, strict=True))])
        )
        seen.clear()

    def finished() -> Part:
        rows, cells = zip(*done, strict=True)
        part = Part(np.array(rows), list(np.array(cells, dtype=object).T), dict(problems))
        done.clear()
        problems.clear()
        return part

    for part in parts:
        seconds = in_seconds(clock.read([part.columns[place] for place in carried[: len(long.time)]], source.decimal))
        order = np.arange(len(part)) if source.live else np.argsort(seconds, kind="stable")
        part = Part(part.rows[order], [as_objects(cells[order]) for cells in part.columns], part.problems)
        seconds = seconds[order]
        codes, tags = _tags(part.columns[tag])
        places = np.array([*(place_of_tag.get(plain(name), -1) for name in tags), -1])[codes]
        lines = zip(part.rows.tolist(), seconds.tolist(), places.tolist(), part.columns[value].tolist(), strict=True)
        for at, (row, second, place, cell) in enumerate(lines):
            problem = part.problems.get(row)
            if problem is None and place < 0:
                source.leave_out("unknown tag's", [row])
            elif problem or math.isnan(second):
                if not source.live:
                    raise ValueError(f"{source.title}, row {row}: a long file needs a readable time stamp in each row.")
                done.append((row, [*(part.columns[column][at] for column in carried), *[""] * len(valid_for)]))
                problems[row] = problem or "the line has no readable time stamp"
            else:
                if seen and (place in seen or abs(second - start) >= _ROW_SHARE * long.step):
                    close()
                if not seen:
                    start, opening = second, (row, [part.columns[column][at] for column in carried])
                seen.add(place)
                last_cell[place], last_time[place] = cell, second
                if len(seen) == len(valid_for):
                    close()
            if len(done) * len(valid_for) >= PART_CELLS:
                yield finished()
        if done:
            yield finished()
    if seen:
        close()
        yield finished()
    elif start == -math.inf and not source.live:
        raise ValueError(f"{source.title} has none of the model's tags in its column {long.tag!r}.")
