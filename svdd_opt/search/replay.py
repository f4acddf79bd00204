"""The `evaluate` function that optimizers call: it answers from the record first, then from the objective."""

import math
import time
from collections.abc import Callable, Iterable, Sequence

from svdd_opt.search.fingerprint import first_difference
from svdd_opt.search.journal import Mismatch, Trial
from svdd_opt.search.space import Params, SearchSpace

FAILURE_LOSS = 1e100  # what an optimizer sees for a failed trial: finite, and worse than any real loss

Outcome = tuple[float, str | None, float]  # loss, error, seconds


class Stop(BaseException):
    """Ends an optimizer's loop. Not an Exception, so that no library catches or logs it."""


def call_objective(objective: Callable[[Params], float], params: Params) -> Outcome:
    start = time.perf_counter()
    try:
        loss = float(objective(dict(params)))
        error = None if math.isfinite(loss) else f"The loss is {loss}."
    except MemoryError:  # says nothing about the parameters, so it must not enter the record
        raise
    except Exception as failure:
        error = f"{type(failure).__name__}: {failure}"
    return math.inf if error else loss, error, round(time.perf_counter() - start, 5)


def _seen_loss(trial: Trial) -> float:
    return min(trial.loss, FAILURE_LOSS)


class Evaluate:
    """`evaluate(batch of params) -> losses`. It stops the optimizer at the budget, even inside a batch."""

    def __init__(
        self,
        space: SearchSpace,
        trials: list[Trial],
        budget: int,
        compute: Callable[[list[Params]], Iterable[Outcome]],
        record: Callable[[Trial], None],
        *,
        deadline: float = math.inf,
        check_all: bool = False,
    ) -> None:
        self._space, self._trials, self._budget = space, trials, budget
        self._compute, self._record = compute, record
        self._deadline, self._check_all = deadline, check_all
        self._returned_at = time.perf_counter()
        self.calls = 0

    def __call__(self, batch: Sequence[Params]) -> list[float]:
        overhead = round((time.perf_counter() - self._returned_at) / max(len(batch), 1), 5)
        first = self.calls
        proposals = [self._space.to_stored(params) for params in batch[: self._budget - first]]
        for proposal, trial in zip(proposals, self._trials[first:], strict=False):
            if difference := first_difference(trial.params, proposal, "params"):
                raise Mismatch(f"Trial {trial.number}: the optimizer proposes other parameters: {difference}.")
            self.calls += 1
        fresh = proposals[self.calls - first :]
        outcomes = self._compute([self._space.from_stored(proposal) for proposal in fresh])
        for proposal, outcome in zip(fresh, outcomes, strict=True):
            self._record(Trial(self.calls, proposal, *outcome, overhead))
            self.calls += 1
            if time.monotonic() >= self._deadline:
                raise Stop
        if self.calls >= self._budget:
            raise Stop
        self._returned_at = time.perf_counter()
        return [_seen_loss(trial) for trial in self._trials[first : self.calls]]

    def skip_recorded(self, batch_size: int) -> list[tuple[Params, float]]:
        """Take over the recorded whole batches, as stored parameters and losses, without proposing them again.

        For an optimizer whose next batch depends only on the seed and the history; it then resumes at once.
        """
        self.calls = 0 if self._check_all else len(self._trials) // batch_size * batch_size
        return [(trial.params, _seen_loss(trial)) for trial in self._trials[: self.calls]]
