"""The tree-structured Parzen estimator, from Optuna."""

from functools import partial

import optuna

from svdd_opt.checks import check_count
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.optuna_bridge import Adviser, batch_seed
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
    # A sampler seeded afresh for each batch has no state, so resuming needs no replay.
    adviser = Adviser(space, lambda: new_sampler(seed=batch_seed(seed, evaluate.calls)), fresh=True)
    adviser.add(evaluate.skip_recorded(check_count("batch_size", batch_size, 1, MAX_BATCH)))
    while True:
        adviser.tell(evaluate(adviser.ask(batch_size)))
