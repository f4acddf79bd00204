"""Differential evolution, from SciPy."""

import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import qmc

from svdd_opt.checks import check_choice, check_count, check_number
from svdd_opt.search.cube import Cube
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import SearchSpace

_STRATEGIES = [
    base + crossover
    for base in ("best1", "best2", "rand1", "rand2", "randtobest1", "currenttobest1")
    for crossover in ("bin", "exp")
]


def optimize(
    space: SearchSpace,
    evaluate: Evaluate,
    seed: int,
    *,
    population_size: int = 12,
    strategy: str = "best1bin",
    mutation: float | None = None,
    recombination: float = 0.7,
) -> None:
    """The last three options are SciPy's; without `mutation`, each generation draws it from 0.5 to 1.

    A population whose losses are all equal has nothing left to learn from, and a new one takes its place.
    """
    check_count("population_size", population_size, 6, MAX_BATCH)
    generator = np.random.default_rng([seed, 3])
    cube = Cube(space, evaluate)
    while True:
        differential_evolution(
            lambda points: np.array(cube.losses(points.T)),
            [(0, 1)] * len(space),
            strategy=check_choice("strategy", strategy, _STRATEGIES),
            mutation=(0.5, 1) if mutation is None else check_number("mutation", mutation, above=0, at_most=1.99),
            recombination=check_number("recombination", recombination, at_least=0, at_most=1),
            init=cube.with_starts(qmc.LatinHypercube(len(space), rng=generator).random(population_size)),
            maxiter=2**31,
            tol=0,
            polish=False,
            updating="deferred",
            vectorized=True,
            rng=generator,
        )
