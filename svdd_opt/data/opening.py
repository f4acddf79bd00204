"""The one way into a data file, for `tune`, `score` and experiment files."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from pandas.io.common import get_handle

from svdd_opt.data import decoding
from svdd_opt.data.binary_files import open_matlab, open_numpy, open_parquet, open_workbook
from svdd_opt.data.source import Expected, Part, ReadOptions, Source
from svdd_opt.data.text_files import open_text
from svdd_opt.files import StrPath

STANDARD_INPUT = "-"
_OPENERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".npy", ".npz"), open_numpy),
    **dict.fromkeys((".parquet", ".pq"), open_parquet),
    ".mat": open_matlab,
}


def find_files(paths: StrPath | Sequence[StrPath]) -> list[str]:
    """Each file once. A name that no file has is a pattern, whose files come in natural order: run2 before run10."""
    files: dict[Path, str] = {}
    for path in map(str, [paths] if isinstance(paths, str | os.PathLike) else paths):
        matches = [] if Path(path).exists() else glob.glob(path, recursive=True)  # noqa: PTH207 (it may be absolute)
        matches.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
        for name in [match for match in matches if not Path(match).is_dir()] or [path]:
            files.setdefault(Path(name).resolve(), name)
    if not files:
        raise ValueError("Name at least one data file.")
    return list(files.values())


@contextmanager
def _naming(title: str) -> Iterator[None]:
    """Put the file's name before any error. Each format's library has its own classes for a damaged file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = str(error) or type(error).__name__
        advice = (
            "" if type(error) is ValueError and cause.endswith((".", "?")) else ". Is it damaged, or of another format?"
        )
        raise ValueError(f"Cannot read {title}: {cause}{advice}") from error


def _open_lines(path: StrPath, encoding: str | None, follow: bool, stack: ExitStack) -> decoding.Lines:
    piped = str(path) == STANDARD_INPUT
    if follow and (piped or not Path(path).is_file()):
        # Left to close itself: its thread may be waiting on it.
        arrivals = decoding.Arrivals(sys.stdin.buffer if piped else Path(path).open("rb", 0))  # noqa: SIM115
        stack.callback(arrivals.close)
        return decoding.Lines(arrivals.take, encoding, live=True)
    file: IO[bytes] = sys.stdin.buffer if piped else stack.enter_context(unpacked(Path(path)))
    return decoding.Lines(lambda _: file.read(decoding.BLOCK_BYTES), encoding, live=False)


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked by its ending as pandas does it."""
    # The path is absolute, since pandas would fetch anything that looks like an address.
    with get_handle(path.absolute(), "rb", compression="infer", is_text=False) as handles:
        yield handles.handle


@contextmanager
def open_source(
    path: StrPath, options: ReadOptions | None = None, expected: Expected | None = None, follow: bool = False
) -> Iterator[Source]:
    """Open a file by its ending; any unknown ending is text, and "-" is standard input.

    With `follow`, the rows of a pipe are handed on as they come.
    """
    options, piped, file = options or ReadOptions(), str(path) == STANDARD_INPUT, Path(path)
    title = "standard input" if piped else str(file)
    if not piped and (file.is_dir() or not file.exists()):
        raise ValueError(f"There is no data file {file}. Check the name and the folder.")
    with ExitStack() as stack:
        with _naming(title):
            if opener := _OPENERS.get(file.suffix.lower()):
                source = opener(file, options, expected)
            else:
                source = open_text(title, _open_lines(path, options.encoding, follow, stack), options, expected)
        read = source.read

        def read_and_name_errors(as_text: Collection[int]) -> Iterator[Part]:
            with _naming(title):
                parts = filter(len, read(as_text))
                first = next(parts, None)
                if first is None:
                    raise ValueError("It has no data rows.")
                yield first
                del first
                yield from parts

        source.read = read_and_name_errors
        yield source
