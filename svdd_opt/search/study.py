"""A study: one optimizer on one objective, with a seed, a budget and a journal."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from svdd_opt.checks import check_count, check_number
from svdd_opt.files import StrPath
from svdd_opt.search import cluster
from svdd_opt.search.fingerprint import describe
from svdd_opt.search.journal import FILE_NAME, Mismatch, Trial, check_settings, open_journal, read_journal
from svdd_opt.search.optimizers import Optimizer, find_optimizer, full_options
from svdd_opt.search.replay import Evaluate, Outcome, Stop, call_objective
from svdd_opt.search.space import Float, Params, SearchSpace

if TYPE_CHECKING:
    import pandas as pd

MAX_TRIALS = 100_000
MAX_SEED = 2**32 - 1
LOSS_TOLERANCE = 1e-6


class Study:
    """Minimise `objective(params) -> loss` over `space`.

    `optimizer` is "tpe", "pso", "ga", "random" or a function of your own; `options`, or further keywords, go to it.
    With a `path`, that folder keeps the journal, and the same study later goes on where it stopped.
    """

    def __init__(
        self,
        objective: Callable[[Params], float],
        space: Mapping[str, Any],
        optimizer: str | Optimizer = "tpe",
        seed: int = 0,
        path: StrPath | None = None,
        options: Mapping[str, Any] | None = None,
        **more_options: Any,
    ) -> None:
        if not callable(objective):
            raise ValueError(f"The objective must be a function from parameters to a loss, got {objective!r}.")
        self.objective = objective
        self.space = SearchSpace(space)
        if hasattr(objective, "check_names"):  # a misspelt name should not cost a budget of failed trials
            objective.check_names(self.space)
        self.optimizer = optimizer
        self.seed = check_count("seed", seed, 0, MAX_SEED)
        self.path = None if path is None else Path(path)
        self.options = full_options(find_optimizer(optimizer), {**(options or {}), **more_options})
        self.recorded: list[Trial] = []  # every trial so far, with parameters as the journal writes them
        self._budget: int | None = None
        if self.path is not None:
            journal = read_journal(self.path / FILE_NAME)
            check_settings(self.path / FILE_NAME, journal, self.settings)
            self.recorded = journal.trials

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the trials. The budget does not: a short run is the start of a long one."""
        return {
            "space": self.space.describe(),
            "objective": describe(self.objective),
            "optimizer": describe(self.optimizer),
            "options": describe(self.options),
            "seed": self.seed,
        }

    @property
    def trials(self) -> list[Trial]:
        """The trials within the budget of the last `run`."""
        return [replace(trial, params=self.space.from_stored(trial.params)) for trial in self.recorded[: self._budget]]

    @property
    def best(self) -> Trial:
        """The trial with the least loss; the earliest among equals."""
        if not self.recorded:
            raise ValueError("The study has no trials yet. Call run() first.")
        best = min(self.trials, key=lambda trial: trial.loss)
        if best.error is not None:
            raise ValueError(f"Every trial failed. The first, with {best.params}: {best.error}")
        return best

    def to_frame(self) -> "pd.DataFrame":
        """One row per trial, with a column `param_<name>` per dimension."""
        return trials_frame(self.recorded[: self._budget], self.space)

    def run(
        self,
        n_trials: int,
        timeout: float | None = None,
        callback: Callable[[Trial], None] | None = None,
        client: Any = None,
    ) -> Self:
        """Go on until the study has `n_trials` trials in all, or until a trial ends after `timeout` seconds.

        `callback` gets each new trial once it is recorded. With a Dask `client`, each batch spreads over its workers.
        """
        budget = self._budget = check_count("n_trials", n_trials, 1, MAX_TRIALS)
        deadline = math.inf if timeout is None else time.monotonic() + check_number("timeout", timeout, at_least=0)
        with ExitStack() as stack:
            record: Callable[[Trial], None] = self.recorded.append
            if self.path is not None:
                self.recorded, record = stack.enter_context(open_journal(self.path / FILE_NAME, self.settings))
            if len(self.recorded) >= budget:
                return self

            def record_and_report(trial: Trial) -> None:
                record(trial)
                if callback is not None:
                    callback(trial)

            compute = (
                self._compute if client is None else stack.enter_context(cluster.computing(client, self.objective))
            )
            self._drive(Evaluate(self.space, self.recorded, budget, compute, record_and_report, deadline=deadline))
        return self

    def reproduce(self, tolerance: float = LOSS_TOLERANCE) -> int:
        """Check the recorded trials and return their count; raise `Mismatch` at the first difference.

        Losses and proposals are checked apart, so rounding on another processor cannot snowball.
        """
        if not self.recorded:
            raise ValueError("The study has no trials to reproduce.")
        self.check_losses(tolerance)
        self.check_proposals()
        return len(self.recorded)

    def check_losses(self, tolerance: float) -> None:
        """The recorded parameters must give the recorded losses."""
        for trial in self.recorded:
            loss, error, _ = call_objective(self.objective, self.space.from_stored(trial.params))
            if not math.isclose(loss, trial.loss, rel_tol=tolerance, abs_tol=tolerance):
                raise Mismatch(
                    f"Trial {trial.number}: the loss is {trial.error or trial.loss!r} in the record and "
                    f"{error or loss!r} now, for the parameters {trial.params}."
                )

    def check_proposals(self) -> None:
        """The recorded losses must lead the optimizer to the recorded parameters."""
        trials = self.recorded
        if trials:
            self._drive(Evaluate(self.space, trials, len(trials), self._compute, trials.append, check_all=True))

    def _compute(self, batch: list[Params]) -> Iterable[Outcome]:
        return (call_objective(self.objective, params) for params in batch)

    def _drive(self, evaluate: Evaluate) -> None:
        with suppress(Stop):
            find_optimizer(self.optimizer)(self.space, evaluate, self.seed, **self.options)
            raise ValueError(
                f"The optimizer returned after {evaluate.calls} calls. It must call evaluate until it is stopped."
            )


def check_optimizer(optimizer: str | Optimizer, options: Mapping[str, Any], space: SearchSpace | None = None) -> None:
    """Raise now for a name or an option that the optimizer would refuse once started."""
    Study(lambda _: 0.0, space or {"x": Float(0, 1)}, optimizer, options=options).run(1)


def trials_frame(trials: list[Trial], names: Iterable[str], **keys: Any) -> "pd.DataFrame":
    import pandas as pd

    columns = {name: [getattr(trial, name) for trial in trials] for name in Trial.__annotations__ if name != "params"}
    for name in names:  # None is a value of its own, not a dimension that is switched off
        values = (trial.params.get(name, math.nan) for trial in trials)
        columns[f"param_{name}"] = ["none" if value is None else value for value in values]
    return pd.DataFrame(keys | columns)
