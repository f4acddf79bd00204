"""tune.json: what was asked for, on which data, and what the report needs beside the model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from svdd_opt import __version__
from svdd_opt.data.columns import Roles
from svdd_opt.data.source import ReadOptions
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.files import absolute_from, read_versioned, relative_to, write_versioned

MANIFEST = "tune.json"
FORMAT = "svdd_opt tuning"
FORMAT_VERSION = 2
METHOD = 2  # raised whenever the same request would give another detector

Value = int | float | bool | str


@dataclass(frozen=True)
class Request:
    data: list[str]
    calibration: str | None = None
    test: str | None = None
    roles: Roles = field(default_factory=Roles)
    reading: ReadOptions = field(default_factory=ReadOptions)
    bounds: dict[str, dict[str, list[Value]]] = field(
        default_factory=dict
    )  # {"range": [low, high]} or {"choices": ...}
    settings: dict[str, Any] = field(default_factory=dict)  # TunedSVDD's other parameters

    def with_paths(self, change: Callable[[str], str]) -> "Request":
        calibration, test = self.calibration and change(self.calibration), self.test and change(self.test)
        return replace(self, data=list(map(change, self.data)), calibration=calibration, test=test)


@dataclass(frozen=True)
class ForeignGroup:
    """Foreign rows with the same leading cause."""

    cause: str
    rows: int
    places: list[str]  # the first few of its periods, by time stamp or row number
    periods: int


@dataclass(frozen=True)
class Findings:
    """What only the data files could tell."""

    notes: list[str]  # on how the training files were read
    calibration_notes: list[str] = field(default_factory=list)
    test_notes: list[str] = field(default_factory=list)
    columns: list[tuple[str, str, str]] = field(default_factory=list)  # name, role, reason; doubtful ones first
    foreign: list[ForeignGroup] = field(default_factory=list)
    shifts: list[tuple[str, float | None, float | None]] = field(
        default_factory=list
    )  # down and up; None: no shift will do

    def without_folders(self, files: list[str]) -> "Findings":
        def shortened(notes: list[str]) -> list[str]:
            for file in sorted(files, key=len, reverse=True):
                notes = [note.replace(str(Path(file)), Path(file).name) for note in notes]
            return notes

        calibration, test = shortened(self.calibration_notes), shortened(self.test_notes)
        return replace(self, notes=shortened(self.notes), calibration_notes=calibration, test_notes=test)


@dataclass(frozen=True)
class TuningRecord:
    request: Request
    hashes: dict[str, str]  # of the values read from each file
    described: str  # the training data, in words
    findings: Findings | None  # None until the detector is made
    release: str = __version__
    method: int = METHOD

    def write(self, folder: Path) -> None:
        portable = replace(self, request=self.request.with_paths(lambda path: relative_to(folder, path)))
        if self.findings is not None:  # sentences name the files as they were typed
            files = [*self.request.data, *filter(None, [self.request.calibration, self.request.test])]
            portable = replace(portable, findings=self.findings.without_folders(files))
        write_versioned(folder / MANIFEST, FORMAT, FORMAT_VERSION, asdict(portable))

    @classmethod
    def read(cls, folder: Path, finished: bool = True) -> "TuningRecord":
        content = read_versioned(folder / MANIFEST, FORMAT, FORMAT_VERSION, ["request", "hashes"])
        try:
            record = TypeAdapter(cls).validate_python(_from_version_1(content) if content["version"] == 1 else content)
            TunedSVDD(**record.request.settings)
        except (TypeError, KeyError, ValueError):
            raise ValueError(f"{folder / MANIFEST} is damaged. Restore it, or tune into a new folder.") from None
        if finished and record.findings is None:
            raise ValueError(f"The tuning in {folder} has not finished. Run the same tune command again to resume it.")
        place = content.get("made_in")
        return replace(record, request=record.request.with_paths(lambda path: absolute_from(folder, path, place)))

    def check_method(self, folder: Path) -> None:
        if self.method != METHOD:
            raise ValueError(
                f"{folder} was tuned by svdd_opt {self.release}, whose method this release cannot repeat. Its detector "
                f"still scores. To check or extend the tuning, install {self.release}; or tune into a new folder."
            )


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Its summary was finished sentences. Those on the reading of the files still hold; the model has the rest."""
    request, summary = content["request"], content["summary"]
    return {
        "request": request | {"data": [request["data"]]},
        "hashes": content["hashes"],
        "described": Path(request["data"]).name,
        "findings": None if summary is None else {"notes": [n for n in summary[:-1] if not n.startswith(_DERIVED)]},
        "release": "0.1.0",
        "method": 1,
    }


_DERIVED = ("Chosen in", "Test file:", "The limit comes")
