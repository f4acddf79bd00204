"""The dual problem that every kernel model shares, and its optimality conditions.

    minimise a'Ka - p'a   subject to   sum(a) = 1,  lower <= a <= upper

With slope = K a - p / 2, `a` is optimal when no multiplier that may fall has a larger slope than one that may rise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svdd_opt.simd import brief


class Survey(NamedTuple):
    """How a point stands against the optimality conditions."""

    gap: float  # the largest violation, in units of slope
    level: float  # the slope at the boundary: that of the free rows; with none, the middle of what is allowed
    free: int
    want_to_rise: int  # rows on their lower bound with a slope below the level
    want_to_fall: int


@brief
def _survey(
    alpha: np.ndarray, slope: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[float, float, int, int, int]:
    lowest, highest, free, free_total = np.inf, -np.inf, 0, 0.0
    for row in range(alpha.size):
        rises, falls = alpha[row] < upper[row], alpha[row] > lower[row]
        if rises and slope[row] < lowest:
            lowest = slope[row]
        if falls and slope[row] > highest:
            highest = slope[row]
        if rises and falls:
            free, free_total = free + 1, free_total + slope[row]
    level = free_total / free if free else highest if lowest == np.inf else (lowest + highest) / 2
    want_to_rise = want_to_fall = 0
    for row in range(alpha.size):
        want_to_rise += (alpha[row] == lower[row]) & (slope[row] < level)
        want_to_fall += (alpha[row] == upper[row]) & (slope[row] > level)
    return (highest - lowest if highest > lowest else 0.0), level, free, want_to_rise, want_to_fall


@dataclass(slots=True)
class Point:
    """Feasible multipliers with their slopes and bounds, all of shape (n,)."""

    alpha: np.ndarray
    slope: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def part(self, rows: np.ndarray) -> "Point":
        return Point(self.alpha[rows], self.slope[rows], self.lower[rows], self.upper[rows])

    def free(self) -> np.ndarray:
        """Which multipliers lie strictly between their bounds."""
        return (self.alpha > self.lower) & (self.alpha < self.upper)

    def survey(self) -> Survey:
        return Survey(*_survey(self.alpha, self.slope, self.lower, self.upper))


def fill(order: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Feasible multipliers: rows take their upper bound, in the given order, until the sum is 1."""
    room = upper[order]
    filled = int(np.searchsorted(room.cumsum(), 1 + 1e-12))
    alpha = np.zeros(len(upper))
    alpha[order[:filled]] = room[:filled]
    rest = 1 - room[:filled].sum()
    if rest > 1e-12 and filled < len(order):
        alpha[order[filled]] = min(rest, room[filled])
    return alpha
