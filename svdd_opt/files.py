"""Rules for stored files: never half written, one writer at a time, of a known version and a bounded size."""

import json
import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

StrPath = str | os.PathLike[str]

MAX_UNPACKED_BYTES = 2 * 2**30


def check_unpacked_size(path: Path) -> None:
    """Refuse a zip archive (npz, xlsx) that would unpack to more than the limit, before unpacking any of it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))


def check_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"{path} unpacks to {size / 2**30:.1f} GiB; the limit is {MAX_UNPACKED_BYTES // 2**30} GiB. "
            "Split it, or save the data as CSV or Parquet, which are read in parts."
        )


def check_version(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise ValueError(f"{path} was not written by svdd_opt, or it is damaged: it has no format version.")
    if found > newest:
        raise ValueError(f"{path} has format version {found}; this svdd_opt reads up to {newest}. Upgrade svdd_opt.")


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a draft path beside `path`; the draft takes its place only once it is whole and on disk."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced, only written to
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{secrets.token_hex(4)}{target.suffix}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename is None or str(error.filename) == str(draft):
            error.filename = str(target)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: StrPath, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_versioned(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": kind, "version": version, **content}, indent=1) + "\n")


def read_versioned(path: Path, kind: str, newest: int, keys: list[str]) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        version = content["version"] if content["format"] == kind else None
    except (ValueError, KeyError, TypeError, RecursionError):
        version = None
    check_version(path, version, newest)
    if not all(key in content for key in keys):
        raise ValueError(f"{path} is damaged: it needs the keys {', '.join(keys)}. Restore it from a copy.")
    return content


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`. The operating system drops the lock when its process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(f"Another run is using {path.parent}. Wait for it to end, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def check_folder(marker: Path) -> None:
    """The folder of `marker` must be new, be empty, or hold that file from an earlier run."""
    folder = marker.parent
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Give a folder for the results.")
    others = sorted(entry.name for entry in folder.glob("[!.]*"))
    if others and marker.name not in others:
        raise ValueError(
            f"{folder} holds other work ({others[0]}), so nothing was written. Choose a new or empty folder."
        )


@contextmanager
def own_folder(marker: Path) -> Iterator[None]:
    """Check and lock the folder of `marker`, and clear away the drafts of a run that was killed."""
    check_folder(marker)
    with locked(marker):
        for draft in marker.parent.rglob(".draft-*"):
            draft.unlink()
        yield


def relative_to(folder: Path, path: StrPath) -> str:
    """How a stored result names its data file, so that the two can move together. On another drive, by name alone."""
    file = Path(path).resolve()
    return (
        Path(os.path.relpath(file, folder.resolve())).as_posix()
        if file.anchor == folder.resolve().anchor
        else file.name
    )


def absolute_from(folder: Path, name: str, made_in: str | None = None) -> str:
    """The file as seen from `folder`, or else from `made_in`, which version 1 formats recorded."""
    places = [os.path.normpath(Path(start) / name) for start in (folder.resolve(), made_in) if start]
    return next((place for place in places if Path(place).exists()), places[0])
