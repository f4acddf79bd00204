"""Between the reader's tables and a detector's records."""

from dataclasses import dataclass, replace

import numpy as np

from svdd_opt.data.rows import Batch, read_later
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import ReadOptions
from svdd_opt.data.table import Table
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.records import Record
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.detection.watchers import column_names
from svdd_opt.files import StrPath
from svdd_opt.progress import stage
from svdd_opt.search.fingerprint import array_hash


def schema_of(detector: LimitedDetector) -> Schema:
    """How to read files for this detector, whether `tune` or a Python program made it."""
    if detector.schema_ is not None:
        return Schema.from_dict(detector.schema_)
    names = column_names(detector)
    if not isinstance(detector, TunedSVDD) or detector.facts_ is None:
        return Schema.from_names(names)
    readings, facts = names[: detector.preprocessor_.n_features_in_], detector.facts_
    schema = Schema.from_names(readings, names, facts.normal_label, {names[at]: value for at, value in facts.constants})
    return replace(schema, categories=tuple(detector.category_names))


def record_of(table: Table) -> Record:
    values, starts = np.ascontiguousarray(table.X.to_numpy()), np.diff(table.runs, prepend=table.runs[0]) != 0
    return Record.of(values, starts, table.times, table.categories.reset_index(drop=True), list(table.X.columns))


def record_of_batch(batch: Batch, run_before: int) -> Record:
    return Record.of(batch.X, np.diff(batch.runs, prepend=run_before) != 0, batch.times, batch.categories)


def hash_of(record: Record, *others: np.ndarray | None) -> str:
    words = None if record.words is None or record.words.empty else record.words.fillna("").to_numpy(str)
    return array_hash(
        np.nan_to_num(record.values), np.isnan(record.values), record.starts, record.seconds, words, *others
    )


@dataclass(frozen=True)
class LaterFile:
    """A calibration or test file, read as the training file was."""

    record: Record
    signs: np.ndarray | None
    notes: list[str]

    @classmethod
    def read(
        cls, path: StrPath, schema: Schema, options: ReadOptions, normal_label: object = None, label: str | None = None
    ) -> "LaterFile":
        with stage("Reading"):
            table = read_later(path, schema, options, label)
        if table.labels is None:
            return cls(record_of(table), None, table.notes)
        labels = schema.read_labels(table.labels, normal_label)
        return cls(record_of(table), labels.signs, [*table.notes, labels.summary])

    @property
    def normal(self) -> Record:
        return self.record if self.signs is None else self.record.take(np.flatnonzero(self.signs > 0))

    @property
    def hash(self) -> str:
        return hash_of(self.record, self.signs)
