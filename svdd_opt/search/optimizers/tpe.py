"""The tree-structured Parzen estimator, from Optuna."""

from functools import partial

import numpy as np
import optuna

from svdd_opt.checks import check_count
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.optuna_bridge import as_optuna_trial, ask, quiet_optuna
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import SearchSpace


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
        trials, batch = ask(study, space, batch_size)
        for trial, loss in zip(trials, evaluate(batch), strict=True):
            study.tell(trial, loss)
