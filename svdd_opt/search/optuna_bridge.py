"""Our spaces and trials in Optuna's terms."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler

from svdd_opt.search.replay import FAILURE_LOSS, Loss
from svdd_opt.search.space import Choice, Dimension, Int, Params, SearchSpace


def batch_seed(seed: int, calls: int) -> int:
    return int(np.random.SeedSequence([seed, calls]).generate_state(1)[0])


class Adviser:
    """An Optuna study that proposes parameters and is told their losses, however many each turns out to have.

    With `fresh`, each batch gets a new sampler, so that proposals depend on the history alone.
    """

    def __init__(self, space: SearchSpace, new_sampler: Callable[[], BaseSampler], fresh: bool = False) -> None:
        self._space, self._new_sampler, self._fresh = space, new_sampler, fresh
        self._history: list[tuple[Params, Loss]] = []
        self._asked: list[tuple[optuna.Trial, Params]] = []
        self.exhausted = False
        self._begin(1)

    def _begin(self, width: int) -> None:
        with quiet_optuna():
            # Some samplers draw from the study's name, which would otherwise be random.
            self._study = optuna.create_study(
                sampler=self._new_sampler(), study_name="svdd_opt", directions=["minimize"] * width
            )
        # An exhausted sampler calls `stop`, which Optuna allows only inside its own loop.
        self._study.stop = partial(setattr, self, "exhausted", True)  # type: ignore[method-assign]

    def _values(self, loss: Loss) -> list[float]:
        values = np.broadcast_to(loss, len(self._study.directions)).tolist()
        if self._fresh and len(values) == 1:
            return values
        # Samplers ignore failed trials, and would keep trying there. They all know an infinite loss.
        return [math.inf if value >= FAILURE_LOSS else value for value in values]

    def _propose(self) -> tuple[optuna.Trial, Params]:
        with quiet_optuna():
            trial = self._study.ask()
            return trial, self._space.build(partial(_suggest, trial))

    def _has_other_width(self, losses: Sequence[Loss]) -> bool:
        return max(map(np.size, losses), default=1) > len(self._study.directions)

    def add(self, trials: Sequence[tuple[Params, Loss]]) -> None:
        """Stored parameters that it did not propose, and their losses."""
        self._history += trials
        if self._has_other_width([loss for _, loss in trials]):  # a study's directions are fixed
            self._begin(max(np.size(loss) for _, loss in trials))
            trials = self._history
        for stored, loss in trials:
            if self._fresh:
                self._study.add_trial(as_optuna_trial(self._space, stored, values=self._values(loss)))
            else:
                self._study.enqueue_trial(stored)
                trial = self._propose()[0]
                _ = trial.relative_params  # a genetic sampler gives the trial its generation here
                self._study.tell(trial, self._values(loss))

    def ask(self, count: int) -> list[Params]:
        if self._fresh:
            self._study.sampler = self._new_sampler()
        self._asked = [self._propose() for _ in range(count)]
        return [params for _, params in self._asked]

    def tell(self, losses: Sequence[Loss]) -> None:
        """The losses of the last batch."""
        told = [(self._space.to_stored(params), loss) for (_, params), loss in zip(self._asked, losses, strict=True)]
        if self._has_other_width(losses):
            return self.add(told)
        self._history += told
        for (trial, _), loss in zip(self._asked, losses, strict=True):
            self._study.tell(trial, self._values(loss))


def _suggest(trial: optuna.Trial, name: str, dimension: Dimension) -> object:
    if isinstance(dimension, Choice):
        return dimension.options[trial.suggest_categorical(name, list(dimension.options))]
    if isinstance(dimension, Int):
        return trial.suggest_int(name, dimension.low, dimension.high, log=dimension.log)
    return min(
        max(trial.suggest_float(name, dimension.low, dimension.high, log=dimension.log), dimension.low), dimension.high
    )


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(list(dimension.options))
    if isinstance(dimension, Int):
        return IntDistribution(dimension.low, dimension.high, log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def as_optuna_trial(space: SearchSpace, stored_params: Params, **fields: Any) -> optuna.trial.FrozenTrial:
    distributions = {name: _distribution(space[name]) for name in stored_params}
    return optuna.trial.create_trial(params=stored_params, distributions=distributions, **fields)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
