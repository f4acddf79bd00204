"""The journal: JSON lines, a header and then one line per trial."""

import json
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from svdd_opt.files import check_version, locked, write_bytes
from svdd_opt.search.fingerprint import Json, first_difference, library_versions, names_only
from svdd_opt.search.migration import from_version_1

FILE_NAME = "trials.jsonl"
FORMAT = "svdd_opt study"
FORMAT_VERSION = 2
_HEADER_START = json.dumps({"format": FORMAT})[:-1].encode()
_SETTINGS = {"space", "objective", "optimizer", "options", "seed"}

Settings = dict[str, Json]


class Mismatch(ValueError):
    """A stored study differs from what the present settings, data or libraries give."""


@dataclass(frozen=True)
class Trial:
    """One objective call. A failed one has its reason in `error` and an infinite loss (null in the journal)."""

    number: int
    params: dict[str, Any]
    loss: float
    error: str | None = None
    seconds: float = field(default=0.0, compare=False)  # in the objective
    overhead: float = field(default=0.0, compare=False)  # in the optimizer, to propose it
    # A line of the journal has the following only where they differ from these defaults.
    budget: int | None = field(default=None, repr=False)  # if the optimizer had asked for it
    values: tuple[float, ...] | None = field(default=None, repr=False)  # all losses, if there are several
    fidelity: float = field(default=1.0, repr=False)  # the share of a full evaluation that it stands for


Record = Callable[[Trial], None]
_OPTIONAL = {"budget": None, "values": None, "fidelity": 1.0}


@dataclass(frozen=True)
class Journal:
    """What a journal file holds. Parameters are in their stored form."""

    settings: Settings | None  # None until a header is written
    trials: list[Trial]
    libraries: dict[str, str] = field(default_factory=dict)
    whole_bytes: int = 0  # the length without a torn last line
    version: int = FORMAT_VERSION


def _parse_trial(line: bytes, number: int) -> Trial:
    fields = json.loads(line)
    failed = fields["error"] is not None
    if fields["number"] != number or not (failed or math.isfinite(fields["loss"])):
        raise ValueError
    if not all(isinstance(value, str | int | float | None) for value in fields["params"].values()):
        raise ValueError
    loss = math.inf if failed else float(fields["loss"])
    budget, values, fidelity = (fields.get(name, default) for name, default in _OPTIONAL.items())
    if not (0 < fidelity <= 1 and isinstance(budget, int | None)):
        raise ValueError
    times = float(fields["seconds"]), float(fields["overhead"])
    values = None if values is None else tuple(map(float, values))
    return Trial(number, fields["params"], loss, fields["error"], *times, budget, values, float(fidelity))


def _line(fields: dict[str, Json]) -> bytes:
    return json.dumps(fields, allow_nan=False).encode() + b"\n"


def _trial_line(trial: Trial) -> bytes:
    fields = {name: value for name, value in vars(trial).items() if name not in _OPTIONAL or value != _OPTIONAL[name]}
    return _line(fields | {"loss": None if trial.error is not None else trial.loss})


def read_journal(path: Path) -> Journal:
    """Read a journal without changing it. A missing file is an empty journal, and a torn last line is ignored."""
    content = path.read_bytes() if path.exists() else b""
    *lines, torn = content.split(b"\n")
    if not lines and torn[: len(_HEADER_START)] == _HEADER_START[: len(torn)]:
        return Journal(None, [])
    try:
        header = json.loads(lines[0])
        version = header["version"] if header["format"] == FORMAT else None
    except (ValueError, KeyError, TypeError, IndexError, RecursionError):
        version = None
    check_version(path, version, FORMAT_VERSION)
    settings = header.get("settings")
    if not isinstance(settings, dict) or not settings.keys() >= _SETTINGS:
        raise ValueError(f"The header of {path} is damaged. Restore the file, or start again in another folder.")
    if version == 1:
        from_version_1(settings)
    trials: list[Trial] = []
    for line_number, line in enumerate(lines[1:], 2):
        try:
            trials += [_parse_trial(line, len(trials))] if line.strip() else []
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise ValueError(
                f"Line {line_number} of {path} is damaged: it should hold trial {len(trials)}. "
                "Delete the lines from there on, and the next run computes them again."
            ) from None
    return Journal(settings, trials, header.get("libraries", {}), len(content) - len(torn), header["version"])


def read_study(folder: Path) -> Journal:
    """The journal in a folder that must hold trials."""
    journal = read_journal(folder / FILE_NAME)
    if not journal.trials:
        raise ValueError(f"{folder} holds no stored trials. Give a folder that tune, compare or a Study wrote.")
    return journal


def check_settings(place: object, journal: Journal, settings: Settings) -> None:
    if journal.settings is None:
        return
    if journal.version == 1:
        settings = names_only({key: settings[key] for key in settings if key in _SETTINGS})
    # The order of the dimensions is the order of the cube's axes.
    difference = first_difference(journal.settings, settings) or first_difference(
        list(journal.settings["space"]), list(settings["space"]), "space order"
    )
    if difference:
        upgraded = first_difference(
            journal.libraries, {name: library_versions().get(name) for name in journal.libraries}
        )
        raise Mismatch(
            f"{place} holds a study with other settings or data: {difference}. "
            + (f"Also, the version of {upgraded}. " if upgraded else "")
            + "Go back to the recorded settings, code and data, or choose another folder."
        )


@contextmanager
def open_journal(path: Path, settings: Settings) -> Iterator[tuple[list[Trial], Record]]:
    """Lock the journal of a study with these settings. Yield its trials, and the function that adds one."""
    with locked(path):
        journal = read_journal(path)
        check_settings(path, journal, settings)
        libraries = journal.libraries or library_versions()
        header = _line({"format": FORMAT, "version": FORMAT_VERSION, "settings": settings, "libraries": libraries})
        if journal.version < FORMAT_VERSION:  # from here on it binds the code too
            write_bytes(path, b"".join([header, *map(_trial_line, journal.trials)]))
            journal = read_journal(path)
        with path.open("ab", buffering=0) as stream:
            last_sync = time.monotonic()

            def write(rest: bytes) -> None:
                nonlocal last_sync
                try:
                    while rest:  # unbuffered, so the line outlives a killed process
                        rest = rest[stream.write(rest) :]
                    if time.monotonic() - last_sync > 1:  # a sync costs more than a small trial
                        os.fsync(stream.fileno())
                        last_sync = time.monotonic()
                except OSError as error:
                    error.filename = str(path)
                    raise

            def record(trial: Trial) -> None:
                write(_trial_line(trial))
                journal.trials.append(trial)

            stream.truncate(journal.whole_bytes)
            if journal.settings is None:
                write(header)
            yield journal.trials, record
            os.fsync(stream.fileno())
