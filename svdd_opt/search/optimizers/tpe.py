"""The tree-structured Parzen estimator, from Optuna."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from svdd_opt.checks import check_count
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import Choice, Dimension, Int, Params, SearchSpace


def optimize(
    space: SearchSpace,
    evaluate: Evaluate,
    seed: int,
    *,
    n_startup_trials: int = 10,
    n_ei_candidates: int = 24,
    multivariate: bool = True,
    batch_size: int = 1,
) -> None:
    """The first three options are `TPESampler`'s. `batch_size` trials are proposed at once, for workers to share."""
    if not isinstance(multivariate, bool):
        raise ValueError(f"multivariate must be true or false, got {multivariate!r}.")
    new_sampler = partial(
        optuna.samplers.TPESampler,
        n_startup_trials=check_count("n_startup_trials", n_startup_trials, 0),
        n_ei_candidates=check_count("n_ei_candidates", n_ei_candidates, 1, MAX_BATCH),
        multivariate=multivariate,
        constant_liar=True,
    )
    with quiet_optuna():
        study = optuna.create_study()
    recorded = evaluate.skip_recorded(check_count("batch_size", batch_size, 1, MAX_BATCH))
    study.add_trials(as_optuna_trial(space, params, value=loss) for params, loss in recorded)
    while True:
        # A sampler seeded afresh for each batch has no state, so resuming needs no replay.
        study.sampler = new_sampler(seed=int(np.random.SeedSequence([seed, evaluate.calls]).generate_state(1)[0]))
        trials, batch = [], []
        with quiet_optuna():
            for _ in range(batch_size):
                trials.append(study.ask())
                batch.append(space.build(partial(_suggest, trials[-1])))
        for trial, loss in zip(trials, evaluate(batch), strict=True):
            study.tell(trial, loss)


def _suggest(trial: optuna.Trial, name: str, dimension: Dimension) -> Any:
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
