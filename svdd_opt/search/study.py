"""A study: one optimizer on one objective, with a seed, a budget and a store."""

import math
import time
from collections.abc import Hashable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

from svdd_opt.checks import check_count, check_number
from svdd_opt.files import StrPath
from svdd_opt.search import cluster
from svdd_opt.search.fingerprint import Json, Parameters, describe
from svdd_opt.search.journal import Mismatch, Record, Settings, Trial, check_settings
from svdd_opt.search.optimizers import Optimizer, find_optimizer, full_options
from svdd_opt.search.reach import Reach
from svdd_opt.search.replay import Evaluate, Objective, Outcome, Stop, call_objective, point
from svdd_opt.search.space import Choice, Float, Params, SearchSpace, SpaceLike
from svdd_opt.search.stores import FolderStore, MemoryStore, Store

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

MAX_TRIALS = 100_000
MAX_SEED = 2**32 - 1
LOSS_TOLERANCE = 1e-6


@runtime_checkable
class ChecksNames(Protocol):
    """An objective that knows its parameters, so that a misspelt name need not cost a budget of failed trials."""

    def check_names(self, names: Iterable[str]) -> None: ...


@runtime_checkable
class KeepsConventions(Protocol):
    """An objective that can compute its losses as the release did that began a journal."""

    def under(self, conventions: Mapping[str, Json]) -> Objective: ...


class Study:
    """Minimise `objective(params) -> loss` over `space`.

    `optimizer` is "tpe", "pso", "ga", "cmaes", "de", "grid", "random" or a function of your own; `options`, or further
    keywords, go to it. With a `path`, that folder keeps the journal, and the same study later goes on where it stopped.
    A `store` keeps the trials elsewhere.
    """

    def __init__(
        self,
        objective: Objective,
        space: SpaceLike,
        optimizer: str | Optimizer = "tpe",
        seed: int = 0,
        path: StrPath | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        store: Store | None = None,
        **more_options: Any,
    ) -> None:
        if not callable(objective):
            raise ValueError(f"The objective must be a function from parameters to a loss, got {objective!r}.")
        if path is not None and store is not None:
            raise ValueError("Give either a path or a store, not both.")
        self.space = SearchSpace(space)
        if isinstance(objective, ChecksNames):
            objective.check_names(self.space)
        self.optimizer = optimizer
        self.seed = check_count("seed", seed, 0, MAX_SEED)
        self.options = full_options(find_optimizer(optimizer), {**(options or {}), **more_options})
        self.path = None if path is None else Path(path)
        self.store: Store = store or (MemoryStore() if path is None else FolderStore(path))
        self.finished_early = False  # whether the optimizer returned before the end of the last run's budget

        journal = self.store.read()
        stored = (journal.settings or {}).get("objective")
        if isinstance(objective, KeepsConventions) and isinstance(stored, dict) and "conventions" in stored:
            objective = objective.under(stored["conventions"])
        self.objective: Objective = objective
        if journal.settings is not None:
            check_settings(self.store, journal, self.settings)
        self._recorded = journal.trials
        self._budget: int | None = None

    @cached_property
    def settings(self) -> Settings:
        """All that decides the trials. The budget does not: a short run is the start of a long one."""
        return {
            "space": self.space.describe(),
            "objective": describe(self.objective),
            "optimizer": describe(self.optimizer),
            "options": Parameters.of(find_optimizer(self.optimizer), self.options),
            "seed": self.seed,
        } | _chosen_code(self.space)

    @property
    def recorded(self) -> list[Trial]:
        """Every trial in the store, with parameters as the journal writes them."""
        return self._recorded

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
        callback: Record | None = None,
        client: "Client | None" = None,
    ) -> Self:
        """Go on to `n_trials` trials in all, unless the optimizer returns or a trial ends after `timeout` seconds.

        `callback` gets each new trial once it is recorded. With a Dask `client`, each batch spreads over its workers.
        """
        budget = check_count("n_trials", n_trials, 1, MAX_TRIALS)
        deadline = math.inf if timeout is None else time.monotonic() + check_number("timeout", timeout, at_least=0)
        check_budget(self.store, self.recorded, budget)
        self._budget, self.finished_early = budget, False
        if len(self.recorded) >= budget:
            return self
        with ExitStack() as stack:
            self._recorded, record = stack.enter_context(self.store.open(lambda: self.settings))
            if len(self.recorded) >= budget:  # another process has got there meanwhile
                return self

            def record_and_report(trial: Trial) -> None:
                record(trial)
                if callback is not None:
                    callback(trial)

            compute = (
                self._compute if client is None else stack.enter_context(cluster.computing(client, self.objective))
            )
            evaluate = Evaluate(self.space, self.recorded, budget, compute, record_and_report, deadline=deadline)
            self.finished_early = self._drive(evaluate)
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
        outcomes: dict[Hashable, Outcome] = {}
        for trial in self.recorded:
            if (key := point(trial.params)) not in outcomes:
                outcomes[key] = call_objective(self.objective, self.space.from_stored(trial.params))
            loss, error, _ = outcomes[key]
            if not math.isclose(loss, trial.loss, rel_tol=tolerance, abs_tol=tolerance):
                raise Mismatch(
                    f"Trial {trial.number}: the loss is {trial.error or trial.loss!r} in the record and "
                    f"{error or loss!r} now, for the parameters {trial.params}."
                )

    def check_proposals(self) -> None:
        """The recorded losses must lead the optimizer to the recorded parameters."""
        trials = self.recorded
        if trials:
            budget = trials[-1].budget
            self._drive(
                Evaluate(self.space, trials, len(trials), self._compute, trials.append, budget=budget, check_all=True)
            )

    def _compute(self, batch: list[Params]) -> Iterable[Outcome]:
        return (call_objective(self.objective, params) for params in batch)

    def _drive(self, evaluate: Evaluate) -> bool:
        """Run the optimizer, and say whether it returned by itself."""
        with suppress(Stop):
            find_optimizer(self.optimizer)(self.space, evaluate, self.seed, **self.options)
        if evaluate.failure is not None:
            raise evaluate.failure
        if not evaluate.calls:
            raise ValueError("The optimizer returned without a trial. It must call evaluate([params, ...]).")
        if not evaluate.stopped and evaluate.calls < len(self.recorded):
            raise Mismatch(f"The optimizer returns after {evaluate.calls} of the {len(self.recorded)} recorded trials.")
        return not evaluate.stopped


def _chosen_code(space: SearchSpace) -> Settings:
    """The space names its choices. Those that are a user's functions or classes are bound by their code as well."""
    choices = {name: dimension.values for name, dimension in space.items() if isinstance(dimension, Choice)}
    code = {name: describe(values) for name, values in choices.items() if Reach(values).functions}
    return {"choices": code} if code else {}


def check_budget(place: object, trials: list[Trial], budget: int) -> None:
    if trials and trials[-1].budget not in (None, budget):
        raise Mismatch(
            f"{place} holds trials whose optimizer planned for a budget of {trials[-1].budget:,} calls, so they are no "
            f"part of a run of {budget:,}. Keep that budget, or choose another folder."
        )


def check_optimizer(
    optimizer: str | Optimizer, options: Mapping[str, Any], space: SearchSpace | None = None, budget: int = 100
) -> None:
    """Raise now for a name or an option that the optimizer would refuse once started."""
    Study(lambda _: 0.0, space or {"x": Float(0, 1)}, optimizer, options=options).run(budget, timeout=0)


def trials_frame(trials: list[Trial], names: Iterable[str], **keys: object) -> "pd.DataFrame":
    import pandas as pd

    shown = ("number", "loss", "error", "seconds", "overhead")
    columns = {name: [getattr(trial, name) for trial in trials] for name in shown}
    for name in names:  # None is a value of its own, not a dimension that is switched off
        values = (trial.params.get(name, math.nan) for trial in trials)
        columns[f"param_{name}"] = ["none" if value is None else value for value in values]
    return pd.DataFrame(keys | columns)
