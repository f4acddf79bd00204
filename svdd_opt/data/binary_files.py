"""Workbooks, NumPy and MATLAB arrays, and Parquet."""

import datetime
import math
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from svdd_opt.checks import check_choice, listed
from svdd_opt.data.body import grid_source
from svdd_opt.data.cells import is_number, plain
from svdd_opt.data.layout import HEAD_ROWS, find_layout, is_comment
from svdd_opt.data.source import (
    PART_CELLS,
    Expected,
    Part,
    ReadOptions,
    Source,
    check_cells,
    check_width,
    in_parts,
    made_up_names,
    place_of,
)
from svdd_opt.files import MAX_UNPACKED_BYTES, check_size, check_unpacked_size

_LABEL_ARRAYS = ("y", "label", "labels")
_NAME_ARRAYS = ("feature names", "columns", "names")


def _sheet_bytes(references: list[tuple[bytes, bytes]]) -> int:
    """The memory that a sheet takes if it reaches to all these cells, each a column's letters and a row's number."""
    letters = max((column for column, _ in references), key=lambda column: (len(column), column), default=b"")
    columns = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
    return 32 * columns * max((int(row) for _, row in references), default=0)


def _check_sheet_extents(path: Path) -> None:
    """One stray cell far out makes a sheet huge in memory, however small its file."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    declared = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
                if _sheet_bytes(declared) > MAX_UNPACKED_BYTES:  # which counts cells that have only a format
                    filled = rb'<c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<(?!/)'
                    check_size(path, _sheet_bytes(re.findall(filled, archive.read(name))))


def _sheet_column(cells: np.ndarray) -> np.ndarray:
    kinds = set(map(type, cells))
    if kinds <= {float, int}:
        return cells.astype(np.float64)
    if datetime.datetime in kinds and datetime.date in kinds:  # the library hands a midnight over as a date
        cells[:] = [datetime.datetime(*c.timetuple()[:3]) if type(c) is datetime.date else c for c in cells]
    cells[:] = ["" if isinstance(cell, str) and cell.isspace() else cell for cell in cells]
    return cells


def open_workbook(path: Path, options: ReadOptions, expected: Expected | None) -> Source:
    from python_calamine import CalamineWorkbook

    check_unpacked_size(path)
    _check_sheet_extents(path)
    with path.open("rb") as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    candidates = sheets = workbook.sheet_names
    if options.sheet is not None:
        candidates = [sheets[place_of(options.sheet, sheets, "sheet")]]
    for sheet in candidates:  # a cover sheet holds no table of numbers
        rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
        if sum(any(map(is_number, row)) for row in rows[:300]) > 1:
            break
    # A table need not start in column A.
    first = next((place for place, cells in enumerate(zip(*rows, strict=True)) if set(cells) != {""}), 0)
    head = [row[first:] for row in rows[:HEAD_ROWS]]
    layout = find_layout(head, options.header_row)

    def read(_: Collection[int]) -> Iterator[Part]:
        cells = np.array(rows[layout.first_data :], dtype=object).reshape(-1, len(rows[0]))[:, first:]
        numbers = layout.first_data + 1 + np.arange(len(cells))
        comments = np.array([is_comment(row, layout.kinds) for row in cells], dtype=bool)
        source.leave_out("comment", numbers[comments].tolist())
        yield Part(numbers[~comments], [_sheet_column(column) for column in cells[~comments].T])

    source = grid_source(str(path), f"sheet {sheet!r}", head, layout, read, options.decimal, ".")
    if options.sheet is None and len(sheets) > 1:
        source.notes.append(
            f"Other sheets were not read: {listed(n for n in sheets if n != sheet)}. Choose one with --sheet."
        )
    return source


def open_numpy(path: Path, options: ReadOptions, expected: Expected | None) -> Source:
    check_unpacked_size(path)
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return _array_source(path, "NumPy array", {"X": content}, None, expected)
        with content:
            arrays = dict(content)
    except ValueError as error:
        if "pickle" not in str(error) and "Python objects" not in str(error):
            raise
        raise ValueError(
            "It is no NumPy file, or it holds Python objects, which could run code. Save plain arrays."
        ) from None
    if {"format", "shape", "data"} <= set(arrays):  # the parts of a sparse matrix
        from scipy import sparse

        check_cells(math.prod(arrays["shape"].tolist()))
        matrix = sparse.load_npz(path).tocoo()  # which checks its indices
        return _array_source(path, "SciPy sparse matrix", {"X": matrix.toarray()}, None, expected)
    return _array_source(path, "NumPy archive", arrays, options.sheet, expected)


def open_matlab(path: Path, options: ReadOptions, expected: Expected | None) -> Source:
    from scipy import io, sparse

    try:
        with suppress(TypeError):  # a MATLAB table or object has no shape to tell
            check_cells(sum(math.prod(shape) for _, shape, _ in io.whosmat(path)))
        content = io.loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise ValueError(
            "MATLAB's v7.3 format cannot be read. In MATLAB, save it again with save(..., '-v7')."
        ) from None
    arrays: dict[str, object] = {}
    for name, value in content.items():
        fields = {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
        arrays |= {
            key: item.toarray() if sparse.issparse(item) else item
            for key, item in fields.items()
            if key[0] != "_" and not isinstance(item, io.matlab.MatlabOpaque)
        }
    if not arrays:
        raise ValueError("It holds no array. For a MATLAB table, save table2array(T), or use writetable.")
    return _array_source(path, "MATLAB file", arrays, options.sheet, expected)


def _field(name: str) -> str:
    """A struct's field "train.X" is called X."""
    return name.rpartition(".")[2]


def _main_array(arrays: dict[str, np.ndarray], wanted: str | None) -> str:
    """The one that is asked for, or X, or the only matrix; among vectors alone, the longest."""
    matrices = [name for name, array in arrays.items() if array.ndim == 2 or array.dtype.names]
    if wanted is not None:
        matrices = [name for name in matrices if _field(name) == wanted] or [check_choice("array", wanted, matrices)]
    vectors = sorted((name for name in arrays if arrays[name].ndim == 1), key=lambda name: -len(arrays[name]))
    found = [name for name in matrices if plain(_field(name)) == "x"] or matrices or vectors[:1]
    if len(found) != 1:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"Expected one array of rows by columns, found: {shapes}. Call it X, or name it with --sheet.")
    return found[0]


def _array_source(
    path: Path, form: str, found: Mapping[str, object], wanted: str | None, expected: Expected | None
) -> Source:
    """One table from named arrays: a matrix, plus every vector beside it with a value for each of its rows."""
    arrays = {name: np.asanyarray(value) for name, value in found.items()}
    arrays = {name: array[:, 0] if array.shape[1:] == (1,) else array for name, array in arrays.items()}
    main = _main_array(arrays, wanted)
    table, unused = arrays.pop(main), []
    # Formats that drop a dimension store one row like one column; the model knows which it needs.
    alone = not table.dtype.names and all(array.shape != table.shape for array in arrays.values())
    if expected and alone and table.shape == (len(expected.numbers),):
        table = table[None]
    nameless = table.ndim == 2 or table.dtype.names or plain(_field(main)) == "x"
    frame = pd.DataFrame(table if nameless else {_field(main): table}, copy=False)
    named = not isinstance(frame.columns, pd.RangeIndex)
    names, beside = list(frame) if named else made_up_names(frame.shape[1]), {}
    rivals = {name.partition(".")[0] for name in arrays if _field(name) == _field(main)}  # test, beside train.X
    for name, vector in arrays.items():
        if plain(_field(name)) in _NAME_ARRAYS and vector.shape == (len(names),):
            names, named = [text.strip() for text in vector.astype(str).tolist()], True
        elif vector.shape == (len(frame),) and name.partition(".")[0] not in rivals:
            beside[_field(name)] = frame[frame.shape[1]] = vector.astype(str) if vector.dtype.kind == "S" else vector
        else:
            unused.append(name)
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise ValueError("It holds complex numbers. Save their real and imaginary parts as two columns.")
    labels = (name for name in beside if plain(name) in _LABEL_ARRAYS and len(pd.unique(beside[name])) <= 30)
    source = Source(str(path), [*names, *beside], lambda _: in_parts(frame), form, named, label=next(labels, None))
    if unused:
        source.notes.append(f"Other arrays were not read: {listed(unused)}.")
    return source


def open_parquet(path: Path, options: ReadOptions, expected: Expected | None) -> Source:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise ValueError("Parquet needs pyarrow. Install the parquet extra, or run: pip install pyarrow") from None

    with ParquetFile(path) as file:
        names = file.schema_arrow.names
    check_width(len(names))

    def read(_: Collection[int]) -> Iterator[Part]:
        row_number = 1
        with ParquetFile(path) as file:
            for batch in file.iter_batches(max(1000, PART_CELLS // len(names))):
                frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
                for place, column in enumerate(batch.columns):
                    if column.type.num_fields:  # a list or a struct is carried as text
                        frame.isetitem(place, ["" if cell is None else str(cell) for cell in column.to_pylist()])
                yield from in_parts(frame, row_number)
                row_number += len(batch)

    return Source(str(path), [name.replace("__index_level_0__", "index") for name in names], read, "Parquet")
