"""Sequential minimal optimisation on a dense block, with second-order pair selection (Fan, Chen and Lin 2005)."""

import numpy as np

from svdd_opt.simd import (
    WIDTH,
    Lanes,
    aligned,
    compiled,
    fma,
    if_less,
    inlined,
    lane_numbers,
    load,
    maximum,
    smallest,
    spread,
    store,
)


@inlined
def _least(values: Lanes, places: Lanes) -> tuple[float, int]:
    """The least value and its place; the first place among equals."""
    least = smallest(values)
    return least, int(smallest(if_less(least, values, np.inf, places)))


@compiled
def smo(
    K: np.ndarray,
    alpha: np.ndarray,
    slope: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    max_steps: int,
) -> int:
    """Move mass between pairs of multipliers until no pair's slopes differ by more than `tolerance`.

    K is (q, q padded to whole lanes); `alpha` and `slope` = K alpha - p / 2, both (q,), change in place.
    Returns the steps taken.
    """
    count, size = K.shape
    g, diagonal, no_rise, no_fall = aligned(size), aligned(size), aligned(size), aligned(size)
    largest = 1e-300
    for row in range(size):
        real = row < count
        g[row] = slope[row] if real else 0.0
        diagonal[row] = K[row, row] if real else 0.0
        # Adding an infinity keeps a multiplier at its bound out of the search without a branch.
        no_rise[row] = 0.0 if real and alpha[row] < upper[row] else np.inf
        no_fall[row] = 0.0 if real and alpha[row] > lower[row] else np.inf
        largest = max(largest, abs(diagonal[row]), abs(g[row]))
    flat = 1e-16 * largest  # stands in for a curvature that is zero or negative

    # Overshooting a little saves a quarter of the steps on large blocks; small ones finish exactly without it.
    reach = 1.2 if count > 100 else 1.0

    i = j = steps = 0
    step = 0.0
    while True:
        # Apply the last step, and find the multiplier that gains most by rising.
        best, places, here = spread(np.inf), spread(0.0), lane_numbers()
        for start in range(0, size, WIDTH):
            slopes = fma(load(K, i * size + start) - load(K, j * size + start), step, load(g, start))
            store(g, start, slopes)
            slopes = slopes + load(no_rise, start)
            places, best = if_less(slopes, best, here, places), if_less(slopes, best, slopes, best)
            here = here + WIDTH
        lowest, i = _least(best, places)
        if steps == max_steps or lowest == np.inf:
            break

        # Its partner is the one whose fall lowers the objective most.
        best, places, here, widest = spread(0.0), spread(0.0), lane_numbers(), spread(0.0)
        for start in range(0, size, WIDTH):
            gap = maximum(load(g, start) - load(no_fall, start) - lowest, spread(0.0))
            curvature = fma(load(K, i * size + start), -2.0, load(diagonal, start) + diagonal[i])
            change = gap * (gap / (0.0 - maximum(curvature, spread(flat))))
            places, best = if_less(change, best, here, places), if_less(change, best, change, best)
            here, widest = here + WIDTH, maximum(gap, widest)
        if -smallest(0.0 - widest) <= tolerance:
            break
        j = _least(best, places)[1]

        room_up, room_down = upper[i] - alpha[i], alpha[j] - lower[j]
        step = min(reach * (g[j] - lowest) / max(diagonal[i] + diagonal[j] - 2 * K[i, j], flat), room_up, room_down)
        # Land exactly on a bound that rounding alone would miss.
        alpha[i] = upper[i] if step >= room_up * (1 - 1e-12) else alpha[i] + step
        alpha[j] = lower[j] if step >= room_down * (1 - 1e-12) else alpha[j] - step
        no_rise[i], no_fall[i] = (0.0 if alpha[i] < upper[i] else np.inf), 0.0
        no_fall[j], no_rise[j] = (0.0 if alpha[j] > lower[j] else np.inf), 0.0
        steps += 1
    for row in range(count):
        slope[row] = g[row]
    return steps
