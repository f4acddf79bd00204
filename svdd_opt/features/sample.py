"""Column statistics of rows that may carry weights."""

from dataclasses import dataclass

import numpy as np

MAD_TO_DEVIATION = 1.4826  # for normally distributed values
SLIGHT_WEIGHT = 0.1  # a row with under this share of the median weight is too unusual to learn scales from


def counted(weights: np.ndarray, least_share: float = SLIGHT_WEIGHT) -> np.ndarray:
    """Which rows have at least that share of the median weight. Weights of zero do not lower the median."""
    return weights >= least_share * np.median(weights[weights > 0])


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

    def mean(self) -> np.ndarray:
        return np.average(self.rows, axis=0, weights=self.weights)

    def variance(self) -> np.ndarray:
        return self.rows.var(axis=0) if self.weights is None else self.with_rows((self.rows - self.mean()) ** 2).mean()

    def median(self) -> np.ndarray:
        if self.weights is None:
            return np.median(self.rows, axis=0)
        # NumPy's weighted quantile is the lower of two middle values; that of the negated rows gives the upper.
        lower, upper = (
            sign * np.quantile(sign * self.rows, 0.5, axis=0, weights=self.weights, method="inverted_cdf")
            for sign in (1, -1)
        )
        return lower / 2 + upper / 2

    def deviation(self, median: np.ndarray) -> np.ndarray:
        """Standard deviations that neither overflow nor underflow; 0 for a column that varies by rounding alone."""
        halves = self.rows / 2 - median / 2
        reach = np.abs(halves).max(axis=0)
        varies = reach > 1e-14 * np.abs(median)
        spread = np.sqrt(self.with_rows(halves / np.where(varies, reach, 1.0)).variance())
        return np.where(varies, 2 * reach * spread, 0.0)

    def stretched(self) -> np.ndarray:
        """Rows whose plain mean of products is this sample's weighted one."""
        return self.rows if self.weights is None else self.rows * np.sqrt(self.weights / self.weights.mean())[:, None]


def center_and_scale(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Medians and deviations of columns with gaps. A constant column gets a scale far below its value."""
    absent = np.isnan(X)
    center = np.nanmedian(np.where(absent.all(axis=0), 0.0, X), axis=0) if absent.any() else np.median(X, axis=0)
    deviation = Sample(np.where(absent, center, X)).deviation(center) / np.sqrt(
        np.maximum(1 - absent.mean(axis=0), 0.01)
    )
    return center, np.where(deviation > 0, deviation, np.where(center != 0, 0.01 * np.abs(center), 1.0))
