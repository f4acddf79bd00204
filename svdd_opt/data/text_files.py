"""Text files, told apart by their first lines: LIBSVM, ARFF, JSON, or else a delimited table."""

import io
import json
import re
from itertools import chain

import numpy as np
import pandas as pd

from svdd_opt.data.decoding import Lines
from svdd_opt.data.delimited import first_lines, open_delimited
from svdd_opt.data.source import Expected, ReadOptions, Source, check_cells, check_width, in_parts

_LIBSVM_LINE = re.compile(r"[+-]?[\d.]+(\s+qid:\d+)?(\s+\d+:[-+\w.]+)+\s*(#.*)?")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def open_text(title: str, stream: Lines, options: ReadOptions, expected: Expected | None) -> Source:
    text = stream.read()
    while not stream.live and not stream.ended and len(first_lines(text)) < 20:
        text += stream.read()
    if text.count("\0", 0, 2000) > 10:
        raise ValueError("This is binary data, not a text table. Check the file's ending, or give --encoding.")
    lines = [line.strip() for line in first_lines(text) if line.strip() and line.lstrip()[0] not in "#%"][:20]
    if 2 * sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in lines) > len(lines):
        opener = _open_libsvm
    elif lines and lines[0].lower().startswith("@relation"):
        opener = _open_arff
    elif _JSON_START.match(text):
        opener = _open_json
    else:
        return open_delimited(title, text, stream, options, expected)
    return opener(title, "".join(chain([text], iter(stream.read, ""))))


def _open_libsvm(title: str, text: str) -> Source:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    first = 0 if (X.indices == 0).any() else 1  # columns keep the file's own numbers, whichever it counts from
    check_width(X.shape[1])
    check_cells(X.shape[0] * X.shape[1])
    names = [f"x{index}" for index in range(first, X.shape[1])] + ["label"]
    frame = pd.DataFrame(np.column_stack([X[:, first:].toarray(), y]))
    return Source(title, names, lambda _: in_parts(frame), "LIBSVM text", False, label="label", absent_is_zero=True)


def _open_arff(title: str, text: str) -> Source:
    from scipy.io import arff

    if re.search(r"(?im)^\s*\{\s*\d+\s|^\s*@attribute\s.*\sstring\s*$", text):
        raise ValueError("ARFF with sparse rows or string attributes cannot be read. Save it from Weka as CSV.")
    frame = pd.DataFrame(arff.loadarff(io.StringIO(text))[0])
    for name, column in frame.select_dtypes(object).items():
        frame[name] = column.str.decode("ascii")
    return Source(title, list(frame), lambda _: in_parts(frame), "ARFF")


def _open_json(title: str, text: str) -> Source:
    """A list of objects, or one on each line. A nested object's fields become columns such as "pump.flow"."""
    if text.lstrip()[0] != "[":
        text = "[" + re.sub(r"}(?=\s*\n\s*{)", "},", text).rstrip() + "]"
    try:
        objects = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"Row {error.lineno} is no JSON. Give an object on each line, or a list of them.") from None
    frame = pd.json_normalize(objects)
    for name, column in frame.select_dtypes(object, exclude="str").items():
        frame[name] = column.map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell)
    return Source(title, list(frame), lambda _: in_parts(frame), "JSON", decimal=".")
