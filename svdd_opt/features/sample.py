"""Column statistics of rows that may carry weights."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from svdd_opt.simd import compiled, ranked
from svdd_opt.solvers.gram import as_rows
from svdd_opt.threads import thread_map

MAD_TO_DEVIATION = 1.4826  # for normally distributed values
SLIGHT_WEIGHT = 0.1  # a row with under this share of the median weight is too unusual to learn scales from
_STRIP_VALUES, _STRIP_COLUMNS = 100_000, 32  # at least


def rows_at(X: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """X at distinct, rising positions; without a copy where those are all its rows, as they mostly are."""
    return X if len(positions) == len(X) else X[positions]


def counted(weights: np.ndarray, least_share: float = SLIGHT_WEIGHT) -> np.ndarray:
    """Which rows have at least that share of the median weight. Weights of zero do not lower the median."""
    return weights >= least_share * np.median(weights[weights > 0])


@compiled
def _rank_rows(rows: np.ndarray, rank: int, out: np.ndarray) -> None:
    keys = np.empty(rows.shape[1])
    for row in range(len(rows)):
        for place in range(len(keys)):
            keys[place] = rows[row, place]
        value, before, below = ranked(keys, len(keys), rank), -np.inf, 0
        for key in rows[row]:
            before, below = max(before, key if key < value else -np.inf), below + (key < value)
        out[0, row], out[1, row] = before if below == rank else value, value


def ranked_in_rows(rows: np.ndarray, rank: int) -> np.ndarray:
    """Each row's values of rank `rank - 1` and `rank`, from 0. On some processors NumPy takes thrice as long."""
    out = np.empty((2, len(rows)))
    _rank_rows(as_rows(rows), rank, out)
    return out


@dataclass(frozen=True)
class Sample:
    """A whole-number weight acts like repeating its row. Without weights, all rows count equally."""

    rows: np.ndarray
    weights: np.ndarray | None = None

    def with_rows(self, rows: np.ndarray) -> "Sample":
        return Sample(rows, self.weights)

    def thinned(self, most: int) -> "Sample":
        kept = slice(None, None, -(-len(self.rows) // most))
        return Sample(self.rows[kept], None if self.weights is None else self.weights[kept])

    def _by_strips(self, statistic: Callable[["Sample", slice], np.ndarray]) -> np.ndarray:
        """A statistic takes many passes, so a wide sample goes through it in strips of columns that fit the cache."""
        count, width = self.rows.shape
        strips = min(count * width // _STRIP_VALUES, width // _STRIP_COLUMNS)
        if strips < 2:
            return statistic(self, slice(None))
        columns = [slice(*ends) for ends in pairwise(np.linspace(0, width, strips + 1).astype(int))]
        return np.concatenate(
            thread_map(lambda part: statistic(self.with_rows(self.rows[:, part].copy()), part), columns)
        )

    def mean(self) -> np.ndarray:
        return np.average(self.rows, axis=0, weights=self.weights)

    def variance(self) -> np.ndarray:
        return self._by_strips(lambda part, _: part._variance())

    def _variance(self) -> np.ndarray:
        return self.rows.var(axis=0) if self.weights is None else self.with_rows((self.rows - self.mean()) ** 2).mean()

    def median(self) -> np.ndarray:
        return self._by_strips(lambda part, _: part._median())

    def _median(self) -> np.ndarray:
        if self.weights is None:
            before, middle = ranked_in_rows(self.rows.T, len(self.rows) // 2)
            return middle if len(self.rows) % 2 else (before + middle) / 2
        # NumPy's weighted quantile is the lower of two middle values; that of the negated rows gives the upper.
        lower, upper = (
            sign * np.quantile(sign * self.rows, 0.5, axis=0, weights=self.weights, method="inverted_cdf")
            for sign in (1, -1)
        )
        return lower / 2 + upper / 2

    def ranked(self, share: float) -> np.ndarray:
        """The value that has that share of the rows below it, whatever their weights."""
        return self._by_strips(lambda part, _: ranked_in_rows(part.rows.T, int(share * len(self.rows)))[1])

    def deviation(self, median: np.ndarray) -> np.ndarray:
        """Standard deviations that neither overflow nor underflow; 0 for a column that varies by rounding alone."""
        return self._by_strips(lambda part, columns: part._deviation(median[columns]))

    def _deviation(self, median: np.ndarray) -> np.ndarray:
        halves = self.rows / 2 - median / 2
        reach = np.abs(halves).max(axis=0)
        varies = reach > 1e-14 * np.abs(median)
        spread = np.sqrt(self.with_rows(halves / np.where(varies, reach, 1.0))._variance())
        return np.where(varies, 2 * reach * spread, 0.0)

    def stretched(self) -> np.ndarray:
        """Rows whose plain mean of products is this sample's weighted one."""
        return self.rows if self.weights is None else self.rows * np.sqrt(self.weights / self.weights.mean())[:, None]


@compiled
def _standardise(X: np.ndarray, center: np.ndarray, scale: np.ndarray, farthest: float, out: np.ndarray) -> None:
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = (X[row, column] - center[column]) / scale[column]
            out[row, column] = farthest if value > farthest else -farthest if value < -farthest else value


def standardised(X: np.ndarray, center: np.ndarray, scale: np.ndarray, farthest: float) -> np.ndarray:
    """(X - center) / scale, held within `farthest` of 0. NaN stays."""
    out = np.empty(X.shape)
    _standardise(as_rows(X), as_rows(center), as_rows(scale), farthest, out)
    return out


def center_and_scale(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Medians and deviations of columns with gaps. A constant column gets a scale far below its value."""
    absent = np.isnan(X)
    if absent.any():
        center, present = np.nanmedian(np.where(absent.all(axis=0), 0.0, X), axis=0), 1 - absent.mean(axis=0)
        deviation = Sample(np.where(absent, center, X)).deviation(center) / np.sqrt(np.maximum(present, 0.01))
    else:
        deviation = Sample(X).deviation(center := Sample(X).median())
    return center, np.where(deviation > 0, deviation, np.where(center != 0, 0.01 * np.abs(center), 1.0))
