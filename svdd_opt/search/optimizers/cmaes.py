"""The covariance matrix adaptation evolution strategy, from the cmaes package."""

import numpy as np
from cmaes import CMA

from svdd_opt.checks import check_count, check_number
from svdd_opt.search.cube import Cube
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import SearchSpace
from svdd_opt.threads import serial_blas


def optimize(
    space: SearchSpace, evaluate: Evaluate, seed: int, *, population_size: int | None = None, sigma: float = 0.3
) -> None:
    """`sigma` is the first step size, as a share of each range. By default a generation has 4 + 3 ln(d) points.

    It starts at the best starting point or in the middle and, whenever it has converged, again from a random point.
    """
    if population_size is not None:
        check_count("population_size", population_size, 4, MAX_BATCH)
    check_number("sigma", sigma, above=0, at_most=1)
    generator = np.random.default_rng([seed, 2])
    cube = Cube(space, evaluate)
    mean = cube.starts[0] if cube.starts else np.full(len(space), 0.5)
    while True:
        strategy = CMA(mean, sigma, seed=int(generator.integers(2**32)), population_size=population_size)
        converged = False
        while not converged:
            with serial_blas():
                points = [strategy.ask() for _ in range(strategy.population_size)]
            losses = cube.losses(map(_mirrored, points))
            with serial_blas():
                strategy.tell(list(zip(points, losses, strict=True)))
                converged = strategy.should_stop()
        mean = generator.random(len(space))


def _mirrored(point: np.ndarray) -> np.ndarray:
    """Into the unit cube. The library's own bounds draw again until a point fits, which fails in many dimensions."""
    return 1 - np.abs(point % 2 - 1)
