"""Result files that grow a batch at a time, in the format that their ending names."""

import bz2
import gzip
import lzma
import re
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Protocol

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
_PACKERS: dict[str, Callable[[Path], IO[str]]] = {
    ".gz": lambda path: gzip.open(path, "wt", 6, encoding="utf-8", newline=""),  # noqa: SIM115
    ".bz2": lambda path: bz2.open(path, "wt", encoding="utf-8", newline=""),  # noqa: SIM115
    ".xz": lambda path: lzma.open(path, "wt", encoding="utf-8", newline=""),  # noqa: SIM115
}
_PARQUET = (".parquet", ".pq")
_ROW_GROUP = 10_000  # rows that wait for each other, since every group adds to the file's index in memory


class Output(Protocol):
    rows: int  # written so far

    def write(self, results: Sequence[Cells], carried: Sequence[Sequence[str]] = ()) -> None:
        """Add rows. A result column is text, or an array of numbers, in which NaN is an empty cell."""


def _is_numeric(cells: Cells) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"


def _digits(values: np.ndarray) -> list[str]:
    if len(values) > 1000 and len(pd.unique(values[:1000])) < 900:  # alarms and p-values take few values
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        return np.array(_formatted(distinct), dtype=object)[codes].tolist()
    return _formatted(values)


def _formatted(values: np.ndarray) -> list[str]:
    form = "%.9g " if values.dtype.kind == "f" else "%d "
    return (form * len(values) % tuple(values.tolist())).replace("nan", "").split(" ")[:-1]  # one call formats all


def _words(cells: Cells) -> Sequence[str]:
    return texts(cells) if isinstance(cells, np.ndarray) else cells


class _TextOutput:
    def __init__(self, stream: IO[str], names: list[str], separator: str, flush: bool) -> None:
        self._stream, self._separator, self._flush, self.rows = stream, separator, flush, 0
        self._header = as_lines([[name] for name in as_text(names, separator)], separator)

    def write(self, results: Sequence[Cells], carried: Sequence[Sequence[str]] = ()) -> None:
        columns = [
            _digits(np.asarray(cells)) if _is_numeric(cells) else as_text(_words(cells), self._separator)
            for cells in (*carried, *results)
        ]
        text, self._header = self._header + as_lines(columns, self._separator), ""
        self._stream.write(text)  # in one call, so that Ctrl-C leaves whole lines
        self.rows += len(results[0]) if results else 0
        if self._flush:
            self._stream.flush()


class _ParquetOutput:
    def __init__(self, path: Path, names: list[str]) -> None:
        import pyarrow.parquet

        self._arrow, self._path, self._names, self.rows = pyarrow, path, names, 0
        self._waiting: list[pyarrow.Table] = []
        self._file: pyarrow.parquet.ParquetWriter | None = None

    def write(self, results: Sequence[Cells], carried: Sequence[Sequence[str]] = ()) -> None:
        arrays = [
            self._arrow.array(cells) if _is_numeric(cells) else self._arrow.array(_words(cells), "string")
            for cells in (*carried, *results)
        ]
        if arrays and len(arrays[0]):
            self._waiting.append(self._arrow.table(arrays, self._names))
            self.rows += len(arrays[0])
        if sum(map(len, self._waiting)) >= _ROW_GROUP or len(self._waiting) >= 1000:
            self._store()

    def _store(self) -> None:
        table, self._waiting = self._arrow.concat_tables(self._waiting), []
        self._file = self._file or self._arrow.parquet.ParquetWriter(self._path, table.schema)
        self._file.write_table(table)

    def close(self) -> None:
        if self._file is None and not self._waiting:
            self._waiting = [self._arrow.table({name: self._arrow.array([], "string") for name in self._names})]
        if self._waiting:
            self._store()
        if self._file is not None:
            self._file.close()


def _separator(path: Path) -> str | None:
    """None for Parquet. Any other ending that is not delimited text is refused."""
    ending = path.suffix.lower()
    if ending in _PARQUET:
        if find_spec("pyarrow") is None:
            raise ValueError("Parquet needs pyarrow. Install the parquet extra, or run: pip install pyarrow")
        return None
    ending = Path(path.stem).suffix.lower() if ending in _PACKERS else ending
    if ending not in _SEPARATORS:
        raise ValueError(
            f"Cannot write {path}: results are written as .csv or .tsv (also with .gz, .bz2 or .xz), or as .parquet."
        )
    return _SEPARATORS[ending]


def _names_in(path: Path) -> list[str]:
    """The column names of an existing file, or none if it is no table of the format that its ending names."""
    with suppress(OSError, EOFError, ValueError, lzma.LZMAError):
        if _separator(path) is None:
            from pyarrow.parquet import read_schema

            return list(read_schema(path).names)
        with unpacked(path) as file:
            return re.split(r"[,\t]", file.readline(2**20).decode("utf-8-sig").rstrip("\r\n"))
    return []


def check_output(path: StrPath | None, results: Sequence[str], data: StrPath | None = None) -> None:
    """Refuse an ending that cannot be written, the input `data`, and any file but an earlier result of this kind."""
    if path is None:
        return
    file = Path(path)
    if file.is_dir():
        raise ValueError(f"{file} is a folder. Name a file for the results.")
    if file.is_file() and data is not None and Path(data).exists() and file.samefile(data):
        raise ValueError(f"{file} holds the input. Choose another file for the results.")
    if file.is_file() and file.stat().st_size:
        names, endings = tuple(_names_in(file)), (tuple(results), _FORMER_COLUMNS.get(tuple(results), tuple(results)))
        if not any(names[-len(ending) :] == ending for ending in endings):
            raise ValueError(f"{file} holds something else than earlier results. Choose another file for them.")
    _separator(file)


@contextmanager
def _in_place(path: Path) -> Iterator[Path]:
    """For rows that are watched as they come. An earlier result steps aside, and returns after an error."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    mark = secrets.token_hex(3)
    earlier = path.rename(path.with_name(f"earlier-{mark}-{path.name}")) if path.is_file() else None
    try:
        yield path
    except BaseException as error:
        if earlier is not None:
            if path.exists() and isinstance(error, Exception):  # what a pipe has sent cannot be read again
                error.add_note(f"The rows so far are in {path.rename(path.with_name(f'partial-{mark}-{path.name}'))}.")
            earlier.replace(path)
        raise
    if earlier is not None:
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
        output: Output
        if path is None:
            output = _TextOutput(sys.stdout, names, ",", flush=True)
        else:
            file = Path(path)
            watched = live and (file.is_file() or not file.exists())
            draft = stack.enter_context(_in_place(file) if watched else replacing(file))
            if (separator := _separator(file)) is None:
                output = _ParquetOutput(draft, names)
                stack.callback(output.close)
            else:
                packer = _PACKERS.get(file.suffix.lower())
                stream = packer(draft) if packer else draft.open("w", encoding="utf-8", newline="")
                output = _TextOutput(stack.enter_context(stream), names, separator, flush=live)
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
