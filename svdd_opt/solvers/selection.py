"""Choosing the rows that violate the optimality conditions most."""

from dataclasses import replace

import numpy as np

from svdd_opt.simd import GOLDEN_RATIO, brief, ranked
from svdd_opt.solvers.dual import Point, Survey

_VERY_WORST = 8  # taken in any case, so that each round lowers the gap
_SPARE_ROWS = 32  # that may come to violate as the others move


@brief
def _mark_least(
    slope: np.ndarray, sign: float, alpha: np.ndarray, bound: np.ndarray, count: int, chosen: np.ndarray
) -> None:
    """Mark the `count` rows with the least `sign * slope` among those not on that bound; the first among equals."""
    keys, size = np.empty(len(slope)), 0
    for row in range(len(slope)):
        keys[np.uintp(size)] = sign * slope[row]
        size += alpha[row] != bound[row]
    last = ranked(keys, size, count - 1)
    for row in range(len(slope)):
        inside = (alpha[row] != bound[row]) & (sign * slope[row] < last)
        chosen[row], count = chosen[row] | inside, count - inside
    for row in range(len(slope)):
        if sign * slope[row] == last and alpha[row] != bound[row] and count:
            chosen[row], count = True, count - 1


def worst_rows(point: Point, rising: int, falling: int) -> np.ndarray:
    """A mask of the rows that most want to rise and those that most want to fall. Free rows count for both."""
    chosen = np.zeros(len(point.alpha), dtype=bool)
    _mark_least(point.slope, 1.0, point.alpha, point.upper, rising, chosen)
    _mark_least(point.slope, -1.0, point.alpha, point.lower, falling, chosen)
    return chosen


def scattered_rows(point: Point, survey: Survey, count: int) -> np.ndarray:
    """The free rows, and violators from all over: the very worst are mostly neighbours, of which one will serve."""
    turns = (np.arange(len(point.alpha)) + survey.want_to_rise) * GOLDEN_RATIO  # rows come in random order
    scattered = replace(point, slope=(point.slope - survey.level) / (turns - np.floor(turns) + 1e-3))
    sides = (min(count, wanting + survey.free + _SPARE_ROWS) for wanting in (survey.want_to_rise, survey.want_to_fall))
    return point.free() | worst_rows(scattered, *sides) | worst_rows(point, _VERY_WORST, _VERY_WORST)
