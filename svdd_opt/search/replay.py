"""The `evaluate` function that optimizers call: it answers from the record first, then from the objective."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Sequence

from svdd_opt.search.fingerprint import first_difference
from svdd_opt.search.journal import Mismatch, Record, Trial
from svdd_opt.search.space import Params, SearchSpace

FAILURE_LOSS = 1e100  # what an optimizer sees for a failed trial: finite, and worse than any real loss

Objective = Callable[[Params], float]
Outcome = tuple[float, str | None, float]  # loss, error, seconds
Compute = Callable[[list[Params]], Iterable[Outcome]]


class Stop(BaseException):
    """Ends an optimizer's loop. Not an Exception, so that no library catches or logs it."""


def call_objective(objective: Objective, params: Params) -> Outcome:
    start = time.perf_counter()
    try:
        loss = float(objective(dict(params)))
        error = None if math.isfinite(loss) else f"The loss is {loss}."
    except MemoryError:  # says nothing about the parameters, so it must not enter the record
        raise
    except Exception as failure:
        error = f"{type(failure).__name__}: {failure}"
    return math.inf if error else loss, error, round(time.perf_counter() - start, 5)


def point(stored: Params) -> Hashable:
    """The same for two trials that must have the same loss."""
    return frozenset(stored.items())


def _seen_loss(trial: Trial) -> float:
    return min(trial.loss, FAILURE_LOSS)


class Evaluate:
    """`evaluate(batch of params) -> losses`. It stops the optimizer after `limit` calls, even inside a batch."""

    def __init__(
        self,
        space: SearchSpace,
        trials: list[Trial],
        limit: int,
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
        self._budget, self._budget_is_known = budget or limit, False
        self._known = {point(trial.params): trial for trial in trials}
        self._returned_at = time.perf_counter()
        self.calls = 0
        self.stopped = False
        self.failure: Exception | None = None  # kept for the study, since an optimizer's library may swallow it

    @property
    def budget(self) -> int:
        """The calls that the study may make. Once an optimizer has asked, its study cannot get another budget."""
        self._budget_is_known = True
        return self._budget

    def __call__(self, batch: Sequence[Params]) -> list[float]:
        overhead = round((time.perf_counter() - self._returned_at) / max(len(batch), 1), 5)
        first = self.calls
        try:
            if not self.stopped:
                self._answer(batch, overhead)
        except Exception as failure:
            self.failure, self.stopped = failure, True
        if self.stopped:
            raise Stop
        self._returned_at = time.perf_counter()
        return [_seen_loss(trial) for trial in self._trials[first : self.calls]]

    def _answer(self, batch: Sequence[Params], overhead: float) -> None:
        if isinstance(batch, dict):
            raise ValueError("evaluate takes a list of parameter sets, as in: [loss] = evaluate([params]).")
        first = self.calls
        proposals = [self._space.to_stored(params) for params in batch[: self._limit - first]]
        for proposal, trial in zip(proposals, self._trials[first : first + len(proposals)], strict=False):
            if difference := first_difference(trial.params, proposal, "params"):
                raise Mismatch(f"Trial {trial.number}: the optimizer proposes other parameters: {difference}.")
            self.calls += 1
        fresh = [(point(proposal), proposal) for proposal in proposals[self.calls - first :]]
        unknown = {key: proposal for key, proposal in fresh if key not in self._known}
        outcomes = iter(self._compute([self._space.from_stored(proposal) for proposal in unknown.values()]))
        for key, proposal in fresh:
            earlier = self._known.get(key)  # a repeat counts as a call, but costs nothing
            outcome = next(outcomes) if earlier is None else (earlier.loss, earlier.error, 0.0)
            trial = Trial(self.calls, proposal, *outcome, overhead, self._budget if self._budget_is_known else None)
            self._record(self._known.setdefault(key, trial) if earlier is None else trial)
            self.calls += 1
            if time.monotonic() >= self._deadline:
                self.stopped = True
                return
        self.stopped = self.calls >= self._limit

    def skip_recorded(self, batch_size: int) -> list[tuple[Params, float]]:
        """Take over the recorded whole batches, as stored parameters and losses, without proposing them again.

        For an optimizer whose next batch depends only on the seed and the history; it then resumes at once.
        """
        self.calls = 0 if self._check_all else len(self._trials) // batch_size * batch_size
        return [(trial.params, _seen_loss(trial)) for trial in self._trials[: self.calls]]
