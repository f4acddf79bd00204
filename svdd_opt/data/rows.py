"""Reading a later file or a live pipe as the training file was read, a batch of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from svdd_opt.data.cells import as_objects, is_number, plain, read_numbers, texts
from svdd_opt.data.layout import Kind
from svdd_opt.data.long_format import MOST_LONG_COLUMNS, find_long_format, widen
from svdd_opt.data.matching import fills_for_absent, find_places
from svdd_opt.data.missing import MissingCounts, as_categories, as_labels, blank_codes, named_numbers
from svdd_opt.data.opening import open_source
from svdd_opt.data.roles import choose_time, is_label_name, is_time_name, kinds_in, main_kind
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import Part, ReadOptions, Source, joined
from svdd_opt.data.table import Runs, Table, stamps_of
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

    def __init__(
        self, source: Source, schema: Schema, options: ReadOptions, label: str | None, guess_label: bool
    ) -> None:
        self._source, self._schema, self.title, self.live = source, schema, source.title, source.live
        self.count, self.missing, self._problems = 0, MissingCounts(), 0
        self.reads_times = True  # else the stamps are only carried along, which is quicker
        wide = self._widened(label or schema.label)
        places = find_places(source, schema)
        self._fills = fills_for_absent(source, schema, places)
        self._features = [places.get(name) for name in schema.features]
        self._others = sorted(set(range(len(source.names))).difference(self._features))
        self.carried = [source.names[place] for place in self._others]
        self._parts = wide or source.read(self._others)
        self._categories = [places.get(name) for name in schema.categories]
        self._category_names = pd.Index(schema.categories, dtype=object)
        self._machine = places.get(schema.machine or "")
        self._runs = Runs()
        self._label = self._find_label(places, guess_label) if label is None else source.place_of(label, "label")
        self.label_name = None if self._label is None else source.names[self._label]

        same_time = bool(schema.time) and all(name in places for name in schema.time)
        self._time = [places[name] for name in schema.time] if same_time else None
        self._clock = Clock(schema.day_first, schema.time_form if same_time else None)
        self._named = [*schema.missing, *options.missing]
        self._units = dict(schema.units)
        guessed = {} if "none" in map(plain, options.missing) else schema.codes
        self._codes = {name: [*guessed.get(name, ()), *named_numbers(self._named)] for name in schema.features}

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

    def whole(self) -> Batch:
        return self._batch(joined(self._parts))

    @property
    def notes(self) -> list[str]:
        notes = [*self._source.summary(self.count), *self.missing.sentences(), *self._clock.notes]
        if self._problems:
            notes.append(f"{self._problems:,} line(s) could not be read.")
        if unscored := [self._source.names[place] for place in self._others if place not in self._categories]:
            notes.append(f"Carried along, not scored: {', '.join(unscored)}.")
        return notes

    def _batch(self, part: Part) -> Batch:
        problems = {at: part.problems[part.rows[at]] for at in np.flatnonzero(part.has_problem).tolist()}
        X = self._readings(part, problems)
        X[list(problems)] = np.nan

        def cells(place: int | None) -> np.ndarray:
            """Empty where the file lacks the column, or where a line could not be read."""
            found = np.full(len(part), "", dtype=object) if place is None else as_objects(part.columns[place]).copy()
            found[list(problems)] = ""
            return found

        categories = np.array([as_categories(cells(place), self._named) for place in self._categories], dtype=object)
        labels = None
        if self._label is not None:
            found = as_labels(cells(self._label), self._named, is_number(self._schema.normal_label))
            labels = np.array(texts(found), dtype=object)
        if self._time is None and len(problems) < len(part):
            self._time = self._find_time(part)
        time_cells = [part.columns[place] for place in self._time or ()]
        self.count, self._problems = self.count + len(part), self._problems + len(problems)
        return Batch(
            X=X,
            categories=pd.DataFrame(categories.reshape(-1, len(part)).T, columns=self._category_names, dtype=object),
            rows=part.rows,
            runs=self._runs.of(cells(self._machine)),
            times=self._clock.read(time_cells, self._source.decimal) if time_cells and self.reads_times else None,
            time_cells=time_cells,
            labels=labels,
            carried_cells=[part.columns[place] for place in self._others],
            problems=problems,
        )

    def _readings(self, part: Part, problems: dict[int, str]) -> np.ndarray:
        """A number that would be misread stops a file. On a pipe it joins the `problems`."""
        X, sound = np.empty((len(part), len(self._features))), np.flatnonzero(~part.has_problem)
        for column, (name, place) in enumerate(zip(self._schema.features, self._features, strict=True)):
            if place is None:
                X[:, column] = self._fills[name]
                continue
            numbers = read_numbers(part.columns[place][sound], self._source.decimal, self._units.get(name, ""))
            self.missing.add(name, numbers.missing)
            self.missing.add(name, blank_codes(numbers.values, self._codes[name]))
            X[sound, column], self._units[name] = numbers.values, numbers.unit
            for at, fault in numbers.faults.items():
                if not self.live:
                    raise ValueError(f"{self.title}, row {part.rows[at]}, column {name!r}: {fault}.")
                problems.setdefault(int(sound[at]), f"{name}: {fault}")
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
    options = options or ReadOptions()
    with open_source(path, options, schema.expected) as source:
        rows = Rows(source, schema, options, label, guess_label=True)
        batch = rows.whole()
    return Table(
        X=pd.DataFrame(batch.X, batch.rows, list(schema.features), copy=False),
        categories=batch.categories.set_axis(batch.rows),
        labels=batch.labels,
        weights=None,
        columns=source.names,
        label_name=rows.label_name,
        notes=rows.notes,
        runs=batch.runs,
        times=batch.times,
        time_cells=batch.time_cells,
        files=[str(path)],
        file_of_row=np.zeros(len(batch), dtype=int),
        roles=[],
        missing=dict(rows.missing),
        schema=schema,
    )
