"""An experiment's data: read, with labels made into signs, and once per class where that is asked for."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from sklearn import datasets as bundled
from sklearn.utils import check_consistent_length, indexable

from svdd_opt.checks import listed
from svdd_opt.comparison.experiment import DatasetSpec
from svdd_opt.comparison.own import Datasets
from svdd_opt.data.columns import Roles, read_table
from svdd_opt.data.labels import Labels, label_key, read_labels
from svdd_opt.data.named import BUNDLED, load_dataset
from svdd_opt.data.rows import read_later
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import ReadOptions
from svdd_opt.data.table import Table
from svdd_opt.search.fingerprint import array_hash
from svdd_opt.tuning.fitting import Rows

MAX_CLASSES = 100


@dataclass(frozen=True)
class Dataset:
    X: Rows
    labels: np.ndarray | None  # as they were given
    weights: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    test_rows: int = 0  # so many rows at the end come from a test file
    y: np.ndarray | None = None  # what models train on
    signed: bool = False  # y is +1 for a normal row and -1 for an anomaly, and not a class or a number
    schema: Schema | None = None  # of the training file, if there is a test file

    @property
    def hash(self) -> str:
        return array_hash(self.X, self.y, self.weights, *([self.test_rows] if self.test_rows else []))


def read(spec: DatasetSpec, own: Datasets, labelled: bool) -> Dataset:
    name = (spec.name or "").lower()
    if spec.file is not None:
        return _read_files(spec, spec.file, labelled)
    if name in own:
        X, labels = own[name]
        if labels is None and labelled:
            raise ValueError('It has no labels. Give (X, y), or set kind = "label-free" under [objective].')
        check_consistent_length(X, labels)
        return Dataset(
            np.asarray(X) if isinstance(X, list) else indexable(X)[0], None if labels is None else np.ravel(labels)
        )
    try:
        X, signs = load_dataset(name, **spec.options)
    except TypeError as error:
        raise ValueError(f"options: {error}.") from None
    if not (spec.each_class or spec.normal_label):
        return Dataset(X, signs, y=signs, signed=True)
    if name not in BUNDLED:
        return Dataset(X, signs)
    classes = getattr(bundled, BUNDLED[name][0])()
    return Dataset(X, classes.target_names[classes.target])


def _read_files(spec: DatasetSpec, file: str, labelled: bool) -> Dataset:
    options = ReadOptions(**{field.name: getattr(spec, field.name) for field in fields(ReadOptions)})
    roles = Roles(spec.label, spec.weights, spec.ignore, spec.features)
    table = read_table(file, roles, options, needs_label=labelled or not spec.test_file)
    if table.labels is None and labelled:
        raise ValueError(
            f'Name the label column of {file} with label = "..." (its columns: {listed(table.columns, 20)}), '
            'or set kind = "label-free" under [objective].'
        )
    data = _complete(table)
    if spec.test_file is None:
        return data
    schema = replace(table.schema, categories=())
    test = _complete(read_later(spec.test_file, schema, options, spec.label))
    if not len(test.X):
        raise ValueError(f"{spec.test_file} has no row with all of its readings. Leave out a dead sensor with ignore.")
    if test.labels is None:
        raise ValueError(f'{spec.test_file} needs labels to test on. Name their column with label = "...".')
    known = np.full(len(data.X), "") if data.labels is None else data.labels
    return Dataset(
        pd.concat([data.X, test.X]),
        np.concatenate([known.astype(object), test.labels.astype(object)]),
        None if data.weights is None else np.r_[data.weights, np.ones(len(test.X))],
        data.notes + test.notes,
        len(test.X),
        schema=schema,
    )


def _complete(table: Table) -> Dataset:
    X = table.X
    complete, notes = np.isfinite(X.to_numpy()).all(axis=1), tuple(table.notes)
    if len(table.categories.columns):
        notes += (f"A comparison learns from numbers alone, so not from: {listed(table.categories.columns, 20)}.",)
    if not complete.all():
        notes += (f"Left out {(~complete).sum():,} row(s) with a missing or infinite value.",)
    labels, weights = (None if part is None else part[complete] for part in (table.labels, table.weights))
    return Dataset(X[complete], labels, weights, notes)


def per_class(spec: DatasetSpec, data: Dataset) -> list[DatasetSpec]:
    """The entry itself or, for `each_class`, one for each label as the normal one."""
    if not spec.each_class:
        return [spec]
    labels = [] if data.labels is None else pd.unique(data.labels[: len(data.labels) - data.test_rows]).tolist()
    distinct = {read_labels([label], label, must_occur=False).normal: label for label in labels}
    names = sorted(filter(None, distinct), key=lambda name: (len(name) * name.isdigit(), name))
    if not 2 <= len(names) <= MAX_CLASSES:
        raise ValueError(f"each_class needs labels with 2 to {MAX_CLASSES} classes, and these have {len(names):,}.")
    return [
        spec.model_copy(update={"each_class": False, "normal_label": name, "title": f"{spec.shown} {name}"})
        for name in names
    ]


def with_targets(spec: DatasetSpec, data: Dataset, for_detectors: bool) -> Dataset:
    """Detectors need signs. Other models keep the classes, unless the entry names a normal one."""
    if data.labels is None or data.signed:
        return data
    if not for_detectors and spec.normal_label is None:
        if spec.file is None:
            return replace(data, y=data.labels, signed=set(data.labels.tolist()) == {1, -1})
        return replace(data, y=np.unique([label_key(label) for label in data.labels], return_inverse=True)[1])
    parts = _labels_by_file(spec, data, data.labels)
    signs = np.concatenate([part.signs for part in parts])
    return replace(data, y=signs, signed=True, notes=(*data.notes, *(part.summary for part in parts)))


def _labels_by_file(spec: DatasetSpec, data: Dataset, labels: np.ndarray) -> list[Labels]:
    """A test file may be mostly anomalies, so the training file's labels say which one is normal."""
    train, test = np.split(labels, [len(labels) - data.test_rows])
    if data.schema is None or spec.normal_label is not None or not any(map(label_key, train)):
        return [read_labels(labels, spec.normal_label, trust_signs=spec.file is None)]
    known = read_labels(train)
    return [known, replace(data.schema, normal_label=known.normal).read_labels(test)]
