"""From held-out scores to an alarm limit and p-values, and the choice of rows and folds that keeps them honest."""

import math

import numpy as np

from svdd_opt.tuning.objective import Split

ROUNDING = 1e-6  # scores this close count as equal, so that a repeat of a held-out row does not alarm
_BLOCKS = 60


def alarm_rank(rate: float, count: int) -> int:
    """A row alarms below the k-th lowest of `count` held-out scores: a fresh one with chance k / (count + 1)."""
    return min(math.floor(rate * (count + 1) + 1e-9), count)


def p_values(sorted_scores: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of held-out normal rows, the row itself counted in, that score no higher; 0 for a score of -inf."""
    no_higher = np.searchsorted(sorted_scores - ROUNDING, scores, side="right")
    return np.where(scores == -np.inf, 0.0, (1 + no_higher) / (len(sorted_scores) + 1))


def rate_interval(rank: int, count: int) -> tuple[float, float]:
    """Where the true false-alarm rate of one limit lies with 90% probability, if the rows are independent."""
    from scipy.special import betaincinv

    low, high = betaincinv(rank, count + 1 - rank, [0.05, 0.95])
    return float(low), float(high)


def is_ordered(X: np.ndarray) -> bool:
    """Whether some column's ranks resemble those of the row before by more than chance allows."""
    from scipy.stats import rankdata

    middle = X[max(0, len(X) // 2 - 2500) :][:5000]
    ranks = rankdata(middle, axis=0) - (len(middle) + 1) / 2
    spread = (ranks**2).sum(axis=0)
    # In a column that is nearly always the same, two rare values side by side would look like order.
    usable = (ranks != np.median(ranks, axis=0)).sum(axis=0) >= min(30, len(middle) // 3)
    correlation = (ranks[1:] * ranks[:-1]).sum(axis=0)[usable] / spread[usable]
    return bool(correlation.max(initial=0) > max(0.2, 4.2 / math.sqrt(len(middle))))


def calibration_splits(count: int, ordered: bool) -> list[Split]:
    """Contiguous folds. Rows in time order get few long ones, with a gap: the future differs more than the next row."""
    rows = np.arange(count)
    folds, gap = (2, count // 20) if ordered else (10, 0)
    return [(rows[(rows < test[0] - gap) | (rows > test[-1] + gap)], test) for test in np.array_split(rows, folds)]


def spaced(rows: np.ndarray, most: int, generator: np.random.Generator) -> np.ndarray:
    """At most `most` of the rows, in their order. Drawn at random, since a stride could lock onto a cycle."""
    return rows if len(rows) <= most else np.sort(generator.choice(rows, most, replace=False))


def fit_and_calibration_rows(count: int) -> Split:
    """Deal long blocks out, two for fitting to one for calibration, so that both span the whole record."""
    for_calibration = np.arange(count) * _BLOCKS // count % 3 == 2
    return (~for_calibration).nonzero()[0], for_calibration.nonzero()[0]
