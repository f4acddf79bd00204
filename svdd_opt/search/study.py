"""A study: one optimizer on one objective, with a seed, a budget and a store."""

import math
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

from svdd_opt.checks import check_count, check_number
from svdd_opt.files import StrPath
from svdd_opt.progress import stage
from svdd_opt.search import cluster, selection
from svdd_opt.search.fingerprint import Json, Parameters, describe, first_difference
from svdd_opt.search.journal import Mismatch, Record, Settings, Trial, check_settings
from svdd_opt.search.optimizers import Optimizer, find_optimizer, full_options
from svdd_opt.search.outcomes import Objective, Outcome, call_objective, check_takes_fidelity
from svdd_opt.search.reach import Reach
from svdd_opt.search.replay import Compute, Evaluate, Stop, point
from svdd_opt.search.space import Choice, Float, Params, SearchSpace, SpaceLike
from svdd_opt.search.starts import StartFrom, starting_points
from svdd_opt.search.stores import FolderStore, MemoryStore, Store

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client
    from optuna.importance import BaseImportanceEvaluator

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
    """Minimise `objective(params) -> loss` over `space`. If it returns a tuple of losses, `front` has the trade-offs.

    `optimizer` is "tpe", "pso", "ga", "cmaes", "de", "grid", "random", "nsga2", "halving" or a function of your own;
    `options`, or further keywords, go to it. With a `path`, that folder keeps the journal, and the same study later
    goes on where it stopped. A `store` keeps the trials elsewhere.

    `start_from` is tried first: a list of parameters, or the best three trials of an earlier study or of its folder.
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
        start_from: StartFrom = None,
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
        self.start_from = starting_points(self.space, start_from)
        self.path = None if path is None else Path(path)
        self.store: Store = store or (MemoryStore() if path is None else FolderStore(path))
        self.finished_early = False  # whether the optimizer returned before the end of the last run's budget
        self.exhausted = False  # whether that budget cannot pay for the next trial

        journal = self.store.read()
        stored = (journal.settings or {}).get("objective")
        if isinstance(objective, KeepsConventions) and isinstance(stored, dict) and "conventions" in stored:
            objective = objective.under(stored["conventions"])
        self.objective: Objective = objective
        if journal.settings is not None:
            check_settings(self.store, journal, self.settings)
        if optimizer == "halving" and not journal.trials:  # before a folder is bound to it
            check_takes_fidelity(objective)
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
            **_chosen_code(self.space),
            **({"start_from": self.start_from} if self.start_from else {}),
        }

    @property
    def recorded(self) -> list[Trial]:
        """Every trial in the store, with parameters as the journal writes them."""
        return self._recorded

    @property
    def _paid_for(self) -> list[Trial]:
        return selection.within(self.recorded, self._budget)

    @property
    def trials(self) -> list[Trial]:
        """The trials within the budget of the last `run`."""
        return [replace(trial, params=self.space.from_stored(trial.params)) for trial in self._paid_for]

    @property
    def best(self) -> Trial:
        """The full-size trial with the least loss, or the least first loss; the earliest among equals.

        If a timeout has come before any full-size trial, those with the greatest fidelity count.
        """
        if not self.recorded:
            raise ValueError("The study has no trials yet. Call run() first.")
        best = selection.best_trial(self.trials)
        if best.error is not None:
            raise ValueError(f"Every trial failed. The first, with {best.params}: {best.error}")
        return best

    @property
    def front(self) -> list[Trial]:
        """The trials that no other beats in one loss without being worse in another, by their first loss."""
        _ = self.best  # says why, if there is none
        return selection.front(self.trials)

    def hypervolume(self, reference: Sequence[float]) -> float:
        """The volume between the front and a `reference` point of losses that are just too bad to count."""
        return selection.hypervolume([selection.losses_of(trial) for trial in self.front], reference)

    def importances(self, evaluator: "BaseImportanceEvaluator | None" = None, loss: int = 0) -> "pd.Series":
        """Each parameter's share in the differences between the trials, summing to 1; the largest first.

        `evaluator` is one of Optuna's; by default its random forest. `loss` picks one of several, from 0.
        """
        from svdd_opt.search.importance import importances

        return importances(self._paid_for, self.space, evaluator, loss)

    def to_frame(self) -> "pd.DataFrame":
        """One row per trial, with a column `param_<name>` per dimension."""
        return trials_frame(self._paid_for, self.space)

    def run(
        self,
        n_trials: int,
        timeout: float | None = None,
        callback: Record | None = None,
        client: "Client | None" = None,
    ) -> Self:
        """Go on to `n_trials` trials in all, unless the optimizer returns or a trial ends after `timeout` seconds.

        A trial on a share of the rows counts as that share of a trial.
        `callback` gets each new trial once it is recorded. With a Dask `client`, each batch spreads over its workers.
        """
        budget = check_count("n_trials", n_trials, 1, MAX_TRIALS)
        deadline = math.inf if timeout is None else time.monotonic() + check_number("timeout", timeout, at_least=0)
        check_budget(self.store, self.recorded, budget)
        self._budget, self.finished_early = budget, False
        self.exhausted = is_spent(self.recorded, budget)
        if self.exhausted:
            return self
        with ExitStack() as stack:
            self._recorded, record = stack.enter_context(self.store.open(lambda: self.settings))
            self.exhausted = is_spent(self.recorded, budget)
            if self.exhausted:  # another process has got there meanwhile
                return self

            def record_and_report(trial: Trial) -> None:
                record(trial)
                if callback is not None:
                    callback(trial)

            anywhere: Compute = (
                self._compute if client is None else stack.enter_context(cluster.computing(client, self.objective))
            )

            def compute(batch: list[Params], fidelity: float) -> Iterable[Outcome]:
                if fidelity < 1:
                    check_takes_fidelity(self.objective)
                return anywhere(batch, fidelity)

            evaluate = Evaluate(self.space, self.recorded, budget, compute, record_and_report, deadline=deadline)
            self.finished_early, self.exhausted = self._drive(evaluate), evaluate.exhausted
        return self

    def reproduce(self, tolerance: float = LOSS_TOLERANCE) -> int:
        """Check the recorded trials and return their count; raise `Mismatch` at the first difference.

        Losses and proposals are checked apart, so rounding on another processor cannot snowball.
        """
        if not self.recorded:
            raise ValueError("The study has no trials to reproduce.")
        with stage("Checking the trials"):
            self.check_losses(tolerance)
            self.check_proposals()
        return len(self.recorded)

    def check_losses(self, tolerance: float) -> None:
        """The recorded parameters must give the recorded losses."""
        outcomes: dict[Hashable, Outcome] = {}
        for trial in self.recorded:
            if (key := (point(trial.params), trial.fidelity)) not in outcomes:
                outcomes[key] = call_objective(self.objective, self.space.from_stored(trial.params), trial.fidelity)
            loss, error, _, values = outcomes[key]
            if first_difference([*selection.losses_of(trial)], [*(values or [loss])], "", tolerance, tolerance):
                raise Mismatch(
                    f"Trial {trial.number}: the loss is {trial.error or trial.values or trial.loss!r} in the record "
                    f"and {error or values or loss!r} now, for the parameters {trial.params}."
                )

    def check_proposals(self) -> None:
        """The recorded losses must lead the optimizer to the recorded parameters."""
        trials = self.recorded
        if trials:
            cost, budget = selection.cost(trials), trials[-1].budget
            self._drive(Evaluate(self.space, trials, cost, self._compute, trials.append, budget=budget, check_all=True))

    def _compute(self, batch: list[Params], fidelity: float) -> Iterable[Outcome]:
        return (call_objective(self.objective, params, fidelity) for params in batch)

    def _drive(self, evaluate: Evaluate) -> bool:
        """Run the optimizer, and say whether it returned by itself."""
        with suppress(Stop):
            evaluate.try_first(self.start_from)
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


def is_spent(trials: list[Trial], budget: int) -> bool:
    return selection.cost(trials) >= budget - selection.ROUNDING


def check_budget(place: object, trials: list[Trial], budget: int) -> None:
    if trials and trials[-1].budget not in (None, budget):
        raise Mismatch(
            f"{place} holds trials whose optimizer planned for a budget of {trials[-1].budget:,} calls, so they are no "
            f"part of a run of {budget:,}. Keep that budget, or choose another folder."
        )


def check_optimizer(
    optimizer: str | Optimizer,
    options: Mapping[str, Any],
    space: SearchSpace | None = None,
    budget: int = 100,
    losses: int = 1,
) -> None:
    """Raise now for a name or an option that the optimizer would refuse once started."""
    Study(lambda _, fidelity=1.0: (0.0,) * losses, space or {"x": Float(0, 1)}, optimizer, options=options).run(
        budget, timeout=0
    )


def trials_frame(trials: list[Trial], names: Iterable[str], **keys: object) -> "pd.DataFrame":
    import pandas as pd

    shown = ("number", "loss", "error", "seconds", "overhead")
    columns = {name: [getattr(trial, name) for trial in trials] for name in shown}
    for place in range(1, max((len(trial.values or ()) for trial in trials), default=0)):
        columns[f"loss_{place + 1}"] = [trial.values[place] if trial.values else math.inf for trial in trials]
    if any(trial.fidelity < 1 for trial in trials):
        columns["fidelity"] = [trial.fidelity for trial in trials]
    for name in names:  # None is a value of its own, not a dimension that is switched off
        values = (trial.params.get(name, math.nan) for trial in trials)
        columns[f"param_{name}"] = ["none" if value is None else value for value in values]
    return pd.DataFrame(keys | columns)
