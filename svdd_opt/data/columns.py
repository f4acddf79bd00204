"""Reading training files: one table from all of them, with a role for each column."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svdd_opt.checks import listed
from svdd_opt.data.cells import Numbers, distinct_cells, plain, read_numbers, sample, split_unit, written
from svdd_opt.data.labels import read_labels
from svdd_opt.data.layout import Kind
from svdd_opt.data.long_format import LongFormat, find_long_format, merged, widen
from svdd_opt.data.missing import (
    MissingCounts,
    as_categories,
    as_labels,
    blank_codes,
    category_codes,
    find_codes,
    named_numbers,
)
from svdd_opt.data.opening import find_files, open_source
from svdd_opt.data.roles import (
    AS_ASKED,
    MOST_CATEGORIES,
    Column,
    Roles,
    choose_time,
    is_label_name,
    is_machine_name,
    judge_numbers,
    judge_text,
    kinds_in,
    main_kind,
    sentences,
)
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import Part, ReadOptions, Source, check_cells, joined, joined_cells, place_of
from svdd_opt.data.table import Runs, Table
from svdd_opt.data.times import Clock
from svdd_opt.files import StrPath

__all__ = ["Roles", "Table", "read_table"]


@dataclass(frozen=True)
class _File:
    source: Source
    cells: Part
    long: LongFormat | None
    keys: set[str]  # the plain names that it had before it was widened


def _read_file(path: str, roles: Roles, options: ReadOptions) -> _File:
    with open_source(path, options) as source:
        cells = joined(source.read(()))
    places = source.places()
    kept, left_alone = (
        [places[plain(name)] for name in names if name and plain(name) in places]
        for names in ([roles.label, roles.weights], [*roles.ignore, *roles.features])
    )
    if long := find_long_format(source, cells, kept + left_alone):
        cells = joined(widen(source, long, iter([cells]), kept))
    return _File(source, cells, long, set(places))


class _Files:
    """The cells of several files, by column name. A file that lacks a column has empty cells there."""

    def __init__(self, paths: list[str], roles: Roles, options: ReadOptions) -> None:
        self.files: list[_File] = []
        for path in paths:
            self.files.append(_read_file(path, roles, options))
            check_cells(sum(len(file.cells) * len(file.cells.columns) for file in self.files))
        self.first = self.files[0].source
        self._places = [file.source.places() for file in self.files]
        spelled = {plain(name): name for file in self.files[::-1] for name in file.source.names}
        self.names = [spelled[key] for key in dict.fromkeys(key for places in self._places for key in places)]
        self.rows = np.concatenate([file.cells.rows for file in self.files])
        self.file_of_row = np.repeat(np.arange(len(paths)), [len(file.cells) for file in self.files])
        if not self.first.named and not self.first.absent_is_zero and len(set(map(len, self._places))) > 1:
            raise ValueError(f"Files without a header need equally many columns, and {listed(paths)} differ.")

    def chunks(self, name: str) -> list[np.ndarray]:
        return [
            file.cells.columns[places[plain(name)]]
            if plain(name) in places
            else np.full(len(file.cells), 0.0 if file.source.absent_is_zero else np.nan)
            for file, places in zip(self.files, self._places, strict=True)
        ]

    def cells(self, name: str) -> np.ndarray:
        return joined_cells(self.chunks(name))

    def numbers(self, name: str) -> Numbers:
        """Each file is read under its own decimal mark, and all in one unit."""
        parts, whole = [], Numbers(np.empty(0))
        for file, cells in zip(self.files, self.chunks(name), strict=True):
            part = read_numbers(cells, file.source.decimal, whole.unit)
            for at, fault in part.faults.items():
                raise ValueError(f"{file.source.title}, row {file.cells.rows[at]}, column {name!r}: {fault}.")
            parts.append(part.values)
            whole.missing, whole.unit = whole.missing + part.missing, part.unit
        return replace(whole, values=joined_cells(parts))

    def place(self, at: int) -> str:
        return f"{self.files[self.file_of_row[at]].source.title}, row {self.rows[at]}"

    def find(self, name: str, role: str) -> str:
        return self.names[place_of(name, self.names, f"{role} column in {self.first.title}:")]

    def absences(self, features: Sequence[str]) -> list[str]:
        notes = []
        for file, places in zip(self.files, self._places, strict=True):
            lacking = [name for name in features if plain(name) not in places and not file.source.absent_is_zero]
            if 2 * len(lacking) >= len(features):
                raise ValueError(
                    f"{file.source.title} lacks {len(lacking)} of the {len(features)} columns of readings: "
                    f"{listed(lacking)}. Files that train together need the same column names."
                )
            if lacking:
                notes.append(f"{file.source.title} lacks {', '.join(lacking)}, so those readings are missing there.")
        return notes


def _holds_numbers(cells: np.ndarray, forced: bool) -> bool:
    """Sizes such as "500 g" and "1 kg" are words. A column that is asked for may hold mostly status words."""
    units = [plain(split_unit(cell)[1]) for cell in sample(cells, 100)]
    sizes = len(set(units) - {""}) > 1 and 2 * units.count("") < len(units)
    many = forced and Kind.NUMBER in kinds_in(cells) and len(distinct_cells(cells)[1]) > MOST_CATEGORIES
    return many or (main_kind(cells) is Kind.NUMBER and not sizes)


def _judge_words(name: str, cells: np.ndarray, forced: bool, options: ReadOptions) -> Column:
    """The role of a column in which most cells are no numbers."""
    kinds = kinds_in(cells)
    if main_kind(cells) is Kind.STAMP:
        if forced:
            raise ValueError(f"Column {name!r} holds time stamps, which cannot be learnt from. Drop its --feature.")
        return Column(name, "time", "time stamps")
    if forced:
        return Column(name, "category", AS_ASKED)
    varied = len(distinct_cells(cells[:2000])[1]) > 10 * MOST_CATEGORIES  # spares a look at a million names
    column = judge_text(name, *category_codes(cells[:2000] if varied else cells, options.missing))
    if column.role != "category" and not is_label_name(name) and 10 * kinds[Kind.NUMBER] >= kinds.total():
        reason = "more words than numbers, or several units; --feature takes the words as missing"
        return Column(name, "text", reason, doubtful=True)
    return column


def _read_times(files: _Files, names: list[str]) -> tuple[list[str], np.ndarray | None, Clock]:
    """The columns that make up a time stamp, the times, and what reading them has shown."""
    time, clock, parts = choose_time({name: files.cells(name) for name in names}), Clock(), []
    for file, *columns in zip(files.files, *map(files.chunks, time), strict=True) if time else ():
        clock = Clock(clock.day_first)
        parts.append(clock.read(columns, file.source.decimal))
    if any(part.dtype.kind == "M" for part in parts):  # times without a date do not mix with dates
        parts = [part if part.dtype.kind == "M" else np.full(len(part), "NaT", "M8[us]") for part in parts]
    if all(pd.isna(part).all() for part in parts):
        return [], None, clock
    return time, joined_cells(parts), clock


def _label_for_later(files: _Files, columns: list[Column], named: Sequence[str]) -> tuple[str | None, str | None]:
    """The label column of later files and its normal label, from a label column that was named, or that looks it."""
    for column in sorted(columns, key=lambda column: column.doubtful):
        credible = is_label_name(column.name) or plain(column.name) in ("state", "status", "condition")
        if column.role == "label" and (credible or not column.doubtful):
            codes, distinct = distinct_cells(files.cells(column.name))
            values = as_labels(np.array(list(map(written, distinct)), dtype=object), named)
            with suppress(ValueError):
                return column.name, read_labels(values, counts=np.bincount(codes)).normal
            return column.name, None
    return None, None


def _judge(
    files: _Files, roles: Roles, options: ReadOptions
) -> tuple[list[Column], dict[str, Numbers], dict[str, list[float]]]:
    """Each column's role; and for the columns of numbers, their values and their codes."""
    forced = {files.find(name, "--feature") for name in roles.features}
    gone = {key for file in files.files for key in file.keys}.difference(map(plain, files.names))
    ignored = {files.find(name, "--ignore") for name in roles.ignore if plain(name) not in gone} - forced
    judged = {name: Column(name, "ignored", AS_ASKED) for name in ignored}
    if label := roles.label or (files.first.label if files.first.label not in ignored | forced else None):
        judged[files.find(label, "label")] = Column(files.find(label, "label"), "label", "the label")
    if roles.weights is not None:
        name = files.find(roles.weights, "weights")
        judged[name] = Column(name, "weight", "the weights")

    numbers: dict[str, Numbers] = {}
    for name in (name for name in files.names if name not in judged):
        if _holds_numbers(cells := files.cells(name), name in forced):
            numbers[name] = files.numbers(name)
            numbers[name].missing += blank_codes(numbers[name].values, named_numbers(options.missing))
        else:
            judged[name] = _judge_words(name, cells, name in forced, options)

    guessing = "none" not in map(plain, options.missing)
    codes = find_codes({name: found.values for name, found in numbers.items()}) if guessing else {}
    for name, found in numbers.items():
        found.missing += (coded := blank_codes(found.values, codes.get(name, [])))
        nameless = not files.first.named or name.startswith("Unnamed: ")
        column = judge_numbers(name, found.values, nameless, first=name == files.names[0])
        if name in forced or (column.role == "reading" and column.doubtful and label):
            column = Column(name, "reading", "numbers")
        if column.role == "reading" and coded and not column.doubtful:
            reason = f"with {' and '.join(coded)} taken as missing; --missing none keeps such values"
            column = replace(column, reason=reason, doubtful=True)
        judged[name] = column
    return [judged[name] for name in files.names], numbers, codes


def _find_runs(files: _Files, identifiers: list[str]) -> tuple[str | None, np.ndarray]:
    """The column that names the machines, unless it has a new name for nearly every row; and each row's run."""
    for name in filter(is_machine_name, identifiers):
        if 2 * len(distinct_cells(cells := files.cells(name))[1]) <= len(cells):
            changes = np.diff(Runs().of(cells) + files.file_of_row, prepend=0) != 0
            return name, changes.cumsum()
    return None, files.file_of_row


def _read_weights(files: _Files, name: str) -> np.ndarray:
    numbers = files.numbers(name)
    if not (valid := numbers.values >= 0).all():
        raise ValueError(f"{files.place(int(valid.argmin()))}: a weight must be a number of at least 0.")
    return numbers.values


def read_table(
    paths: StrPath | Sequence[StrPath],
    roles: Roles | None = None,
    options: ReadOptions | None = None,
    *,
    needs_label: bool = True,
) -> Table:
    """Read whole files, or the files of a pattern, for training. `notes` says what was read and what was left out.

    Without `needs_label`, the files may lack the label column that `roles` names: a test file may have it alone.
    """
    roles, options, paths = roles or Roles(), options or ReadOptions(), find_files(paths)
    files = _Files(paths, roles, options)
    if not needs_label and plain(roles.label) not in map(plain, files.names):
        roles = replace(roles, label=None)
    columns, numbers, codes = _judge(files, roles, options)

    def having(role: str) -> list[str]:
        return [column.name for column in columns if column.role == role]

    features, categories = having("reading"), having("category")
    if not features:
        raise ValueError(
            f"{files.first.title} ({files.first.form}) has no column of readings. {' '.join(sentences(columns))} "
            "Name one with --feature, or check --separator and --header-row."
        )
    readings = {name: numbers[name].values for name in features}
    time, times, clock = _read_times(files, having("time"))
    machine, runs = _find_runs(files, having("identifier"))
    label = next((column.name for column in columns if column.role == "label" and not column.doubtful), None)
    later_label, normal_label = _label_for_later(files, columns, options.missing)
    missing = MissingCounts()
    for name in features:
        missing.add(name, numbers[name].missing)
    units = {name: numbers[name].unit for name in features if numbers[name].unit}
    constants = {name: float(values[0]) for name, values in readings.items() if (values == values[0]).all()}

    columns.sort(key=lambda column: (not column.doubtful, column.role != "reading", column.role != "category"))
    notes = [line for file in files.files for line in file.source.summary(len(file.cells))]
    notes += [*files.absences(features), *sentences(columns), *missing.sentences(), *clock.notes]
    if units:
        notes.append(f"Read without their unit: {', '.join(f'{name} ({unit})' for name, unit in units.items())}.")
    if len(features) > len(files.rows):
        notes.append("There are more columns than rows. If each row of the file is one variable, transpose it.")
    return Table(
        X=pd.DataFrame(readings, index=files.rows, copy=False),
        categories=pd.DataFrame(
            {name: as_categories(files.cells(name), options.missing) for name in categories}, files.rows, dtype=object
        ),
        labels=None if label is None else as_labels(files.cells(label), options.missing),
        weights=next((_read_weights(files, name) for name in having("weight")), None),
        columns=files.names,
        label_name=label,
        notes=notes,
        runs=runs,
        times=times,
        time_cells=[files.cells(name) for name in time],
        files=paths,
        file_of_row=files.file_of_row,
        roles=columns,
        missing=dict(missing),
        schema=Schema(
            features=tuple(features),
            columns=tuple(files.names),
            categories=tuple(categories),
            time=tuple(time),
            time_form=clock.form,
            day_first=clock.day_first,
            machine=machine,
            label=later_label,
            normal_label=normal_label,
            codes={name: codes[name] for name in features if codes.get(name)},
            missing=tuple(map(str, options.missing)),
            units=units,
            constants=constants,
            decimal=files.first.decimal if files.first.form.startswith("text") else None,
            long=merged([file.long for file in files.files if file.long]),
        ),
    )
