"""An active-set method on a dense block, for the nearly singular kernels on which SMO needs very many steps.

The free multipliers always take their exact optimum, through a Cholesky factor R'R of their kernel matrix that is
updated as one row enters or leaves (Lawson and Hanson 1974). So neighbours, which SMO leaves to share one weight, never
pile up among them.
"""

import math

import numpy as np

from svdd_opt.simd import DOT_PERIOD, WIDTH, aligned, brief, compiled, dot, fma, inlined, line_offset, load, store
from svdd_opt.solvers.dual import Point

_RIDGE = 1e-12  # keeps the factor regular; along a flat direction the step then runs to a bound, as it should
_WORTH_ENTERING = 0.4  # of the worst violation at the last look
_APART = 0.3  # the kernel's value between rows that may enter together
_SAMPLED_ROWS = 16
_GROUP = 8  # rows whose dot products overlap in the processor

# The rows of `vectors`: the inverse of R's diagonal; R^-T 1; R^-T (free slopes - level); and room to work.
_INVERSE, _ONES, _SLOPES, _GIVEN, _FOUND = range(5)


@inlined
def _nearest(K: np.ndarray, row: int, others: np.ndarray) -> float:
    """The kernel's value between the row and the nearest of the others; 1 is that of equal rows."""
    nearest = 0.0
    for other in others:
        nearest = max(nearest, K[row, other] * (other != row))
    return nearest / K[row, row]


@brief
def crowding(K: np.ndarray, free: np.ndarray) -> float:
    """The mean, over some of the `free` rows, of the kernel's value with the nearest other one."""
    total = 0.0
    for row in free[:_SAMPLED_ROWS]:
        total += _nearest(K, row, free)
    return total / min(len(free), _SAMPLED_ROWS)


@compiled
def _solve_transposed(R: np.ndarray, vectors: np.ndarray, size: int) -> None:
    """found = R^-T given."""
    stride = R.shape[1]
    for row in range(size):
        value = vectors[_FOUND, row] = vectors[_GIVEN, row] * vectors[_INVERSE, row]
        for start in range(row // WIDTH * WIDTH, size, WIDTH):
            place = _GIVEN * stride + start
            store(vectors, place, fma(load(R, row * stride + start), -value, load(vectors, place)))


@inlined
def _solve(R: np.ndarray, vectors: np.ndarray, size: int) -> None:
    """found = R^-1 given."""
    stride, found = R.shape[1], vectors[_FOUND]
    for row in range(stride):
        found[row] = 0.0
    for stop in range(size, 0, -_GROUP):
        first = max(stop - _GROUP, 0)
        for row in range(first, stop):
            vectors[_GIVEN, row] -= dot(R, row * stride, found, stop // DOT_PERIOD * DOT_PERIOD, size)
        for row in range(stop - 1, first - 1, -1):
            value = vectors[_GIVEN, row]
            for later in range(stop - 1, row, -1):
                value -= R[row, later] * found[later]
            found[row] = value * vectors[_INVERSE, row]


@compiled
def _enter(
    K: np.ndarray, R: np.ndarray, vectors: np.ndarray, members: np.ndarray, size: int, row: int, excess: float
) -> None:
    """Make `row`, whose slope is `excess` above the level, free row number `size`."""
    for place in range(size):
        vectors[_GIVEN, place] = K[row, members[place]]
    _solve_transposed(R, vectors, size)
    rest, one = K[row, row] * (1 + _RIDGE), 1.0
    for place in range(size):
        value = R[place, size] = vectors[_FOUND, place]
        rest, one = rest - value * value, one - value * vectors[_ONES, place]
        excess -= value * vectors[_SLOPES, place]
    pivot = math.sqrt(max(rest, _RIDGE * K[row, row]))
    R[size, size], members[size] = pivot, row
    vectors[_INVERSE, size], vectors[_ONES, size], vectors[_SLOPES, size] = 1 / pivot, one / pivot, excess / pivot


@inlined
def _leave(R: np.ndarray, vectors: np.ndarray, members: np.ndarray, size: int, place: int) -> None:
    """Drop a column of R, and rotate the rows below back into a triangle."""
    stride = R.shape[1]
    for row in range(size):
        for start in range(row * stride + max(place, row - 1), row * stride + size, WIDTH):
            store(R, start, load(R, start + 1))
    for row in range(place, size - 1):
        length = math.sqrt(R[row, row] ** 2 + R[row + 1, row] ** 2)
        cos, sin = R[row, row] / length, R[row + 1, row] / length
        for start in range(row * stride + row // WIDTH * WIDTH, row * stride + size, WIDTH):
            above, below = load(R, start), load(R, start + stride)
            store(R, start, fma(above, cos, below * sin))
            store(R, start + stride, fma(below, cos, above * -sin))
        R[row + 1, row], members[row], vectors[_INVERSE, row] = 0.0, members[row + 1], 1 / length
        for kind in (_ONES, _SLOPES):
            above, below = vectors[kind, row], vectors[kind, row + 1]
            vectors[kind, row], vectors[kind, row + 1] = above * cos + below * sin, below * cos - above * sin


@compiled
def _settle(
    R: np.ndarray,
    vectors: np.ndarray,
    members: np.ndarray,
    size: int,
    alpha: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    change: np.ndarray,
) -> tuple[int, float]:
    """Move the free multipliers to their optimum; those that meet a bound leave. Returns the size and level's rise."""
    rise = 0.0
    while True:
        along = length = 0.0
        for place in range(size):
            along += vectors[_ONES, place] * vectors[_SLOPES, place]
            length += vectors[_ONES, place] ** 2
        rise += along / length
        for place in range(size):
            vectors[_SLOPES, place] -= along / length * vectors[_ONES, place]
            vectors[_GIVEN, place] = -vectors[_SLOPES, place]
        _solve(R, vectors, size)
        direction, drift = vectors[_FOUND], 0.0
        for place in range(size):
            drift += direction[place]
        share, blocked = 1.0, -1
        for place in range(size):
            direction[place] -= drift / size  # rounding must not change the multipliers' sum
            row, step = members[place], direction[place]
            if not lower[row] <= alpha[row] + share * step <= upper[row]:
                share, blocked = ((upper[row] if step > 0 else lower[row]) - alpha[row]) / step, place
        for place in range(size):
            row, step = members[place], direction[place]
            moved = min(max(alpha[row] + share * step, lower[row]), upper[row])
            moved = moved if place != blocked else upper[row] if step > 0 else lower[row]
            change[row] += moved - alpha[row]
            alpha[row] = moved
            vectors[_SLOPES, place] *= 1 - share
        if blocked < 0:
            return size, rise
        _leave(R, vectors, members, size, blocked)
        size -= 1


@inlined
def _violation(excess: float, alpha: float, lower: float, upper: float) -> float:
    return -excess if alpha == lower else excess if alpha == upper else 0.0


@inlined
def _rank(values: np.ndarray, least: float, queue: np.ndarray) -> int:
    """Put the rows with at least that value into `queue`, the largest first, and count them."""
    count = 0
    for row in range(len(values)):
        if values[row] >= least:
            place, count = count, count + 1
            while place and values[queue[place - 1]] < values[row]:
                queue[place], place = queue[place - 1], place - 1
            queue[place] = row
    return count


@compiled
def _pivot(
    K: np.ndarray,
    alpha: np.ndarray,
    slope: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    max_steps: int,
    R: np.ndarray,
    vectors: np.ndarray,
    members: np.ndarray,
    known: int,
    size: int,
) -> tuple[int, int, bool]:
    """`members[:size]` are the free rows, and the factor has the first `known`. Returns the steps, size and success."""
    (count, stride), room, level, steps = K.shape, len(members), slope[members[0]], 0
    queue, change, violations = np.empty(count, np.intp), aligned(stride), aligned(stride)
    change.fill(0.0)
    for place in range(known):
        vectors[_GIVEN, place] = slope[members[place]] - level
    _solve_transposed(R, vectors, known)
    for place in range(known):
        vectors[_SLOPES, place] = vectors[_FOUND, place]
    for place in range(known, size):
        _enter(K, R, vectors, members, place, members[place], slope[members[place]] - level)
    size, rise = _settle(R, vectors, members, size, alpha, lower, upper, change)
    level += rise

    while True:
        # Bring all slopes up to date, and rank the rows on a bound.
        violations.fill(0.0)
        for row in range(count):
            for start in range(0, count if change[row] else 0, WIDTH):
                store(violations, start, fma(load(K, row * stride + start), change[row], load(violations, start)))
        worst, lowest, highest = 0.0, np.inf, -np.inf
        for row in range(count):
            slope[row], change[row] = slope[row] + violations[row], 0.0
            violations[row] = _violation(slope[row] - level, alpha[row], lower[row], upper[row])
            worst = max(worst, violations[row])
            lowest = min(lowest, slope[row]) if alpha[row] < upper[row] else lowest
            highest = max(highest, slope[row]) if alpha[row] > lower[row] else highest
        if highest - lowest <= tolerance:
            return steps, size, True
        if steps >= max_steps or size == room < count or worst < tolerance / 4:  # the last: rounding has the upper hand
            return steps, size, False

        # Each entry changes the others' slopes, so a row is looked at again, which is cheap, before it enters.
        for place in range(size):
            violations[members[place]] = 0.0
        enough, steps_before = max(_WORTH_ENTERING * worst, tolerance / 4), steps
        waiting = _rank(violations[:count], enough, queue)
        while waiting:
            # Rows that lie apart hardly change each other's slopes, and enter together.
            settled, looked_at, waiting = size, waiting, 0
            for row in queue[:looked_at]:
                excess = slope[row] + dot(K, row * stride, change, 0, count) - level
                if (
                    steps == max_steps
                    or size == room
                    or _violation(excess, alpha[row], lower[row], upper[row]) < enough
                ):
                    continue
                if _nearest(K, row, members[settled:size]) > _APART:
                    queue[waiting], waiting = row, waiting + 1
                else:
                    _enter(K, R, vectors, members, size, row, excess)
                    size, steps = size + 1, steps + 1
            if size > settled:
                size, rise = _settle(R, vectors, members, size, alpha, lower, upper, change)
                level += rise
        if steps == steps_before:
            return steps, size, False


class ActiveSet:
    """Solves one block after another. Each must hold the rows that the last one left free, in their order."""

    def __init__(self, max_free: int) -> None:
        stride = (max_free // DOT_PERIOD + 2) * DOT_PERIOD + 8  # zeros follow each row; the odd line spreads a column
        room = np.zeros((max_free + 5) * stride + 8)
        matrix = np.ndarray((max_free + 5, stride), room.dtype, room, line_offset(room))
        self._R, self._vectors, self._members = matrix[:max_free], matrix[max_free:], np.empty(max_free, np.intp)
        self._places = np.empty(0, np.intp)  # of the factor's rows among the free ones
        self._alpha = np.empty(0)  # of those, to know them again

    def solve(self, K: np.ndarray, point: Point, tolerance: float, max_steps: int) -> tuple[int, bool]:
        """As `smo`, for a positive definite K. Returns the steps, and whether it reached the tolerance.

        It gives up, at a point no worse than it got, once more than `max_free` multipliers are free.
        """
        free = point.free().nonzero()[0]
        if len(free) > len(self._members):
            return 0, False
        known = len(free) if np.array_equal(point.alpha[free], self._alpha) else 0
        size = max(len(free), 1)  # without a free row, any will do to define a level
        self._members[:size] = free[self._places] if known else free if len(free) else 0
        state = self._R, self._vectors, self._members, known, size
        steps, size, done = _pivot(K, point.alpha, point.slope, point.lower, point.upper, tolerance, max_steps, *state)
        rows = np.sort(self._members[:size])
        self._places, self._alpha = rows.searchsorted(self._members[:size]), point.alpha[rows]
        return steps, done
