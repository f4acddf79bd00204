"""From files of normal rows to a folder with a detector; and the check that such a folder comes out again."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from svdd_opt.checks import listed
from svdd_opt.data.columns import Roles, read_table
from svdd_opt.data.labels import plain, read_labels
from svdd_opt.data.source import ReadOptions
from svdd_opt.data.writing import write_csv
from svdd_opt.detection.loading import MODEL_FILE, load_model
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.files import StrPath, check_folder, own_folder
from svdd_opt.progress import showing, stage
from svdd_opt.search import Mismatch, Study, connect
from svdd_opt.search.fingerprint import first_difference
from svdd_opt.search.journal import FILE_NAME
from svdd_opt.search.selection import cost
from svdd_opt.search.study import check_optimizer, is_spent
from svdd_opt.workflows import findings
from svdd_opt.workflows.evidence import Evidence
from svdd_opt.workflows.summary import FOREIGN_FILE, Tuning
from svdd_opt.workflows.tables import LaterFile, hash_of, record_of
from svdd_opt.workflows.tuning_record import MANIFEST, Findings, Request, TuningRecord

if TYPE_CHECKING:
    from distributed import Client

_FREE_TO_CHANGE = ("n_trials", "false_alarm_rate")  # on a rerun
_PROBED_ROWS = 1000


class _Inputs:
    """The files of a request, read and checked before any trial is run or any file written."""

    def __init__(self, request: Request) -> None:
        with stage("Reading"):
            self.table = table = read_table(request.data, request.roles, request.reading, needs_label=not request.test)
        self.request, self.record = replace(request, data=list(table.files)), record_of(table)
        self.normal_label = request.settings.get("normal_label")
        labels = None if table.labels is None else read_labels(table.labels, self.normal_label)
        self.signs = None if labels is None else labels.signs
        self.schema = table.schema if labels is None else replace(table.schema, normal_label=labels.normal)
        self.calibration, self.test = (self._later(path) for path in (request.calibration, request.test))

    def _later(self, path: str | None, categories: Sequence[str] = ()) -> LaterFile | None:
        schema = replace(self.schema, categories=tuple(categories))
        label = self.request.roles.label if self.table.labels is None and path == self.request.test else None
        return None if path is None else LaterFile.read(path, schema, self.request.reading, self.normal_label, label)

    @property
    def hashes(self) -> dict[str, str]:
        later = {"calibration data": self.calibration, "test data": self.test}
        training = hash_of(self.record, self.signs, self.table.weights)
        return {"data": training} | {name: file.hash for name, file in later.items() if file}

    @property
    def described(self) -> str:
        files = listed(Path(file).name for file in self.table.files)
        return f"{files} ({len(self.record):,} rows of {listed(self.table.X.columns)})"

    def fit(
        self,
        folder: Path,
        before_search: Callable[[Study], None],
        client: "Client | None" = None,
    ) -> TunedSVDD:
        request, table = self.request, self.table
        bounds = {
            name: tuple(item["range"]) if "range" in item else item["choices"] for name, item in request.bounds.items()
        }
        forced = [name for name in table.categories if plain(name) in map(plain, request.roles.features)]
        detector = TunedSVDD(**request.settings, bounds=bounds, path=folder, categories=forced)
        detector.fit(self.record, table.labels, table.weights, client=client, before_search=before_search)
        detector.schema_ = replace(self.schema, categories=tuple(detector.category_names)).to_dict()
        if detector.category_names:  # only now is it known which text columns the other files must have
            self.calibration, self.test = (
                self._later(path, detector.category_names) for path in (request.calibration, request.test)
            )
        with stage("Calibrating"):
            return detector if self.calibration is None else detector.calibrate(self.calibration.normal)


def tune(
    data: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    calibration: StrPath | None = None,
    test: StrPath | None = None,
    roles: Roles | None = None,
    reading: ReadOptions | None = None,
    bounds: dict[str, tuple[float, float] | list[Any]] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Tuning:
    """Make a detector from one file, several, or a pattern. `settings` go to `TunedSVDD`. Run again, it resumes."""
    files = [str(path) for path in (data if isinstance(data, list | tuple) else [data])]
    ranges = {name: {"range" if isinstance(b, tuple) else "choices": list(b)} for name, b in (bounds or {}).items()}
    calibration, test = (None if path is None else str(path) for path in (calibration, test))
    request = Request(files, calibration, test, roles or Roles(), reading or ReadOptions(), ranges, _storable(settings))
    folder, unfitted = Path(out), TunedSVDD(**settings)
    check_folder(folder / MANIFEST)
    check_optimizer(unfitted.optimizer, unfitted.optimizer_options or {}, budget=unfitted.n_trials)
    earlier = TuningRecord.read(folder, finished=False) if (folder / MANIFEST).exists() else None
    if earlier is not None:
        earlier.check_method(folder)
    with showing(progress):
        inputs = _Inputs(request)
    if earlier is not None and earlier.hashes["data"] != inputs.hashes["data"]:
        now = (
            "some values or labels differ" if earlier.described == inputs.described else f"these are {inputs.described}"
        )
        raise Mismatch(
            f"{folder} holds a detector for other data: {earlier.described}, and now {now}. Choose another folder."
        )

    with ExitStack() as stack:
        client = stack.enter_context(connect(workers, scheduler))
        stack.enter_context(showing(progress))

        def start(study: Study) -> None:
            stack.enter_context(own_folder(folder / MANIFEST))
            if earlier is None:
                TuningRecord(inputs.request, inputs.hashes, inputs.described, None).write(folder)

        try:
            detector = inputs.fit(folder, start, client)
        except Mismatch as mismatch:
            raise (earlier and _other_settings(folder, earlier.request, request)) or mismatch from None
        with stage("Measuring what the detector sees"):
            return _store(folder, detector, inputs)


def _storable(settings: dict[str, Any]) -> dict[str, Any]:
    """With the defaults filled in, since those of a later release may differ."""
    params = TunedSVDD(**settings).get_params(deep=False)
    kept = {name: value for name, value in params.items() if name not in ("bounds", "path", "categories", "space")}
    try:
        if any(name in settings for name in params.keys() - kept.keys()):
            raise TypeError
        return json.loads(json.dumps(kept))
    except TypeError:
        raise ValueError(
            "tune stores its settings, so it takes numbers and names alone, and no space, path or categories. "
            "For anything else, fit a TunedSVDD and save it."
        ) from None


def _other_settings(folder: Path, earlier: Request, now: Request) -> Mismatch | None:
    def binding(request: Request) -> dict[str, Any]:
        kept = {name: value for name, value in request.settings.items() if name not in _FREE_TO_CHANGE}
        return json.loads(json.dumps(kept | {"bounds": request.bounds} | asdict(request.roles)))

    if difference := first_difference(binding(earlier), binding(now)):
        return Mismatch(
            f"{folder} holds a tuning with other settings: {difference}. Keep them, or choose another folder."
        )
    return None


def _store(folder: Path, detector: TunedSVDD, inputs: _Inputs) -> Tuning:
    lines, groups = findings.foreign_rows(inputs.table, inputs.record, detector)
    found = Findings(
        inputs.table.notes,
        inputs.calibration.notes if inputs.calibration else [],
        inputs.test.notes if inputs.test else [],
        findings.column_roles(inputs.table, detector),
        groups,
        findings.least_shifts(detector),
    )
    record = TuningRecord(inputs.request, inputs.hashes, inputs.described, found)
    evidence = Evidence.gather(detector, inputs.record, inputs.signs, inputs.test)
    detector.save(folder / MODEL_FILE)
    evidence.save(folder)
    if len(lines):
        write_csv(lines, folder / FOREIGN_FILE)
    else:
        (folder / FOREIGN_FILE).unlink(missing_ok=True)  # an earlier run in this folder may have found some
    record.write(folder)
    return Tuning(folder, detector, TuningRecord.read(folder), evidence)


def reproduce_tuning(folder: Path, tolerance: float, data: str | None = None) -> int:
    """Check the data, every trial, and the stored model. Returns the count of trials; raises `Mismatch`.

    `data` is where the training file is now, or the folder of all the tuning's files.
    """
    record = TuningRecord.read(folder)
    record.check_method(folder)
    request = record.request
    if data is not None:
        moved = request.with_paths(lambda path: str(Path(data) / Path(path).name))
        request = moved if Path(data).is_dir() else replace(request, data=[data])
    inputs = _Inputs(request)
    wanted = request.settings["n_trials"]

    def check_study(study: Study) -> None:
        spent = cost(study.recorded)
        if not is_spent(study.recorded, wanted) and not _ended_early(study, wanted):
            raise Mismatch(f"{folder / FILE_NAME} has {spent:g} of its {wanted} trials.")
        study.reproduce(tolerance)

    def check_data(names: Sequence[str]) -> None:
        if changed := [name for name in names if record.hashes.get(name) != inputs.hashes.get(name)]:
            raise Mismatch(f"The {changed[0]} have changed since the tuning on {record.described}.")

    check_data(["data"])
    with TemporaryDirectory() as scratch:  # the folder itself is not written to
        copyfile(folder / FILE_NAME, Path(scratch) / FILE_NAME)
        again = inputs.fit(Path(scratch), check_study)
    check_data(["calibration data", "test data"])

    def facts(detector: TunedSVDD) -> dict[str, Any]:
        scores = np.maximum(detector.score_samples(inputs.record[:_PROBED_ROWS]), -1e300)
        numbers = {"held-out scores": detector.calibration_scores_, "training scores": scores}
        numbers |= {"foreign rows": detector.foreign_rows_}
        return {"parameters": detector.best_params_, "limit": detector.offset_} | {
            k: v.tolist() for k, v in numbers.items()
        }

    # Scores are logarithms of small sums, which magnifies the solver's tolerance.
    if difference := first_difference(facts(load_model(folder)), facts(again), "", 1000 * tolerance):
        raise Mismatch(f"The stored model differs: {difference[:300]}.")
    return len(again.study_.recorded)


def _ended_early(study: Study, wanted: int) -> bool:
    """Whether the optimizer has nothing to add, as a grid that has been walked."""
    count = len(study.recorded)
    return len(study.run(wanted, timeout=0).recorded) == count
