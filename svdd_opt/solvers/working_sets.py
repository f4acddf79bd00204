"""Descent on the dual by working sets within working sets, down to dense blocks for SMO and qpsolvers."""

import math

import numpy as np

from svdd_opt.solvers import qp
from svdd_opt.solvers.dual import Point, Survey
from svdd_opt.solvers.gram import Gram, Rows, take
from svdd_opt.solvers.pivoting import ActiveSet, crowding
from svdd_opt.solvers.selection import scattered_rows, worst_rows
from svdd_opt.solvers.smo import smo

_SPARE_ROWS = 128  # candidates of each kind in even the smallest working set
_SHRINK = 6  # a nested working set holds about one row in this many
_LOOSE = 0.05  # while the support is still changing, a round only cuts the gap to this share
_FLOAT32_ROWS = 1300  # larger blocks leave the processor's cache, and SMO then waits on memory
_ROWS_WORTH_A_ROOM = 400
_MAX_FINISH_ROWS = 2000
_CHEAP_NANOSECONDS = 1e7  # spent on nearly singular blocks before the sufficient gap will do
_PIVOTING_ROWS = range(40, 640)  # free ones. SMO is quick with fewer, and with more the factor leaves the cache.
_PIVOTING_BYTES = 48 * 2**20  # for its largest block and its factor
_CROWDED = 0.6  # a free row's kernel value with its nearest free neighbour, on average


class Descent:
    """Lowers the objective under one kernel, within one budget of steps."""

    def __init__(
        self, gram: Gram, rows: Rows, max_steps: int, cache_bytes: float, shrinking: bool, smo_alone: bool
    ) -> None:
        self.gram = gram
        self.shortcuts = gram.decays and not smo_alone
        # None until the free rows crowd
        self.pivoting: bool | None = None if self.shortcuts and cache_bytes >= _PIVOTING_BYTES else False
        self.steps = 0
        self.sufficient = 0.0  # the gap to settle for where a smaller one proves costly
        self.slow_work = 0.0  # rough nanoseconds; counting, not timing, keeps the result the same from run to run
        self.max_steps = max_steps
        self.cache_bytes = cache_bytes
        self.shrinking = shrinking
        self._count = rows.shape[0]
        self._active_set: ActiveSet | None = None
        self._room: np.ndarray | None = None
        # Under a narrow kernel most values are small, and so are their float32 errors. Such a block may steer SMO;
        # the slopes are then computed again in float64.
        self.compact = gram.decays and min(rows.shape[0], math.sqrt(cache_bytes / 8)) > _FLOAT32_ROWS
        if self.compact:
            sample = gram.block(rows[:32])[:, :32]
            self.compact = bool(sample.mean() < 0.3 * sample[0, 0])

    def accepted(self, tolerance: float) -> float:
        return max(tolerance, self.sufficient) if self.slow_work > _CHEAP_NANOSECONDS else tolerance

    def run(self, rows: Rows, point: Point, tolerance: float) -> None:
        """Change `point` in place until its gap is within `tolerance` or the budget is spent."""
        while self.steps < self.max_steps and (survey := point.survey()).gap > self.accepted(tolerance):
            chosen, nested, final = self._choose(point, survey)
            inside = chosen.nonzero()[0]
            part, part_rows = point.part(inside), take(rows, inside)
            target = 0.9 * tolerance if final else max(0.9 * tolerance, _LOOSE * survey.gap)
            rounded = not nested and self.compact and len(inside) > _FLOAT32_ROWS
            if nested:
                self.run(part_rows, part, target)
            else:
                self._solve_block(self._block(part_rows, np.float32 if rounded else np.float64), part, target)

            change = part.alpha - point.alpha[inside]
            moved = change.nonzero()[0]
            if not len(moved):
                return
            point.alpha[inside] = part.alpha
            if rounded or _SHRINK * len(inside) < len(chosen):  # cheaper than copying the other rows out
                point.slope += self.gram.sums(rows, take(part_rows, moved), change[moved])
            elif len(inside) < len(chosen):
                outside = (~chosen).nonzero()[0]
                point.slope[outside] += self.gram.sums(take(rows, outside), take(part_rows, moved), change[moved])
            if not rounded:
                point.slope[inside] = part.slope
            elif point.part(inside).survey().gap > max(self.accepted(tolerance), survey.gap / 2):
                self.compact = False  # float32 has stopped helping

    def _block(self, rows: Rows, dtype: type) -> np.ndarray:
        """Large blocks take turns in one room: fresh memory costs more than the values that fill it."""
        if rows.shape[0] > _ROWS_WORTH_A_ROOM:
            # The smaller room is one that the allocator keeps from fit to fit.
            most = self._count if rows.shape[0] > _FLOAT32_ROWS else min(self._count, _FLOAT32_ROWS)
            size = min(int(1.02 * self.cache_bytes), 8 * (most + 64) ** 2)
            if self._room is None or len(self._room) < size:
                self._room = None  # so that two are never held
                self._room = np.empty(size, np.uint8)
        return self.gram.block(rows, dtype, self._room)

    def _choose(self, point: Point, survey: Survey) -> tuple[np.ndarray, bool, bool]:
        """The next working set; whether it is too large for a block; whether it may well be the last."""
        count, free = len(point.alpha), survey.free
        largest = max(4, math.isqrt(int(self.cache_bytes) // (4 if self.compact else 8)))
        violators = survey.want_to_rise + survey.want_to_fall
        # Neighbours violate together and one of them often serves all, so the set grows by steps.
        # With very many free rows the kernel is so narrow that most violators are needed, and each round is dear.
        apart = self.shortcuts and self.compact and free > _FLOAT32_ROWS * 3 // 4
        step = min(4 * free, max(400 + free // 2, survey.want_to_rise * 3 // 4 if apart else 0))
        rising, falling = (
            free + _SPARE_ROWS + min(wanting + free // 10, step)
            for wanting in (survey.want_to_rise, survey.want_to_fall)
        )
        if self.shrinking and count > 2 * _SHRINK * (rising + falling - free):
            half = count // (2 * _SHRINK)
            return worst_rows(point, half, half), True, violators < half // 8

        if self.pivoting:
            return scattered_rows(point, survey, _SPARE_ROWS + free), False, violators < _SPARE_ROWS

        chosen = worst_rows(point, rising, falling)
        size = int(np.count_nonzero(chosen))
        if count <= min(largest, size + min(size // 2, 300)):
            return np.ones(count, dtype=bool), False, True
        if size > largest:
            self.slow_work = math.inf  # block by block, each digit costs many passes over the support
            side = largest // 4 if apart and free > 0.9 * largest else largest // 2  # rows apart gain little together
            return worst_rows(point, side, side), False, False
        return chosen, False, violators < free // 10 + _SPARE_ROWS

    def _pivot(self, K: np.ndarray, point: Point, tolerance: float) -> bool:
        """Whether the active-set method solved the block. If not, SMO takes over for good."""
        target, allowed = max(tolerance, 0.8 * self.accepted(0.0)), self.max_steps - self.steps
        self._active_set = self._active_set or ActiveSet(min(_PIVOTING_ROWS.stop, self._count))
        steps, self.pivoting = self._active_set.solve(K, point, target, allowed)
        self.steps, self.slow_work = self.steps + steps, self.slow_work + steps * point.survey().free ** 2 / 4
        return self.pivoting

    def _solve_block(self, K: np.ndarray, point: Point, tolerance: float) -> None:
        """SMO; where it is slow, as on a nearly singular block, qpsolvers finishes the undecided rows."""
        count = len(K)
        if self.pivoting and self._pivot(K, point, tolerance):
            return
        spent, patience = 0.0, 1.0
        while self.steps < self.max_steps:
            # Look soon at how the free rows lie, unless the block is so large that this would count as slow work.
            undecided = self.pivoting is None and not spent and count <= _FLOAT32_ROWS
            allowed = min(3 * count if undecided else max(20 * count, 4000), self.max_steps - self.steps)
            target = max(tolerance, 0.8 * self.accepted(0.0))
            steps = smo(K, point.alpha, point.slope, point.lower, point.upper, target, allowed)
            self.steps += steps
            free = point.survey().free
            if self.pivoting is None and free in _PIVOTING_ROWS and crowding(K, point.free().nonzero()[0]) > _CROWDED:
                self.pivoting, self.compact = True, False
                if K.dtype != np.float64 or self._pivot(K, point, tolerance):
                    return
            if steps < allowed or self.steps == self.max_steps:
                return
            smo_cost, finish_cost = steps * (40 + count / 3), 5e5 + 60 * free**2 + free**3 / 10
            spent, self.slow_work = spent + smo_cost, self.slow_work + smo_cost
            if free <= _MAX_FINISH_ROWS and 48 * free**2 <= self.cache_bytes and spent > patience * finish_cost:
                if K.dtype != np.float64:  # rounding makes such a block indefinite
                    self.compact = False
                    return
                spent, patience = 0.0, 2 * patience
                finish(K, point)


def finish(K: np.ndarray, point: Point) -> None:
    """Solve the free and nearly free rows of a block as one QP, and keep the answer if it is better."""
    reach = point.survey().free + 16
    undecided = worst_rows(point, reach, reach).nonzero()[0]
    part = point.part(undecided)
    alpha = qp.minimise(K[np.ix_(undecided, undecided)], part, qp.DEFAULT_BACKEND, qp.TIGHT[qp.DEFAULT_BACKEND])
    if alpha is None:
        return
    change = alpha - part.alpha
    slope_change = np.einsum("j,ji->i", change, K[undecided, : len(K)])
    if (change * (2 * (part.slope - part.slope.mean()) + slope_change[undecided])).sum() < 0:
        point.alpha[undecided] = alpha
        point.slope += slope_change
