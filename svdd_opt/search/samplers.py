"""Any Optuna sampler as an optimizer."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from svdd_opt.checks import check_count
from svdd_opt.search.optimizers import MAX_BATCH, Optimizer
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import SearchSpace

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler


def optuna_sampler(make_sampler: Callable[[int], "BaseSampler"]) -> Optimizer:
    """An optimizer from a function of the seed, as in `optuna_sampler(lambda seed: GPSampler(seed=seed))`.

    Its option `batch_size` is how many trials are proposed at once, for workers to share.
    """
    if not callable(make_sampler) or isinstance(make_sampler, type):
        raise ValueError(
            "optuna_sampler takes a function that makes a sampler from a seed, as in "
            f"lambda seed: TPESampler(seed=seed); got {make_sampler!r}."
        )
    return partial(_optimize, make_sampler)


def _optimize(
    make_sampler: Callable[[int], "BaseSampler"],
    space: SearchSpace,
    evaluate: Evaluate,
    seed: int,
    *,
    batch_size: int = 1,
) -> None:
    from svdd_opt.search.optuna_bridge import Adviser

    check_count("batch_size", batch_size, 1, MAX_BATCH)
    adviser = Adviser(space, partial(make_sampler, seed))
    adviser.add(evaluate.start)
    while not adviser.exhausted:
        adviser.tell(evaluate(adviser.ask(batch_size)))
