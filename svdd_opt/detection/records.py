"""Rows as the detector sees them: readings, text categories and time stamps, from an array or a DataFrame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from svdd_opt.checks import listed
from svdd_opt.data.cells import plain
from svdd_opt.data.labels import says_normal_or_not
from svdd_opt.data.layout import Kind
from svdd_opt.data.roles import main_kind
from svdd_opt.data.times import Clock, in_seconds
from svdd_opt.inputs import checked_rows


@dataclass(frozen=True)
class Record:
    values: np.ndarray  # (rows, readings); NaN where absent
    starts: np.ndarray  # rows that begin a separate run, whatever their time stamps say
    times: np.ndarray | None = None  # datetime64, or elapsed time as numbers
    words: pd.DataFrame | None = None  # text columns in their plain form
    names: Sequence[str] | None = None  # of the readings

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        starts: np.ndarray | None = None,
        times: np.ndarray | None = None,
        words: pd.DataFrame | None = None,
        names: Sequence[str] | None = None,
    ) -> "Record":
        if not np.isfinite(values).all():
            values = np.where(np.isinf(values), np.nan, values)
        return cls(values, np.zeros(len(values), dtype=bool) if starts is None else starts, times, words, names)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def seconds(self) -> np.ndarray | None:
        return None if self.times is None else in_seconds(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> "Record":
        times = None if self.times is None else self.times[rows]
        words = None if self.words is None else self.words.iloc[rows]
        return replace(self, values=self.values[rows], starts=self.starts[rows], times=times, words=words)

    def take(self, rows: np.ndarray, apart: bool = False) -> "Record":
        """Rows that were not neighbours do not become so. With `apart`, no row follows another."""
        part = self[rows]
        return replace(part, starts=part.starts | (np.diff(rows, prepend=-2) != 1) | apart)


def _has_names(X: object) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        values = pd.to_numeric(column, errors="coerce")
        word = column[values.isna() & column.notna()].iloc[0]
        raise ValueError(
            f"The column {column.name!r} holds {word!r} among its numbers. Mark an absent reading as NaN."
        ) from None


def _kind(column: pd.Series) -> Kind:
    if column.dtype.kind in "biuf":
        return Kind.NUMBER
    return Kind.STAMP if column.dtype.kind == "M" else main_kind(column.to_numpy(object))


def _words(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    def plain_form(column: pd.Series) -> np.ndarray:
        codes, distinct = pd.factorize(column)
        return np.array([plain(word) or np.nan for word in distinct] + [np.nan], dtype=object)[codes]

    return pd.DataFrame({name: plain_form(frame[name]) for name in names}, index=range(len(frame)), dtype=object)


def _order(X: object, others: Sequence[object], clock: Clock) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The breaks that the index shows; or else time stamps, from the index or the first columns that hold them."""
    if not isinstance(X, pd.DataFrame):
        return None, None
    stamped = [X[name] for name in others if _kind(X[name]) is Kind.STAMP]
    if isinstance(X.index, pd.DatetimeIndex | pd.TimedeltaIndex):
        stamped = [X.index.to_series()]
    if stamped:
        if stamped[0].dtype.kind in "mM":
            first = stamped[0].dt.tz_convert(None) if isinstance(stamped[0].dtype, pd.DatetimeTZDtype) else stamped[0]
            return None, clock.read([first.to_numpy()], ".")
        return None, clock.read([column.to_numpy(object) for column in stamped[:2]], ".")
    if X.index.dtype.kind in "iu" and len(X):  # rows picked out of a frame keep their numbers
        return np.diff(X.index.to_numpy(), prepend=X.index[0] - 1) != 1, None
    return None, None


def training_record(estimator: BaseEstimator, X: object) -> Record:
    """Sorts a DataFrame's columns by their kind. Anything else is an array of readings."""
    if isinstance(X, Record):
        return X
    if not _has_names(X):
        return Record.of(checked_rows(estimator, X, reset=True, ensure_all_finite=False), *_order(X, [], Clock()))
    assert isinstance(X, pd.DataFrame)
    if X.columns.has_duplicates:
        raise ValueError(f"Column names must differ, but these repeat: {listed(X.columns[X.columns.duplicated()])}.")
    kinds = {name: _kind(column) for name, column in X.items()}
    readings = [str(name) for name, kind in kinds.items() if kind is Kind.NUMBER]
    if not readings or not len(X):
        raise ValueError(f"X needs rows with numeric readings, got {len(X)} row(s) of: {listed(X.columns)}.")
    words = _words(X, [str(name) for name, kind in kinds.items() if kind is Kind.WORD])
    for name, column in words.items():
        if column.nunique() > 1 and all(map(says_normal_or_not, column.dropna().unique())):
            raise ValueError(f"The column {name!r} looks like labels. Pass it as y, or drop it from X.")
    values = np.column_stack([_numbers(X[name]) for name in readings])
    return Record.of(values, *_order(X, [name for name in kinds if name not in readings], Clock()), words, readings)


def later_record(
    estimator: BaseEstimator, X: object, readings: Sequence[str] | None, categories: Sequence[str], clock: Clock | None
) -> Record:
    """Rows for a fitted detector. A DataFrame's columns are matched by name. Without a `clock`, time is not read."""
    if isinstance(X, Record):
        return X
    if readings is None or not _has_names(X):
        if categories:
            raise ValueError(f"The detector learnt from text columns ({listed(categories)}). Give it a DataFrame.")
        values = checked_rows(estimator, X, reset=False, ensure_all_finite=False)
        return Record.of(values) if clock is None else Record.of(values, *_order(X, [], clock))
    assert isinstance(X, pd.DataFrame)
    if lacking := [name for name in [*readings, *categories] if name not in X.columns]:
        raise ValueError(f"X lacks columns that the detector was fitted on: {listed(lacking)}.")
    try:
        values = np.ascontiguousarray(X[list(readings)].to_numpy(np.float64, na_value=np.nan))
    except (TypeError, ValueError):
        values = np.column_stack([_numbers(X[name]) for name in readings])
    order = (
        (None, None) if clock is None else _order(X, X.columns.difference([*readings, *categories], sort=False), clock)
    )
    return Record.of(values, *order, _words(X, categories) if categories else None)
