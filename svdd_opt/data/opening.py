"""The one way into a data file, for `tune`, `score` and experiment files."""

import gzip
import io
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from svdd_opt.data.binary_files import open_matlab, open_numpy, open_parquet, open_workbook
from svdd_opt.data.source import ReadOptions, Source
from svdd_opt.data.text_files import BUFFER_BYTES, open_text
from svdd_opt.files import StrPath

STANDARD_INPUT = "-"
_OPENERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".npy", ".npz"), open_numpy),
    **dict.fromkeys((".parquet", ".pq"), open_parquet),
    ".mat": open_matlab,
}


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


@contextmanager
def open_source(path: StrPath, options: ReadOptions | None = None) -> Iterator[Source]:
    """Open a file by its ending; any unknown ending is text, and "-" is standard input."""
    options, piped, file = options or ReadOptions(), str(path) == STANDARD_INPUT, Path(path)
    title = "standard input" if piped else str(file)
    if not piped and (file.is_dir() or not file.exists()):
        raise ValueError(f"There is no data file {file}. Check the name and the folder.")
    with ExitStack() as stack:
        with _naming(title):
            ending = file.suffix.lower()
            if ending in _OPENERS:
                source = _OPENERS[ending](file, options)
            else:
                opener: Any = gzip.open if ending == ".gz" else open
                raw: Any = sys.stdin.buffer if piped else stack.enter_context(opener(file, "rb"))
                source = open_text(title, io.BufferedReader(raw, BUFFER_BYTES), options)
        read = source.read

        def read_and_name_errors(as_text: Collection[int]) -> Iterator[pd.DataFrame]:
            with _naming(title):
                yield from read(as_text)

        source.read = read_and_name_errors
        yield source
