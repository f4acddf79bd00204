"""Delimited text and LIBSVM text."""

import io
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from svdd_opt.data.layout import SEPARATOR_NAMES, SPACES, find_layout, find_separator, is_blank, split_lines
from svdd_opt.data.source import ReadOptions, Source, check_cells, check_width, grid_source, in_parts

BUFFER_BYTES = 2**20
_BLOCK_CHARACTERS = 2**23
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
_HEAD_LINES = 300
_LIBSVM_LINE = re.compile(r"[+-]?[\d.]+(\s+\d+:[-+\w.]+)+\s*(#.*)?")


def find_encoding(sample: bytes) -> str:
    # The library ranks by how much the text looks like prose, which a table does not; the stricter encodings win.
    matches = from_bytes(sample, cp_isolation=list(_ENCODINGS), threshold=1.0)
    for name, codec in _ENCODINGS.items():
        if any(name in match.could_be_from_charset for match in matches):
            return codec
    raise ValueError("This is not text in UTF-8, UTF-16 or Windows-1252. Check the file's ending, or give --encoding.")


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Runs of whole rows."""
    try:
        while block := text.read(_BLOCK_CHARACTERS):
            rest = text.readline(_BLOCK_CHARACTERS)
            if len(rest) == _BLOCK_CHARACTERS:
                raise ValueError(f"A line is longer than {_BLOCK_CHARACTERS:,} characters, so this is not a table.")
            block += rest
            open_quote = block.count('"') % 2
            for line in islice(text, 1000) if open_quote else ():  # a quoted cell may hold line breaks
                block += line
                if line.count('"') % 2:
                    break
            yield block
    except UnicodeError:
        raise ValueError(
            f"Part of the text is not {text.encoding}. Name its encoding, as in --encoding cp1252."
        ) from None


def open_text(title: str, stream: io.BufferedReader, options: ReadOptions) -> Source:
    sample = stream.peek(BUFFER_BYTES)
    # A sample that stops short of the end must not stop inside a character.
    encoding = options.encoding or find_encoding(sample.rpartition(b"\n")[0] if len(sample) == BUFFER_BYTES else sample)
    blocks = _blocks(io.TextIOWrapper(stream, encoding))
    first_block = next(blocks, "").removeprefix("\ufeff")
    lines = list(islice(io.StringIO(first_block), _HEAD_LINES))
    filled = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    if not filled:
        raise ValueError("The file is empty.")
    if first_block.count("\0", 0, 2000) > 10:
        raise ValueError("This is binary data, not a text table. Check the file's ending, or give --encoding.")
    if sum(map(bool, map(_LIBSVM_LINE.fullmatch, filled[:20]))) > len(filled[:20]) / 2:
        return _libsvm_source(title, "".join(chain([first_block], blocks)))

    separator = options.separator or find_separator(lines)
    check_width(max(line.count(separator) for line in lines) + 1 if separator != SPACES else len(filled[-1].split()))
    # NumPy writes a header as a comment.
    head, starts = split_lines([re.sub(r"^#+ +(?=.*[^\W\d])", "", line) for line in lines], separator)
    layout = find_layout(head, options.header_row)
    first_line = starts[layout.first_data]
    body = first_block[sum(map(len, lines[:first_line])) :]

    def read(as_text: Collection[int]) -> Iterator[pd.DataFrame]:
        row_number = first_line + 1
        for block in chain([body], blocks):
            if block.strip():
                part = _parse(block, separator, source.decimal, layout.width, as_text, row_number)
                row_number += len(part)
                yield part

    form = f"text separated by {SEPARATOR_NAMES.get(separator, repr(separator))}"
    form += "" if encoding == "utf-8-sig" else f", {encoding}"
    source = grid_source(title, form, head, layout, read, options.decimal, european=separator == ";")
    return source


def _parse(
    block: str, separator: str, decimal: str, width: int, as_text: Collection[int], first_row: int
) -> pd.DataFrame:
    # Columns to catch surplus cells in: those after a stray separator at the end of a row, or a comment's words.
    spare = 30 if "#" in block else 2
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            part = pd.read_csv(
                io.BytesIO(block.replace("\0", "").encode()),
                sep=r"\s+" if separator == SPACES else separator,
                decimal="." if decimal == separator else decimal,
                header=None,
                names=range(width + spare),
                index_col=False,
                dtype=dict.fromkeys(as_text, object),
                # Only an empty cell is NaN here, so that a row of "NaN" is not mistaken for an empty row.
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        line = re.search(r"(line|row) (\d+)", str(error))
        row = first_row + (int(line[2]) - (line[1] == "line") if line else 0)
        cause = "opens a quote that never closes" if "EOF inside" in str(error) else f"has more than {width} cells"
        raise ValueError(f"Row {row} {cause}. Correct that row, or check --separator.") from None
    part.index += first_row
    surplus = part.iloc[:, width:]
    for row in part.index[surplus.notna().any(axis=1)]:
        if not all(map(is_blank, surplus.loc[row])) and not str(part.loc[row, 0]).startswith("#"):
            raise ValueError(f"Row {row} has more than {width} cells. Correct that row, or check --separator.")
    part = part.iloc[:, :width]
    if separator == SPACES and part[0].dtype.kind not in "biuf":
        part.loc[part[0] == "#", 0] = "# "  # the space that marks a comment was taken for a separator
    return part


def _libsvm_source(title: str, text: str) -> Source:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    first = 0 if (X.indices == 0).any() else 1  # columns keep the file's own numbers, whichever it counts from
    check_width(X.shape[1])
    check_cells(X.shape[0] * X.shape[1])
    names = [f"x{index}" for index in range(first, X.shape[1])] + ["label"]
    frame = pd.DataFrame(np.column_stack([X[:, first:].toarray(), y]))
    return Source(title, names, lambda _: in_parts(frame), "LIBSVM text", False, label="label", absent_is_zero=True)
