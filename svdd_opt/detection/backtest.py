"""Scores of normal rows from models that had not seen them: where they put the limit, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from svdd_opt.storage import State

Source = Literal["folds", "other rows", "separate run"]
Doubt = Literal["short", "drift"]

_LOWEST = -1e300  # stands for a score that overflowed
_ODD_FOLDS = 2  # so many folds may hold something that the others lack
_ODD_REACH = 2.0  # and may lie this many times as far from the median as the rest
# How many times as far from the median forecasts may put the limit. The scores are like squared distances, so under
# drift that is twice the distance. Without drift, bad forecasts only show a mode that one half of the record lacks.
_MOST_WIDENING, _MOST_UNDER_DRIFT = 1.5, 4.0
_TAIL_SHARE = 0.1  # large enough to be measured well on a short record
_BLOCKS = 20
_LEAST_ALARMS = 1  # independent ones to expect among the held-out rows, for the rate to be known


@dataclass(frozen=True)
class Promise:
    """What to expect of the false-alarm rate on fresh normal rows."""

    rate: float
    low: float  # to `high`: a 90% range
    high: float
    rows: int
    independent_rows: float  # fewer than `rows` where alarms come in clusters
    ordered: bool
    doubt: Doubt | None  # why the record cannot tell the rate

    def is_contradicted_by(self, alarms: int, rows: int) -> bool:
        """Whether so many false alarms in so many normal rows lie far outside the range."""
        from scipy.special import betaincinv

        worth = self.independent_rows / self.rows
        hits, misses = worth * alarms, worth * (rows - alarms)
        too_many = alarms > 0 and betaincinv(hits, misses + 1, 0.01) > 1.25 * self.high
        return bool(too_many or (alarms < rows and betaincinv(hits + 1, misses, 0.99) < self.low / 2))


@dataclass(frozen=True)
class Backtest:
    scores: np.ndarray  # in row order
    sizes: np.ndarray  # of the folds, in that order
    forecasts: np.ndarray  # for an ordered record: each half's scores from a model of the other half
    source: Source
    ordered: bool
    drifts: bool

    @classmethod
    def of(
        cls,
        folds: Sequence[np.ndarray],
        source: Source,
        ordered: bool,
        forecasts: Sequence[np.ndarray] = (),
        drifts: bool = False,
    ) -> "Backtest":
        scores, ahead = (np.maximum(np.concatenate([[], *parts]), _LOWEST) for parts in (folds, forecasts))
        if np.isnan(scores).any() or np.isnan(ahead).any():
            raise ValueError("The detector's scores hold NaN, so they give no limit. Check the rows for gaps.")
        return cls(scores, np.array([len(fold) for fold in folds if len(fold)]), ahead, source, ordered, drifts)

    @classmethod
    def read(cls, state: State) -> "Backtest":
        scores = state.array("scores", None)
        sizes = np.array([len(scores)]) if not state.has("sizes") else state.positions("sizes", len(scores) + 1)
        source = next(name for name in get_args(Source) if name == state.of("source", str))
        if sizes.sum() != len(scores) or not len(scores):
            raise ValueError("the folds do not match the scores")
        forecasts = state.array("forecasts", None)
        return cls(scores, sizes, forecasts, source, state.of("ordered", bool), state.of("drifts", bool))

    @property
    def folds(self) -> list[np.ndarray]:
        return np.split(self.scores, self.sizes.cumsum()[:-1])

    def _reined_in(self) -> np.ndarray:
        """The scores, with no fold's far below those of the others.

        A stretch that is unlike the rest gets very low scores from the model that has not seen it. The final model has
        seen it and never gives such scores, so a limit among them would be blind.
        """
        folds = self.folds
        if not self.ordered or len(folds) <= 2 * _ODD_FOLDS:
            return self.scores
        middle, steps = np.median(self.scores), np.linspace(0, 1, 101)
        usual = np.sort([np.quantile(fold, steps) for fold in folds], axis=0)[_ODD_FOLDS]
        # Only the lowest twentieth of the other folds is a yardstick, so that ordinary scores are never moved.
        floors = middle - _ODD_REACH * (middle - np.minimum(usual, usual[5]))
        places = [fold.argsort(kind="stable").argsort() / max(len(fold) - 1, 1) for fold in folds]
        return np.maximum(self.scores, np.interp(np.concatenate(places), steps, floors))

    def _widening_wanted(self, scores: np.ndarray) -> float:
        """A fold has training rows on both sides, but the rows to come will not. Forecasts show what that costs."""
        middle, tail = np.quantile(scores, [0.5, _TAIL_SHARE])
        if not len(self.forecasts) or tail >= middle:
            return 1.0
        return max(float((middle - np.quantile(self.forecasts, _TAIL_SHARE)) / (middle - tail)), 1.0)

    def calibration_scores(self) -> np.ndarray:
        """The sorted scores to expect of fresh normal rows."""
        scores = self._reined_in()
        most = _MOST_UNDER_DRIFT if self.drifts else _MOST_WIDENING
        widening, middle = min(self._widening_wanted(scores), most), np.median(scores)
        scores = np.sort(scores if widening == 1 else np.minimum(scores, middle + widening * (scores - middle)))
        # The k-th lowest of n scores leaves room for one more. Where low scores cluster, it must be room for a cluster.
        room = int((len(scores) / self._independent_rows() - 1) / 2)
        return np.r_[np.full(room, scores[0]), scores[: len(scores) - room]]

    def _independent_rows(self) -> float:
        """From how much more the share of low scores varies between blocks of rows than chance would make it."""
        count = len(self.scores)
        if not self.ordered or count < 5 * _BLOCKS:
            return count
        low = self.scores < np.quantile(self.scores, _TAIL_SHARE)
        between = np.var([block.mean() for block in np.array_split(low, _BLOCKS)], ddof=1)
        return min(count, float(_BLOCKS * low.var() / between)) if between else count

    def promise(self, limit: float, rate: float) -> Promise:
        from scipy.special import betaincinv

        doubt: Doubt | None = None
        independent = self._independent_rows()
        alarms = rate * (independent + 1)
        low, high = betaincinv(alarms, independent + 1 - alarms, [0.05, 0.95])
        if self.ordered:  # the range takes in what the limit would have done over the record
            shares = np.array([(fold < limit).mean() for fold in self.folds])
            seen = max((self.scores < limit).sum() / len(self.scores) * (independent + 1), 0.5)
            low = min(low, betaincinv(seen, max(independent + 1 - seen, 0.5), 0.05), np.quantile(shares, 0.25))
            high = max(high, np.quantile(shares, 0.9), (self.forecasts < limit).mean() if len(self.forecasts) else 0)
            doubt = "short" if rate * independent < _LEAST_ALARMS else None
            doubt = "drift" if self.drifts or self._widening_wanted(self._reined_in()) > _MOST_UNDER_DRIFT else doubt
        return Promise(rate, float(low), float(high), len(self.scores), independent, self.ordered, doubt)
