"""Reading a later file or a live pipe as the training file was read, a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from svdd_opt.data.cells import is_number, plain, read_numbers, texts, written
from svdd_opt.data.layout import Kind
from svdd_opt.data.long_format import MOST_LONG_COLUMNS, find_long_format, widen
from svdd_opt.data.matching import fills_for_absent, find_places
from svdd_opt.data.missing import MissingCounts, as_categories, as_labels, named_numbers
from svdd_opt.data.opening import open_source
from svdd_opt.data.roles import choose_time, is_label_name, is_time_name, kinds_in, main_kind
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import Part, ReadOptions, Source, check_cells, joined, joined_cells
from svdd_opt.data.table import Table, stamps_of
from svdd_opt.data.times import Clock
from svdd_opt.files import StrPath


@dataclass(frozen=True)
class Batch:
    X: np.ndarray  # in the schema's order of features; NaN where missing
    categories: pd.DataFrame
    rows: np.ndarray  # the file's row numbers
    runs: np.ndarray  # rises with each change of machine
    times: np.ndarray | None
    time_cells: list[np.ndarray]
    labels: np.ndarray | None  # text; "" where missing
    carried_cells: list[np.ndarray]
    problems: dict[int, str]  # by position in the batch: why a line of a pipe could not be read

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def stamps(self) -> np.ndarray | None:
        """The time cells as written."""
        return stamps_of(self.time_cells)

    @cached_property
    def carried(self) -> list[list[str]]:
        """The cells of the columns that are no readings, as written."""
        return [texts(cells) for cells in self.carried_cells]


class Rows:
    """Iterate once for the batches. `count`, `missing` and `notes` cover the batches handed out so far."""

    def __init__(self, source: Source, schema: Schema, options: ReadOptions, label: str | None, guess_label: bool):
        self._source, self._schema, self.title, self.live = source, schema, source.title, source.live
        self.count, self.missing, self._problems = 0, MissingCounts(), 0
        wide = self._widened(label or schema.label)
        places = find_places(source, schema)
        self._fills = fills_for_absent(source, schema, places)
        self._features = [places.get(name) for name in schema.features]
        self._others = sorted(set(range(len(source.names))).difference(self._features))
        self.carried = [source.names[place] for place in self._others]
        self._parts = wide or source.read(self._others)
        self._categories = [places.get(name) for name in schema.categories]
        self._machine = places.get(schema.machine or "")
        self._last_machine, self._run = "", 0
        self._label = self._find_label(places, guess_label) if label is None else source.place_of(label, "label")
        self.label_name = None if self._label is None else source.names[self._label]

        same_time = bool(schema.time) and all(name in places for name in schema.time)
        self._time = [places[name] for name in schema.time] if same_time else None
        self._clock = Clock(schema.day_first, schema.time_form if same_time else None)
        self._named = [*schema.missing, *options.missing]
        self._units = dict(schema.units)
        guessed = {} if "none" in map(plain, options.missing) else schema.codes
        # Each code, with a mask of the features in which it is one.
        self._codes = {
            code: np.array([code in guessed.get(name, ()) for name in schema.features])
            for code in set(chain.from_iterable(guessed.values()))
        } | {code: np.ones(len(schema.features), dtype=bool) for code in named_numbers(self._named)}

    def _widened(self, label: str | None) -> Iterator[Part] | None:
        """The wide table's rows, if the file is a long one."""
        source, long, places = self._source, self._schema.long, self._source.places()
        kept = [places[plain(label)]] if label and plain(label) in places else []
        if any(plain(name) in places for name in self._schema.features):
            return None
        if long and all(plain(name) in places for name in (*long.time, long.tag, long.value)):
            parts = source.read([place for place in places.values() if place != places[plain(long.value)]])
            return widen(source, long, parts if source.live else iter([joined(parts)]), kept)
        if source.live or not (source.named and self._schema.named) or len(places) > MOST_LONG_COLUMNS:
            return None
        cells = joined(source.read(range(len(places))))  # a long file may be sorted by tag, so it is read whole
        long = find_long_format(source, cells, kept)
        return widen(source, long, iter([cells]), kept) if long else iter([cells])

    def _find_label(self, places: dict[str, int], guess: bool) -> int | None:
        names, declared = self._source.names, self._source.label
        found = [places.get(self._schema.label or "")] + [at for at in self._others if names[at] == declared]
        # Training rows often come without labels while test rows have them.
        found += [at for at in self._others if guess and is_label_name(names[at])]
        return next((place for place in found if place in self._others), None)

    def __iter__(self) -> Iterator[Batch]:
        return map(self._batch, self._parts)

    @property
    def notes(self) -> list[str]:
        notes = [*self._source.summary(self.count), *self.missing.sentences()]
        if self._clock.guess:
            notes.append(self._clock.guess)
        if self._problems:
            notes.append(f"{self._problems:,} line(s) could not be read.")
        return notes + ([f"Carried along, not scored: {', '.join(self.carried)}."] if self.carried else [])

    def _batch(self, part: Part) -> Batch:
        problems = {
            at: part.problems[row]
            for at, row in enumerate(part.rows.tolist() if part.problems else ())
            if row in part.problems
        }
        X, unread = self._readings(part, problems), list(problems)
        X[unread] = np.nan
        categories = np.full((len(part), len(self._categories)), np.nan, dtype=object)
        for column, place in enumerate(self._categories):
            if place is not None:
                categories[:, column] = as_categories(part.columns[place], self._named)
        categories[unread] = np.nan
        labels = None
        if self._label is not None:
            found = as_labels(part.columns[self._label], self._named, is_number(self._schema.normal_label))
            labels = np.array(texts(found), dtype=object)
            labels[unread] = ""
        if self._time is None and len(unread) < len(part):
            self._time = self._find_time(part)
        time_cells = [part.columns[place] for place in self._time or ()]
        self.count, self._problems = self.count + len(part), self._problems + len(problems)
        return Batch(
            X,
            pd.DataFrame(categories, columns=self._category_names, dtype=object, copy=False),
            part.rows,
            self._runs(part, unread),
            self._clock.read(time_cells, self._source.decimal) if time_cells else None,
            time_cells,
            labels,
            [part.columns[place] for place in self._others],
            problems,
        )

    @cached_property
    def _category_names(self) -> pd.Index:
        return pd.Index(self._schema.categories, dtype=object)

    def _readings(self, part: Part, problems: dict[int, str]) -> np.ndarray:
        """A number that would be misread stops a file. On a pipe it joins the `problems`."""
        names, X = self._schema.features, np.empty((len(part), len(self._features)))
        sound = np.delete(np.arange(len(part)), list(problems)) if problems else slice(None)
        X[list(problems)] = np.nan
        for column, (name, place) in enumerate(zip(names, self._features, strict=True)):
            if place is None:
                X[:, column] = self._fills[name]
                continue
            numbers = read_numbers(part.columns[place][sound], self._source.decimal, self._units.get(name))
            X[sound, column] = numbers.values
            self.missing.add(name, numbers.missing)
            if numbers.units:
                self._units.setdefault(name, numbers.units.most_common(1)[0][0])
            for at, fault in numbers.faults.items():
                at = at if isinstance(sound, slice) else int(sound[at])
                if not self.live:
                    raise ValueError(f"{self.title}, row {part.rows[at]}, column {name!r}: {fault}.")
                problems.setdefault(at, f"{name}: {fault}")
        for code, features in self._codes.items():
            if (found := np.equal(X, code) & features).any():
                X[found] = np.nan
                for column, count in Counter(found.nonzero()[1].tolist()).items():
                    self.missing.add(names[column], {written(code): count})
        return X

    def _find_time(self, part: Part) -> list[int]:
        """The time stamps of a file that does not have them where the training file did."""
        places = {self._source.names[place]: place for place in self._others}
        candidates = {
            name: cells
            for name, place in places.items()
            if kinds_in(cells := part.columns[place])
            and (main_kind(cells) is Kind.STAMP or (main_kind(cells) is Kind.NUMBER and is_time_name(name)))
        }
        return [places[name] for name in choose_time(candidates)]

    def _runs(self, part: Part, unread: list[int]) -> np.ndarray:
        if self._machine is None:
            return np.zeros(len(part), dtype=int)
        machines = np.array([self._last_machine, *texts(part.columns[self._machine])], dtype=object)
        machines[1:][unread] = ""
        machines = machines[np.maximum.accumulate(np.where(machines == "", 0, np.arange(len(machines))))]
        runs = self._run + np.cumsum((machines[1:] != machines[:-1]) & (machines[:-1] != ""))
        self._last_machine, self._run = machines[-1], runs[-1]
        return runs


@contextmanager
def open_rows(
    path: StrPath, schema: Schema, options: ReadOptions | None = None, label: str | None = None
) -> Iterator[Rows]:
    """Open a file, or "-" for standard input. A pipe is live: each row is handed on as soon as its line has come."""
    options = options or ReadOptions()
    with open_source(path, options, schema.expected, follow=True) as source:
        yield Rows(source, schema, options, label, guess_label=False)


def read_later(path: StrPath, schema: Schema, options: ReadOptions | None = None, label: str | None = None) -> Table:
    """A whole calibration or test file, in the training file's columns."""
    options, batches = options or ReadOptions(), []
    with open_source(path, options, schema.expected) as source:
        rows = Rows(source, schema, options, label, guess_label=True)
        for batch in rows:
            batches.append(batch)
            check_cells(rows.count * len(source.names))

    def whole(name: str) -> np.ndarray:
        return joined_cells([getattr(batch, name) for batch in batches])

    index = whole("rows")
    return Table(
        X=pd.DataFrame(whole("X"), index, list(schema.features)),
        categories=pd.concat([batch.categories for batch in batches]).set_axis(index),
        labels=None if rows.label_name is None else whole("labels"),
        weights=None,
        columns=source.names,
        label_name=rows.label_name,
        notes=rows.notes,
        runs=whole("runs"),
        times=None if batches[0].times is None else whole("times"),
        time_cells=[joined_cells(chunks) for chunks in zip(*(batch.time_cells for batch in batches), strict=True)],
        files=[str(path)],
        file_of_row=np.zeros(len(index), dtype=int),
        roles=[],
        missing=dict(rows.missing),
        schema=schema,
    )
