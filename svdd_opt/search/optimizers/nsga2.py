"""NSGA-II, from Optuna: a genetic algorithm that keeps a spread of trade-offs between several losses."""

import warnings

from optuna.exceptions import ExperimentalWarning
from optuna.samplers import NSGAIISampler
from optuna.samplers.nsgaii import BLXAlphaCrossover

from svdd_opt.checks import check_count, check_number
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.samplers import optuna_sampler
from svdd_opt.search.space import SearchSpace


def optimize(
    space: SearchSpace,
    evaluate: Evaluate,
    seed: int,
    *,
    population_size: int = 10,
    mutation_prob: float | None = None,
    crossover_prob: float = 1.0,
) -> None:
    """The options are `NSGAIISampler`'s. Without `mutation_prob`, one parameter of a child changes on average."""
    check_count("population_size", population_size, 2, MAX_BATCH)
    check_number("crossover_prob", crossover_prob, at_least=0, at_most=1)
    if mutation_prob is not None:
        check_number("mutation_prob", mutation_prob, at_least=0, at_most=1)
    # The default crossover only swaps the parents' values. With few parameters, a fifth of the trials would be repeats.
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        blend = BLXAlphaCrossover()

    def sampler(seed: int) -> NSGAIISampler:
        return NSGAIISampler(
            population_size=population_size,
            mutation_prob=mutation_prob,
            crossover=blend,
            crossover_prob=crossover_prob,
            seed=seed,
        )

    optuna_sampler(sampler)(space, evaluate, seed, batch_size=population_size)
