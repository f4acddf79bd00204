"""Tuning on files: the request that `tune` stores, and the steps from it to a detector."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from svdd_opt.data.columns import Matcher, Roles, Table, read_table, read_whole
from svdd_opt.data.labels import Labels, read_labels
from svdd_opt.data.opening import open_source
from svdd_opt.data.source import ReadOptions, Source, made_up_names
from svdd_opt.detection.loading import load_model
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.files import absolute_from, read_versioned, relative_to, write_versioned
from svdd_opt.search import Mismatch, Study
from svdd_opt.search.fingerprint import array_hash, first_difference
from svdd_opt.search.journal import FILE_NAME
from svdd_opt.tuning.objective import ModelObjective

MANIFEST = "tune.json"
FORMAT = "svdd_opt tuning"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Request:
    data: str
    calibration: str | None
    test: str | None
    roles: Roles
    reading: ReadOptions
    bounds: dict[str, dict[str, list[Any]]]  # {"range": [low, high]} or {"choices": [...]} by parameter
    settings: dict[str, Any]  # TunedSVDD's other parameters

    def with_paths(self, change: Callable[[str], str]) -> "Request":
        calibration, test = self.calibration and change(self.calibration), self.test and change(self.test)
        return replace(self, data=change(self.data), calibration=calibration, test=test)


@dataclass(frozen=True)
class Record:
    """What tune.json holds."""

    request: Request
    hashes: dict[str, str]  # of the values read from each file
    summary: list[str] | None  # None until the detector is made

    def write(self, folder: Path) -> None:
        portable = replace(self, request=self.request.with_paths(lambda path: relative_to(folder, path)))
        write_versioned(
            folder / MANIFEST, FORMAT, FORMAT_VERSION, asdict(portable) | {"made_in": str(folder.resolve())}
        )

    @classmethod
    def read(cls, folder: Path) -> "Record":
        """The record of a finished run."""
        content = read_versioned(folder / MANIFEST, FORMAT, FORMAT_VERSION, ["request", "hashes", "summary"])
        if content["summary"] is None:
            raise ValueError(f"The tuning in {folder} has not finished. Run the same tune command again to resume it.")
        try:
            fields = content["request"]
            request = Request(
                **fields | {"roles": Roles(**fields["roles"]), "reading": ReadOptions(**fields["reading"])}
            )
            TunedSVDD(**request.settings)
        except (TypeError, KeyError) as error:
            raise ValueError(f"{folder / MANIFEST} is damaged ({error}). Run the tune command again.") from None
        return cls(
            request.with_paths(lambda path: absolute_from(folder, path, content.get("made_in"))),
            content["hashes"],
            content["summary"],
        )


@dataclass(frozen=True)
class Extra:
    """A calibration or test file, in the training file's columns."""

    X: pd.DataFrame
    signs: np.ndarray | None
    notes: list[str]


def matcher_for(detector: TunedSVDD, source: Source) -> Matcher:
    features = list(getattr(detector, "feature_names_in_", made_up_names(detector.n_features_in_)))
    constants = {features[int(place)]: value for place, value in detector.constants_}
    return Matcher(source, features, getattr(detector, "file_columns_", features), constants)


def labels_like(detector: TunedSVDD, labels: np.ndarray, normal_label: Any, counts: np.ndarray | None = None) -> Labels:
    """Read a later file's labels as the training labels were read, even if it holds anomalies alone."""
    known = detector.normal_label_ if normal_label is None else normal_label
    result = read_labels(labels, known, must_occur=False, counts=counts)
    if normal_label is None and (result.signs < 0).all() and len(np.unique(labels.astype(str))) > 1:
        return read_labels(labels, must_occur=False, counts=counts)  # this file has labels of another kind
    return result


class FileTuning:
    """Reads and checks everything on creation, so that a mistake shows before any trial is run or any file written."""

    def __init__(self, request: Request, folder: Path) -> None:
        self.request = request
        self.table: Table = read_table(request.data, request.roles, request.reading)
        bounds = {
            name: tuple(item["range"]) if "range" in item else item["choices"] for name, item in request.bounds.items()
        }
        self.detector = TunedSVDD(**request.settings, bounds=bounds, path=folder)
        self.study, self.rows = self.detector.prepare(self.table.X, self.table.labels, self.table.weights)
        self.detector.file_columns_ = self.table.columns
        self.calibration, self.test = (
            self._read_extra(path) if path else None for path in (request.calibration, request.test)
        )

        cast(ModelObjective, self.study.objective).check_values(self.study.space)

    @property
    def hashes(self) -> dict[str, str]:
        extras = {"calibration data": self.calibration, "test data": self.test}
        signs = None if self.table.labels is None else labels_like(self.detector, self.table.labels, None).signs
        training = array_hash(self.table.X, signs, self.table.weights)
        return {"data": training} | {name: array_hash(file.X, file.signs) for name, file in extras.items() if file}

    def _read_extra(self, path: str) -> Extra:
        with open_source(path, self.request.reading) as source:
            matcher, cells = matcher_for(self.detector, source), read_whole(source)
        X = pd.DataFrame(matcher.rows(cells), columns=self.table.X.columns)
        notes, signs = [f"Read {len(X):,} rows from {source.title} ({source.form}).", *source.notes], None
        label = matcher.label_place(self.table.label_name or self.request.roles.label)
        if label is not None:
            labels = labels_like(self.detector, cells[label].to_numpy(), self.request.settings["normal_label"])
            notes, signs = [*notes, labels.summary], labels.signs
        return Extra(X, signs, notes)

    def finish(self) -> TunedSVDD:
        """Fit and calibrate, once the study has run."""
        self.detector.finish(self.study, self.rows)
        if self.calibration is not None:
            signs = self.calibration.signs
            self.detector.calibrate(self.calibration.X if signs is None else self.calibration.X[signs > 0])
        return self.detector


def reproduce_tuning(folder: Path, tolerance: float, data: str | None = None) -> int:
    """Check the data, every trial, and the stored model. Returns the count of trials; raises `Mismatch`."""
    record = Record.read(folder)
    request = replace(record.request, data=data or record.request.data)
    tuning = FileTuning(request, folder)
    if difference := first_difference(record.hashes, tuning.hashes):
        raise Mismatch(f"The data have changed: the hash of the {difference}.")
    study: Study = tuning.study
    wanted = request.settings["n_trials"]
    if len(study.recorded) < wanted:
        raise Mismatch(f"{folder / FILE_NAME} has {len(study.recorded)} of its {wanted} trials.")
    study.reproduce(tolerance)
    study.path = None  # nothing is written
    study.run(wanted)
    stored, again = load_model(folder), tuning.finish()
    probe = tuning.table.X.dropna().iloc[:1000]

    def facts(detector: TunedSVDD) -> dict[str, Any]:
        scores = {"held-out scores": detector.calibration_scores_, "training scores": detector.score_samples(probe)}
        return {"parameters": detector.best_params_, "limit": detector.offset_} | {
            key: v.tolist() for key, v in scores.items()
        }

    # Scores are logarithms of small sums, which magnifies the solver's tolerance.
    if difference := first_difference(facts(stored), facts(again), "", 1000 * tolerance):
        raise Mismatch(f"The stored model differs: {difference[:300]}.")
    return len(study.recorded)
