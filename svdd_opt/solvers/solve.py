"""Solving the dual: a start near the answer, descent, and a check of the optimality conditions on every row."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svdd_opt.simd import brief, inlined
from svdd_opt.solvers import qp
from svdd_opt.solvers.dual import Point, fill
from svdd_opt.solvers.gram import Gram, Rows, take
from svdd_opt.solvers.working_sets import Descent

RELATIVE_TOLERANCE = 1e-8
SUFFICIENT_TOLERANCE = 1e-6  # where the digits between the two would cost more than the rest of the solve
_START_TOLERANCE = 1e-4  # for a sample that only ranks the rows
_ROWS_WORTH_A_SAMPLE = 2500
_RANKING_ROWS = 64


@dataclass(frozen=True)
class Problem:
    """The dual of `dual.py` over `rows`, which come in random order. p is diag(K) for a sphere, 0 for a plane."""

    gram: Gram
    rows: Rows
    diagonal: np.ndarray
    sphere: bool
    lower: np.ndarray
    upper: np.ndarray

    def slope(self, support: Rows, coefficients: np.ndarray) -> np.ndarray:
        sums = self.gram.sums(self.rows, support, coefficients)
        if not (np.isfinite(sums).all() and np.isfinite(self.diagonal).all()):
            raise ValueError("The kernel's values overflow on these rows. Scale the data, or lower gamma or degree.")
        return sums - self.diagonal / 2 if self.sphere else sums

    def point(self, alpha: np.ndarray) -> Point:
        support = alpha.nonzero()[0]
        return Point(alpha, self.slope(take(self.rows, support), alpha[support]), self.lower, self.upper)

    def sums(self, point: Point) -> np.ndarray:
        """K alpha."""
        return point.slope + self.diagonal / 2 if self.sphere else point.slope

    def scales(self, point: Point) -> tuple[float, float]:
        """In units of slope: a typical squared distance to the centre, and the rounding error."""
        return _scales(point.alpha, self.sums(point), self.diagonal, point.lower, point.upper)


@inlined
def _typical(values: np.ndarray) -> float:
    """The geometric mean of the sizes that are not 0: a polynomial kernel's values span many orders of magnitude."""
    total, count = 0.0, 0
    for value in values:
        if value:
            total, count = total + math.log(abs(value)), count + 1
    return math.exp(total / count) if count else 0.0


@brief
def _scales(
    alpha: np.ndarray, sums: np.ndarray, diagonal: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[float, float]:
    center_norm = reach = boundary_size = 0.0
    for row in range(alpha.size):
        if alpha[row]:
            center_norm += alpha[row] * sums[row]
            reach += abs(alpha[row]) * math.sqrt(abs(diagonal[row]))
            if lower[row] < alpha[row] < upper[row]:
                boundary_size = max(boundary_size, abs(diagonal[row]))
    size = _typical(diagonal[:100])
    distance = _typical(diagonal[:100] - 2 * sums[:100] + center_norm)
    boundary_size = max(boundary_size, size)
    return min(distance, size) / 2, 4e-15 * (boundary_size + math.sqrt(boundary_size) * reach)


@dataclass(frozen=True)
class Solution:
    point: Point
    level: float
    gap: float
    converged: bool
    steps: int
    allowance: float  # slopes this far below the level still count as on the boundary, so that rounding flips no row


def _start(problem: Problem, descent: Descent) -> np.ndarray:
    """Put the rows that a model of a sample finds farthest at their upper bound."""
    count = len(problem.upper)
    head = slice(count // 5)
    if count >= _ROWS_WORTH_A_SAMPLE and problem.upper[head].any():
        factor = problem.upper.sum() / problem.upper[head].sum()
        sample = replace(
            problem,
            rows=problem.rows[head],
            diagonal=problem.diagonal[head],
            lower=factor * problem.lower[head],
            upper=factor * problem.upper[head],
        )
        point = sample.point(_start(sample, descent))
        typical, rounding = sample.scales(point)
        descent.run(sample.rows, point, max(_START_TOLERANCE * typical, rounding))
        support = point.alpha.nonzero()[0]
        weights = point.alpha[support]
        if descent.shortcuts and (carried := _carried_over(point.alpha, problem)) is not None:
            return carried
    else:
        support = problem.upper.nonzero()[0][:_RANKING_ROWS]
        weights = np.full(len(support), 1 / len(support))
    return fill(problem.slope(take(problem.rows, support), weights).argsort(), problem.upper)


def _carried_over(alpha: np.ndarray, problem: Problem) -> np.ndarray | None:
    """The sample's multipliers within the whole problem's narrower bounds, if most of them fit.

    They do under a narrow kernel, where few rows reach their bound, and so the farthest rows would be a poor start.
    """
    start = np.clip(np.r_[alpha, np.zeros(len(problem.upper) - len(alpha))], problem.lower, problem.upper)
    room, missing = np.where(start > 0, problem.upper - start, 0), 1 - start.sum()
    if abs(missing) < 1e-13:
        return start
    return start + room * (missing / room.sum()) if 0 < missing < room.sum() else None


def _dense_start(problem: Problem, backend: str) -> np.ndarray:
    count = len(problem.upper)
    qp.check_backend(backend)
    if count > qp.MAX_DENSE_ROWS:
        raise ValueError(
            f"solver={backend!r} holds the whole kernel matrix and takes at most {qp.MAX_DENSE_ROWS:,} distinct rows, "
            f"got {count:,}. solver='auto' gives the same model at any size."
        )
    if problem.upper.sum() - problem.lower.sum() < 1 + 1e-9:  # nu = 1 leaves one feasible point, and no interior
        return fill(np.arange(count), problem.upper)
    point = problem.point(problem.upper / problem.upper.sum())
    K = problem.gram.block(problem.rows)[:, :count]
    if not qp.is_convex(K):
        raise ValueError(
            f"The kernel matrix is indefinite on these rows, so the dual is not convex and solver={backend!r} cannot "
            "solve it. solver='auto' finds a point that meets the optimality conditions; or choose another kernel."
        )
    return qp.minimise_whole(K, point, backend)


def solve(
    problem: Problem,
    *,
    solver: str = "auto",
    max_gap: float = np.inf,
    max_steps: int | None = None,
    cache_bytes: float = 200e6,
    shrinking: bool = True,
) -> Solution:
    """Solve to `RELATIVE_TOLERANCE`, or to `max_gap` if that is tighter.

    A dense back end's answer goes through the same descent, which usually only confirms it.
    """
    if max_steps is None:
        max_steps = 2_000_000 + 100 * len(problem.upper)
    descent = Descent(problem.gram, problem.rows, max_steps, cache_bytes, shrinking, solver == "smo")
    point = problem.point(_start(problem, descent) if solver in qp.OWN_SOLVERS else _dense_start(problem, solver))
    stuck = False
    while True:  # the tolerance follows the solution, so it may tighten on the way
        survey, (typical, rounding) = point.survey(), problem.scales(point)
        wanted, descent.sufficient = (
            max(min(relative * typical, max_gap), rounding) for relative in (RELATIVE_TOLERANCE, SUFFICIENT_TOLERANCE)
        )
        if survey.gap <= descent.accepted(wanted) or stuck:
            break
        steps_before = descent.steps
        descent.run(problem.rows, point, 0.9 * wanted)
        stuck = descent.steps == steps_before
    accepted = descent.accepted(wanted)
    below = survey.level - point.slope.min(where=point.alpha < point.upper, initial=survey.level)
    allowance = float(min(below, accepted) + wanted)
    return Solution(point, survey.level, survey.gap, survey.gap <= accepted, descent.steps, allowance)
