"""Workbooks, NumPy and MATLAB arrays, and Parquet."""

import math
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svdd_opt.checks import check_choice, listed
from svdd_opt.data.labels import plain
from svdd_opt.data.layout import find_layout
from svdd_opt.data.numbers import is_number
from svdd_opt.data.source import (
    PART_CELLS,
    ReadOptions,
    Source,
    check_cells,
    check_width,
    grid_source,
    in_parts,
    made_up_names,
)
from svdd_opt.files import check_size, check_unpacked_size

_LABEL_ARRAYS = ("y", "label", "labels")
_NAME_ARRAYS = ("feature names", "columns", "names")


def _check_sheet_extents(path: Path) -> None:
    """One stray cell far out makes a sheet huge in memory, however small its file."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
                if extent:
                    columns = sum((letter - 64) * 26**power for power, letter in enumerate(extent[1][::-1]))
                    check_size(path, 32 * columns * int(extent[2]))


def open_workbook(path: Path, options: ReadOptions) -> Source:
    from python_calamine import CalamineWorkbook

    check_unpacked_size(path)
    _check_sheet_extents(path)
    with path.open("rb") as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    sheets = workbook.sheet_names
    if options.sheet is not None:
        numbered = {str(number): name for number, name in enumerate(sheets, 1)}
        known = numbered | {plain(name): name for name in sheets}
        candidates = [known.get(plain(options.sheet)) or check_choice("sheet", options.sheet, sheets)]
    else:
        candidates = sheets
    for sheet in candidates:  # a cover sheet holds no table of numbers
        rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
        if sum(any(map(is_number, row)) for row in rows[:300]) > 1:
            break
    # A table need not start in column A.
    first = next((place for place in range(len(rows[0])) if any(row[place] != "" for row in rows)), 0) if rows else 0
    head = [list(row[first:]) for row in rows[:300]]
    layout = find_layout(head, options.header_row)

    def read(_: Collection[int]) -> Iterator[pd.DataFrame]:
        cells = np.array(rows[layout.first_data :], dtype=object).reshape(-1, len(rows[0]))[:, first:]
        cells[cells == ""] = np.nan
        return in_parts(pd.DataFrame(cells).infer_objects(), layout.first_data + 1)

    source = grid_source(str(path), f"sheet {sheet!r}", head, layout, read, options.decimal)
    if options.sheet is None and len(sheets) > 1:
        source.notes.append(f"Other sheets were not read: {listed(set(sheets) - {sheet})}. Choose one with --sheet.")
    return source


def open_numpy(path: Path, options: ReadOptions) -> Source:
    check_unpacked_size(path)
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return _array_source(path, "NumPy array", {"X": content}, None)
        with content:
            arrays = dict(content)
    except ValueError as error:
        if "pickle" not in str(error) and "Python objects" not in str(error):
            raise
        raise ValueError(
            "It is no NumPy file, or it holds Python objects, which could run code. Save plain arrays."
        ) from None
    return _array_source(path, "NumPy archive", arrays, options.sheet)


def open_matlab(path: Path, options: ReadOptions) -> Source:
    from scipy import io, sparse

    try:
        check_cells(sum(math.prod(shape) for _, shape, _ in io.whosmat(path)))
    except NotImplementedError:
        raise ValueError(
            "MATLAB's v7.3 format cannot be read. In MATLAB, save it again with save(..., '-v7')."
        ) from None
    arrays: dict[str, Any] = {}
    for name, value in io.loadmat(path, simplify_cells=True).items():
        fields = value if isinstance(value, dict) else {name: value}  # a struct counts as its fields
        arrays |= {
            key: item.toarray() if sparse.issparse(item) else item for key, item in fields.items() if key[0] != "_"
        }
    return _array_source(path, "MATLAB file", arrays, options.sheet)


def _array_source(path: Path, form: str, found: Mapping[str, Any], wanted: str | None) -> Source:
    """One table from named arrays: a matrix, plus every vector with a value for each of its rows."""
    arrays = {name: np.asanyarray(value) for name, value in found.items()}
    arrays = {name: array[:, 0] if array.shape[1:] == (1,) else array for name, array in arrays.items()}
    matrices = [name for name, array in arrays.items() if array.ndim == 2 or array.dtype.names]
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1 and name not in matrices}
    if wanted is not None:
        matrices = [check_choice("array", wanted, matrices)]
    matrices = [name for name in matrices if plain(name) == "x"] or matrices
    if len(matrices) > 1 or not (matrices or vectors):
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"Expected one array of rows by columns, found: {shapes}. Call it X, or name it with --sheet.")

    main = matrices[0] if matrices else max(vectors, key=lambda name: len(vectors[name]))
    if any(array.dtype.kind == "c" for array in (arrays[main], *vectors.values())):
        raise ValueError("It holds complex numbers. Save their real and imaginary parts as two columns.")
    used, count = {main}, len(arrays[main])
    frame = (
        pd.DataFrame(arrays[main], copy=False) if matrices or plain(main) == "x" else pd.DataFrame({main: arrays[main]})
    )
    named = not isinstance(frame.columns, pd.RangeIndex)
    names = list(frame.columns) if named else made_up_names(frame.shape[1])
    label = None
    for name, vector in vectors.items():
        if plain(name) in _NAME_ARRAYS and len(vector) == len(names):
            names[: len(vector)], named = vector.astype(str).tolist(), True
        elif len(vector) == count and name != main:
            frame[frame.shape[1]] = vector
            label = name if plain(name) in _LABEL_ARRAYS and len(pd.unique(vector)) <= 30 else label
        else:
            continue
        used.add(name)
    names += [name for name in vectors if name in used and name != main and plain(name) not in _NAME_ARRAYS]
    source = Source(str(path), names, lambda _: in_parts(frame), form, named, label=label)
    if unused := [name for name in arrays if name not in used]:
        source.notes.append(f"Other arrays were not read: {listed(unused)}.")
    return source


def open_parquet(path: Path, options: ReadOptions) -> Source:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise ValueError("Parquet needs pyarrow. Install the parquet extra, or run: pip install pyarrow") from None

    with ParquetFile(path) as file:
        names = file.schema_arrow.names
    check_width(len(names))

    def read(_: Collection[int]) -> Iterator[pd.DataFrame]:
        row_number = 1
        with ParquetFile(path) as file:
            for batch in file.iter_batches(max(1000, PART_CELLS // len(names))):
                yield from in_parts(batch.to_pandas(ignore_metadata=True), row_number)
                row_number += len(batch)

    return Source(str(path), [name.replace("__index_level_0__", "index") for name in names], read, "Parquet")
