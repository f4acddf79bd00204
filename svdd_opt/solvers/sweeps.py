"""The compiled loops over pairs of rows.

`WIDTH` rows of A sit transposed in a panel, one per lane, and meet four rows of B at a time. Distances come from
differences, not from |x|^2 + |y|^2 - 2 x.y, so they are exact for equal rows and for data far from the origin.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from svdd_opt.kernels import LAPLACIAN_L1, SQUARED_DISTANCE, formula, log_formula
from svdd_opt.simd import (
    WIDTH,
    Lanes,
    absolute,
    aligned,
    compiled,
    exp,
    fma,
    gather,
    inlined,
    load,
    maximum,
    prefetch,
    spread,
    store,
    transpose,
)

MATRIX, SYMMETRIC, SUM, LOG_SUM = range(4)
_AHEAD = 12  # rows
_LOWEST = -1e300  # stands for log 0 where -inf would give inf - inf


@inlined
def _add_feature(code: int, pair: Lanes, a: Lanes, b: float) -> Lanes:
    if code == LAPLACIAN_L1:
        return pair + absolute(a - b)
    if code >= SQUARED_DISTANCE:
        difference = a - b
        return fma(difference, difference, pair)
    return fma(a, b, pair)


@inlined
def _pairs(panel: np.ndarray, B: np.ndarray, j: int, code: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """What the formula starts from, for the panel and rows j to j + 3 of B; the last row repeats at the end."""
    last = B.shape[0] - 1
    j0, j1, j2, j3 = np.uintp(j), np.uintp(min(j + 1, last)), np.uintp(min(j + 2, last)), np.uintp(min(j + 3, last))
    p0 = p1 = p2 = p3 = spread(0.0)
    for feature in range(B.shape[1]):
        a = load(panel, feature * WIDTH)
        # Row by row: LLVM keeps this order, and all four differences at once would not fit into the registers.
        p0, p1 = _add_feature(code, p0, a, B[j0, feature]), _add_feature(code, p1, a, B[j1, feature])
        p2, p3 = _add_feature(code, p2, a, B[j2, feature]), _add_feature(code, p3, a, B[j3, feature])
    return p0, p1, p2, p3


@inlined
def _looked_up(panel: np.ndarray, B: np.ndarray, j: int, table: np.ndarray) -> Lanes:
    """The squared distances to row j of B, or to its last, for rows that are positions in a table."""
    last, stride = B.shape[0] - 1, table.shape[1]
    prefetch(table, int(B[min(j + _AHEAD, last), 0]) * stride + int(panel[0]))
    return gather(table, int(B[min(j, last), 0]) * stride, load(panel, 0))


@inlined
def _mirror(out: np.ndarray, first: int, top: int) -> None:
    """Copy the square of WIDTH rows from `top` and WIDTH columns from `first` across the diagonal, with padding."""
    for left in range(first, first + WIDTH, 8):
        for row in range(left, left + 8):
            prefetch(out, row * out.shape[1] + top + WIDTH)
        for row in range(top, top + WIDTH, 8):
            transpose(out, row, left)


@cache
def sweeper(mode: int, code: int, tabulated: bool) -> Callable[..., None]:
    """The loop for one mode and kernel. Compiled for them alone, it has no branches and keeps more in registers.

    For rows i in start..stop of A (n, d) and all rows j of B (m, d), it writes to `out`, padded to whole lanes:

    MATRIX     out[j, i] = k(a_i, b_j)
    SYMMETRIC  the same for B = A, with each pair computed once
    SUM        out[0, i] = sum_j c_j k(a_i, b_j)
    LOG_SUM    out[0, i] = log sum_j c_j k(a_i, b_j), without underflow; for c > 0 and a kernel that decays

    If `tabulated`, a row is one number, and table[b, a] is the squared distance between rows a and b.
    """

    def sweep(
        gamma: float,
        coef0: float,
        degree: int,
        A: np.ndarray,
        B: np.ndarray,
        coefficients: np.ndarray,
        table: np.ndarray,
        out: np.ndarray,
        start: int,
        stop: int,
    ) -> None:
        features, count, stride = A.shape[1], B.shape[0], out.shape[1]
        panel = aligned(max(features, 2) * WIDTH)
        for first in range(start, stop, WIDTH):
            for lane in range(WIDTH):
                row = np.uintp(min(first + lane, stop - 1))
                for feature in range(features):
                    panel[np.uintp(feature * WIDTH + lane)] = A[row, feature]
            total, shift = spread(0.0), spread(_LOWEST)
            for j in range(first if mode == SYMMETRIC else 0, count, 4):
                if tabulated:
                    p0, p1 = _looked_up(panel, B, j, table), _looked_up(panel, B, j + 1, table)
                    p2, p3 = _looked_up(panel, B, j + 2, table), _looked_up(panel, B, j + 3, table)
                else:
                    p0, p1, p2, p3 = _pairs(panel, B, j, code)
                if mode == LOG_SUM:
                    p0, p1 = log_formula(code, p0, gamma), log_formula(code, p1, gamma)
                    p2, p3 = log_formula(code, p2, gamma), log_formula(code, p3, gamma)
                    peak = maximum(maximum(maximum(p0, p1), maximum(p2, p3)), shift)
                    total, shift = total * exp(shift - peak), peak
                    k0, k1, k2, k3 = exp(p0 - peak), exp(p1 - peak), exp(p2 - peak), exp(p3 - peak)
                else:
                    k0, k1 = formula(code, p0, gamma, coef0, degree), formula(code, p1, gamma, coef0, degree)
                    k2, k3 = formula(code, p2, gamma, coef0, degree), formula(code, p3, gamma, coef0, degree)
                if mode <= SYMMETRIC:
                    # The processor does not foresee a walk down a column.
                    for ahead in range(j + _AHEAD, j + _AHEAD + 4):
                        prefetch(out, ahead * stride + first)
                    store(out, j * stride + first, k0)
                    store(out, min(j + 1, count - 1) * stride + first, k1)
                    store(out, min(j + 2, count - 1) * stride + first, k2)
                    store(out, min(j + 3, count - 1) * stride + first, k3)
                    if mode == SYMMETRIC and j >= first + WIDTH and ((j + 4) % WIDTH == 0 or j + 4 >= count):
                        _mirror(out, first, j // WIDTH * WIDTH)
                else:
                    total = fma(k0, coefficients[j], total)
                    total = fma(k1, coefficients[j + 1] if j + 1 < count else 0.0, total)
                    total = fma(k2, coefficients[j + 2] if j + 2 < count else 0.0, total)
                    total = fma(k3, coefficients[j + 3] if j + 3 < count else 0.0, total)
            if mode == SUM:
                store(out, first, total)
            elif mode == LOG_SUM:
                store(panel, 0, total)
                store(panel, WIDTH, shift)
                for lane in range(WIDTH):
                    out[0, first + lane] = math.log(panel[lane]) + panel[WIDTH + lane]

    sweep.__qualname__ = f"sweep_{mode}_{code}_{tabulated}"
    return compiled(sweep)


@compiled
def apply_formula(code: int, gamma: float, coef0: float, degree: int, pairs: np.ndarray) -> None:
    """Turn dot products or squared distances, padded to whole lanes, into kernel values in place."""
    for start in range(0, pairs.size, WIDTH):
        store(pairs, start, formula(code, load(pairs, start), gamma, coef0, degree))
