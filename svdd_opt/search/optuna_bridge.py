"""Our spaces and trials in Optuna's terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from svdd_opt.search.space import Choice, Dimension, Int, Params, SearchSpace


def ask(study: optuna.Study, space: SearchSpace, count: int) -> tuple[list[optuna.Trial], list[Params]]:
    trials, batch = [], []
    with quiet_optuna():
        for _ in range(count):
            trials.append(study.ask())
            batch.append(space.build(partial(_suggest, trials[-1])))
    return trials, batch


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
