"""What each column is: a reading to learn from, a label, a weight, or something to carry along."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svdd_opt.checks import listed
from svdd_opt.data.labels import plain
from svdd_opt.data.opening import open_source
from svdd_opt.data.source import ReadOptions, Source, check_cells, made_up_names
from svdd_opt.files import StrPath

_TIME_WORDS = {"time", "timestamp", "date", "datetime", "epoch", "ts", "t", "zeit", "datum", "step", "elapsed"}
_CALENDAR_NAMES = {"timestamp", "time stamp", "date", "datetime", "year", "month", "day", "hour", "minute", "second"}
_COUNTER_WORDS = {"index", "idx", "unnamed", "row", "no", "nr", "number", "num", "sample", "serial", "key", "seq"}
_LABEL_WORDS = {"label", "labels", "class", "target", "y", "anomaly", "anomalous", "abnormal", "outlier", "fault"}
_LABEL_WORDS |= {"faulty", "failure", "attack", "defect", "truth", "normal"}


@dataclass(frozen=True)
class Roles:
    """Columns that the user names. `features` are learnt from even if they look like time stamps or labels."""

    label: str | None = None
    weights: str | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    X: pd.DataFrame  # readings; NaN where missing. The index is the file's row number.
    labels: np.ndarray | None  # as written in the file
    weights: np.ndarray | None
    columns: list[str]  # all of the file's
    label_name: str | None
    notes: list[str]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d]+", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))) or [""]


def _why_not_a_reading(source: Source, name: str, cells: pd.Series) -> str | None:
    """The reason to carry a column along instead of learning from it, or None."""
    filled = cells.dropna()
    values, text = source.numbers(filled.iloc[:: max(1, len(filled) // 1000)])
    if 2 * text.sum() > len(values) - np.isnan(values[~text]).sum():
        return "text or dates"
    values = source.numbers(cells)[0]
    values = values[np.isfinite(values)]
    if 2 * len(values) < len(cells):
        return "mostly or wholly empty"
    words, whole = _words(name), bool((values == values.round()).all())
    with np.errstate(over="ignore"):
        steps = np.diff(values)
        one_way = len(steps) > 1 and steps.any() and max((steps >= 0).mean(), (steps <= 0).mean()) > 0.97
        usual = np.median(steps) if one_way else 0
        even = len(steps) >= 9 and usual != 0 and (np.abs(steps - usual) <= 0.01 * abs(usual)).mean() > 0.8
    epoch = one_way and len(steps) >= 19 and whole and values.min() > 1e9
    if plain(name) in _CALENDAR_NAMES or (one_way and _TIME_WORDS.intersection(words)) or even or epoch:
        return "time stamps or counters"
    if whole and (words[-1] == "id" or (_COUNTER_WORDS.intersection(words) and len(np.unique(values)) == len(values))):
        return "identifiers"
    if whole and _LABEL_WORDS.intersection(words) and len(np.unique(values)) <= 30:
        return "looks like a label; to use it, pass --label"
    return None


def read_whole(source: Source) -> pd.DataFrame:
    parts, cells = [], 0
    for part in source.parts():
        parts.append(part)
        check_cells(cells := cells + part.size)
    return pd.concat(parts)


def read_table(path: StrPath, roles: Roles | None = None, options: ReadOptions | None = None) -> Table:
    """Read a whole file for training. `notes` says what was read and what was left out."""
    roles = roles or Roles()
    with open_source(path, options) as source:
        ignored = {source.place_of(name, "--ignore") for name in roles.ignore}
        forced = {source.place_of(name, "--feature") for name in roles.features}
        label_name = roles.label or source.label
        label = None if label_name is None else source.place_of(label_name, "label")
        label = None if roles.label is None and label in ignored | forced else label
        weight = None if roles.weights is None else source.place_of(roles.weights, "weights")
        cells = read_whole(source)

    readings: dict[str, np.ndarray] = {}
    carried: dict[str, list[str]] = {}
    for place, name in enumerate(source.names):
        if place not in (label, weight):
            reason = (
                None
                if place in forced
                else "as asked"
                if place in ignored
                else _why_not_a_reading(source, name, cells[place])
            )
            if reason is None:
                readings[name] = source.strict_numbers(cells[place], place)
            else:
                carried.setdefault(reason, []).append(name)
    left_out = [f"Not learnt from ({reason}): {listed(names, 20)}." for reason, names in carried.items()]
    if not readings:
        raise ValueError(
            f"{source.title} ({source.form}) has no column of readings. {' '.join(left_out)} "
            "Name one with --feature, or check --separator and --header-row."
        )

    notes = [f"Read {len(cells):,} rows from {source.title} ({source.form}).", *source.notes]
    notes += [f"Learning from {len(readings):,} column(s): {listed(readings)}.", *left_out]
    two_valued = [name for name, values in readings.items() if _is_flag(values)]
    if two_valued and label is None:
        notes.append(
            f"Learnt from, though only 0/1 or 1/-1: {listed(two_valued)}. If one is a label, pass it as --label."
        )
    if len(readings) > len(cells):
        notes.append("There are more columns than rows. If each row of the file is one variable, transpose it.")
    weights = None if weight is None else source.strict_numbers(cells[weight], weight)
    if weights is not None and not (valid := np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"{source.title}, row {cells.index[~valid][0]}: a weight must be a number of at least 0.")
    return Table(
        pd.DataFrame(readings, index=cells.index),
        None if label is None else cells[label].to_numpy(),
        weights,
        source.names,
        None if label is None else source.names[label],
        notes,
    )


def _is_flag(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return bool(np.isin(known, (-1, 0, 1)).all()) and len(np.unique(known)) == 2


class Matcher:
    """Finds a model's features among the columns of a new file: by name, or by place where either side has no names."""

    def __init__(
        self, source: Source, features: Sequence[str], trained_on: Sequence[str], constants: dict[str, float]
    ) -> None:
        self.source, self.features, self.trained_on = source, list(features), trained_on
        self.fills = dict.fromkeys(features, 0.0) if source.absent_is_zero else constants
        places = {plain(name): place for place, name in enumerate(source.names)}
        self.places: list[int | None] = [places.get(plain(name)) for name in features]
        model_named = not set(features) <= {"x0", *made_up_names(len(trained_on) + 1)}
        by_name = source.absent_is_zero if not model_named else source.named
        if not by_name and (None in self.places or not source.named):
            self._match_by_place(trained_on)
        absent = [name for name, place in zip(features, self.places, strict=True) if place is None]
        lacking = [name for name in absent if name not in self.fills or len(absent) == len(features)]
        if lacking:
            raise ValueError(
                f"{source.title} ({source.form}) lacks {len(lacking)} of the model's {len(features)} columns: "
                f"{listed(lacking)}. It has: {listed(source.names)}."
            )
        if absent and not source.absent_is_zero:
            source.notes.append(f"Absent, and taken to be as constant as in training: {listed(absent)}.")
        self.others = sorted(set(range(len(source.names))).difference(self.places))

    def _match_by_place(self, trained_on: Sequence[str]) -> None:
        names = self.source.names
        unlabelled = [place for place, name in enumerate(names) if name != self.source.label]
        if len(unlabelled) == len(self.features):
            self.places = list(unlabelled)
        elif len(names) == len(trained_on):
            self.places = [trained_on.index(name) for name in self.features]
        else:
            self.places, self.fills = [None] * len(self.features), {}
        if self.source.named or names[: len(self.features)] != self.features:
            self.source.notes.append("Columns are matched by their order, since one side has no names.")

    def label_place(self, training_label: str | None) -> int | None:
        """The column that the format or the training file makes the label, if this file has it."""
        names = self.source.names
        if not self.source.named and self.source.label is None:
            return (
                self.trained_on.index(training_label) if training_label and len(names) == len(self.trained_on) else None
            )
        wanted = {plain(name) for name in (training_label, self.source.label) if name}
        # Training rows often come without labels while test rows have them.
        found = [place for place in self.others if plain(names[place]) in (wanted or _LABEL_WORDS)]
        return found[0] if found else None

    def rows(self, part: pd.DataFrame) -> np.ndarray:
        X = np.empty((len(part), len(self.features)))
        for column, (name, place) in enumerate(zip(self.features, self.places, strict=True)):
            X[:, column] = self.fills[name] if place is None else self.source.strict_numbers(part[place], place)
        return X
