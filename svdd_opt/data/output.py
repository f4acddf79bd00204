"""Result files that grow a batch at a time, in the format that their ending names."""

import bz2
import gzip
import lzma
import re
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from svdd_opt.data.cells import plain, texts
from svdd_opt.data.opening import unpacked
from svdd_opt.data.writing import as_lines, as_text
from svdd_opt.files import StrPath, replacing

SCORE_COLUMNS = ("score", "p_value", "alarm", "top_features", "missing")
EVENT_COLUMNS = ("start", "end", "rows", "kind", "peak_score", "top_features")
Cells = np.ndarray | Sequence[str]

_FORMER_COLUMNS: dict[tuple[str, ...], tuple[str, ...]] = {SCORE_COLUMNS: SCORE_COLUMNS[:-1]}  # of version 0.1.0
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_PACKERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class Output:
    """`rows` counts those written so far."""

    def __init__(self, stream: IO[str], names: list[str], separator: str) -> None:
        self._stream, self._separator, self.rows = stream, separator, 0
        self._header = as_lines([[name] for name in as_text(names, separator)], separator)

    def write(self, results: Sequence[Cells], carried: Sequence[Sequence[str]] = ()) -> None:
        """Add rows. A result column is text, or an array of numbers, in which NaN is an empty cell."""
        lines = as_lines([self._cells(cells) for cells in (*carried, *results)], self._separator)
        text, self._header = self._header + lines, ""
        self._stream.write(text)  # in one call, so that Ctrl-C leaves whole lines
        self.rows += max(map(len, results), default=0)
        self._stream.flush()

    def _cells(self, cells: Cells) -> Sequence[str]:
        if not isinstance(cells, np.ndarray):
            return as_text(cells, self._separator)
        if cells.dtype.kind not in "biuf":
            return as_text(texts(cells), self._separator)
        form = "%.9g " if cells.dtype.kind == "f" else "%d "
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)  # p-values and alarms repeat
        words = (form * len(distinct) % tuple(distinct.tolist())).replace("nan", "").split(" ")[:-1]  # all in one call
        return words if len(distinct) == len(cells) else np.array(words, dtype=object)[codes].tolist()


def _separator(path: Path) -> str:
    ending = Path(path.stem if path.suffix.lower() in _PACKERS else path).suffix.lower()
    if ending not in _SEPARATORS:
        raise ValueError(f"Cannot write {path}: results are written as .csv or .tsv, also with .gz, .bz2 or .xz.")
    return _SEPARATORS[ending]


def _holds_results(path: Path, results: tuple[str, ...]) -> bool:
    with suppress(OSError, EOFError, ValueError, lzma.LZMAError), unpacked(path) as file:
        names = tuple(re.split(r"[,\t]", file.readline(2**20).decode("utf-8-sig").rstrip("\r\n")))
        return any(names[-len(last) :] == last for last in (results, _FORMER_COLUMNS.get(results, results)))
    return False


def check_output(path: StrPath | None, results: Sequence[str], data: StrPath | None = None) -> None:
    """Refuse an ending that cannot be written, the input `data`, and any file but an earlier result of this kind."""
    if path is None:
        return
    file = Path(path)
    if file.is_dir():
        raise ValueError(f"{file} is a folder. Name a file for the results.")
    if file.is_file() and data is not None and Path(data).exists() and file.samefile(data):
        raise ValueError(f"{file} holds the input. Choose another file for the results.")
    if file.is_file() and file.stat().st_size and not _holds_results(file, tuple(results)):
        raise ValueError(f"{file} holds something else than earlier results. Choose another file for them.")
    _separator(file)


@contextmanager
def _in_place(path: Path) -> Iterator[Path]:
    """For rows that are watched as they come. An earlier result steps aside, and returns after an error."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        yield path
        return
    mark = secrets.token_hex(3)
    earlier = path.rename(path.with_name(f"earlier-{mark}-{path.name}"))
    try:
        yield path
    except BaseException as error:
        if path.exists() and isinstance(error, Exception):  # what a pipe has sent cannot be read again
            error.add_note(f"The rows so far are in {path.rename(path.with_name(f'partial-{mark}-{path.name}'))}.")
        earlier.replace(path)
        raise
    earlier.unlink()


@contextmanager
def open_output(
    path: StrPath | None,
    results: Sequence[str],
    data: StrPath | None = None,
    *,
    carried: Sequence[str] = (),
    live: bool = False,
) -> Iterator[Output]:
    """Write the columns `carried` and `results` to a file, or to standard output for None.

    An error leaves an earlier file as it was. Ctrl-C keeps the rows that were written, and then takes its course.
    """
    check_output(path, results, data)
    taken = set(map(plain, (*results, *carried)))
    names = [_free_name(name, taken) if plain(name) in map(plain, results) else name for name in carried] + [*results]
    interrupt = None
    with ExitStack() as stack:
        if path is None:
            output = Output(sys.stdout, names, ",")
        else:
            file = Path(path)
            watched = live and (file.is_file() or not file.exists())
            draft = stack.enter_context(_in_place(file) if watched else replacing(file))
            stream = _PACKERS.get(file.suffix.lower(), open)(draft, "wt", encoding="utf-8", newline="")
            output = Output(stack.enter_context(stream), names, _separator(file))
        if live:  # otherwise the header waits for the first rows, so that a bad file writes nothing
            output.write([])
        try:
            yield output
        except KeyboardInterrupt as error:
            if not output.rows:  # nothing to keep, so an earlier result stays
                raise
            interrupt = error
        output.write([])
    if interrupt is not None:
        raise interrupt


def _free_name(name: str, taken: set[str]) -> str:
    return _free_name(f"input_{name}", taken) if plain(name) in taken else name
