"""The `evaluate` function that optimizers call: it answers from the record first, then from the objective."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from svdd_opt.checks import check_number
from svdd_opt.search.fingerprint import first_difference
from svdd_opt.search.journal import Mismatch, Record, Trial
from svdd_opt.search.outcomes import Outcome
from svdd_opt.search.selection import ROUNDING, losses_of
from svdd_opt.search.space import Params, SearchSpace

FAILURE_LOSS = 1e100  # what an optimizer sees for a failed trial: finite, and worse than any real loss
LEAST_FIDELITY = 0.001

Loss = Any  # a float or, from an objective with several, a tuple of them
Compute = Callable[[list[Params], float], Iterable[Outcome]]  # from a batch and its fidelity


class Stop(BaseException):
    """Ends an optimizer's loop. Not an Exception, so that no library catches or logs it."""


def point(stored: Params) -> Hashable:
    """The same for two trials that must have the same loss at the same fidelity."""
    return frozenset(stored.items())


class Evaluate:
    """`evaluate(batch of params, fidelity=1) -> losses`. A loss is a tuple if the objective gives several.

    A trial costs its fidelity. The optimizer is stopped at the first that `limit` cannot pay for, even inside a batch.
    """

    def __init__(
        self,
        space: SearchSpace,
        trials: list[Trial],
        limit: float,
        compute: Compute,
        record: Record,
        *,
        budget: int | None = None,
        deadline: float = math.inf,
        check_all: bool = False,
    ) -> None:
        self._space, self._trials, self._limit = space, trials, limit
        self._compute, self._record = compute, record
        self._deadline, self._check_all = deadline, check_all
        self._budget, self._budget_is_known = budget or math.ceil(limit), False
        self._known = {(point(trial.params), trial.fidelity): trial for trial in trials}
        self._returned_at = time.perf_counter()
        self._width = 0  # how many losses a trial has; 0 until one has succeeded
        self._one_loss_only = False
        self.start: list[tuple[Params, Loss]] = []  # the study's starting points, as stored parameters and losses
        self.calls, self.spent = 0, 0.0
        self.stopped = self.exhausted = False  # for any reason; by the limit
        self.failure: Exception | None = None  # kept for the study, since an optimizer's library may swallow it

    @property
    def budget(self) -> int:
        """The calls that the study may make. Once an optimizer has asked, its study cannot get another budget."""
        self._budget_is_known = True
        return self._budget

    def needs_budget(self, cost: float) -> None:
        """Refuse a budget that ends before the optimizer's first full-size trial. The study can still be extended."""
        least = math.ceil(self.spent + cost - ROUNDING)
        if self._limit < least and not self._check_all:
            raise ValueError(
                f"This optimizer needs a budget of at least {least:,} to reach a trial on all rows, "
                f"got {self._budget:,}."
            )

    def needs_one_loss(self) -> None:
        """Refuse an objective with several losses, now or as soon as it shows them."""
        self._one_loss_only = True
        if self._width > 1:
            raise ValueError(
                f"This optimizer minimises one loss, and the objective has {self._width}. "
                "Choose nsga2, tpe, grid or random."
            )

    def try_first(self, points: list[Params]) -> None:
        losses = self([self._space.from_stored(stored) for stored in points])
        self.start = list(zip(points, losses, strict=True))

    def __call__(self, batch: Sequence[Params], fidelity: float = 1.0) -> list[Loss]:
        overhead = round((time.perf_counter() - self._returned_at) / max(len(batch), 1), 5)
        first = self.calls
        try:
            if not self.stopped:
                self._answer(batch, check_number("fidelity", fidelity, at_least=LEAST_FIDELITY, at_most=1), overhead)
        except Exception as failure:
            self.failure, self.stopped = failure, True
        if self.stopped:
            raise Stop
        self._returned_at = time.perf_counter()
        return [self._seen_loss(trial) for trial in self._trials[first : self.calls]]

    def _seen_loss(self, trial: Trial) -> Loss:
        if self._width > 1:
            return trial.values or (FAILURE_LOSS,) * self._width
        return min(trial.loss, FAILURE_LOSS)

    def _count(self, trial: Trial) -> None:
        if trial.error is None:
            width = len(losses_of(trial))
            if self._width not in (0, width):
                raise ValueError(f"The objective gave {self._width} loss(es) before, and {width} for {trial.params}.")
            self._width = width
            if self._one_loss_only:
                self.needs_one_loss()
        self.calls, self.spent = self.calls + 1, self.spent + trial.fidelity

    def _answer(self, batch: Sequence[Params], fidelity: float, overhead: float) -> None:
        if isinstance(batch, dict):
            raise ValueError("evaluate takes a list of parameter sets, as in: [loss] = evaluate([params]).")
        first, affordable = self.calls, int((self._limit + ROUNDING - self.spent) / fidelity)
        proposals = [self._space.to_stored(params) for params in batch[:affordable]]
        for proposal, trial in zip(proposals, self._trials[first : first + len(proposals)], strict=False):
            difference = first_difference(trial.params, proposal, "params")
            if difference := difference or first_difference(trial.fidelity, fidelity, "fidelity"):
                raise Mismatch(f"Trial {trial.number}: the optimizer proposes other parameters: {difference}.")
            self._count(trial)
        fresh = [((point(proposal), fidelity), proposal) for proposal in proposals[self.calls - first :]]
        unknown = {key: proposal for key, proposal in fresh if key not in self._known}
        outcomes = iter(self._compute([self._space.from_stored(proposal) for proposal in unknown.values()], fidelity))
        for key, proposal in fresh:
            earlier = self._known.get(key)  # a repeat counts against the budget, but takes no time
            loss, error, seconds, values = (
                next(outcomes) if earlier is None else Outcome(earlier.loss, earlier.error, 0.0, earlier.values)
            )
            budget = self._budget if self._budget_is_known else None
            trial = Trial(self.calls, proposal, loss, error, seconds, overhead, budget, values, fidelity)
            self._count(trial)
            self._known.setdefault(key, trial)
            self._record(trial)
            if time.monotonic() >= self._deadline:
                self.stopped = True
                return
        self.stopped = self.exhausted = len(batch) > affordable or self.spent >= self._limit - ROUNDING

    def skip_recorded(self, batch_size: int) -> list[tuple[Params, Loss]]:
        """The trials so far and the recorded whole batches, as stored parameters and losses, without proposing them.

        For an optimizer whose next batch depends only on the seed and the history; it then resumes at once.
        """
        count = 0 if self._check_all else (len(self._trials) - self.calls) // batch_size * batch_size
        for trial in self._trials[self.calls : self.calls + count]:
            self._count(trial)
        return [(trial.params, self._seen_loss(trial)) for trial in self._trials[: self.calls]]
