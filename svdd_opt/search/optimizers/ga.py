"""A real-coded genetic algorithm, from pygad: tournaments, simulated binary crossover and polynomial mutation."""

import logging

import numpy as np
import pygad

from svdd_opt.checks import check_count, check_number
from svdd_opt.search.cube import Cube
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import Choice, SearchSpace


def optimize(
    space: SearchSpace,
    evaluate: Evaluate,
    seed: int,
    *,
    population_size: int = 16,
    elites: int = 2,
    tournament_size: int = 3,
    mutation_rate: float = 0.4,
    crossover_eta: float = 1.0,
    mutation_eta: float = 1.0,
) -> None:
    """`elites` pass unchanged to the next generation. `mutation_rate` is per gene. A lower eta makes wider steps."""
    check_count("population_size", population_size, 2, MAX_BATCH)
    # A choice has no order, so its gene holds one of its cells' centres and mutates to any other.
    cells = [len(dimension.options) if isinstance(dimension, Choice) else 0 for dimension in space.values()]
    categorical = [count > 1 for count in cells]
    genes = [
        [(cell + 0.5) / count for cell in range(count)] if count > 1 else {"low": 0.0, "high": 1.0} for count in cells
    ]
    cube = Cube(space, evaluate)

    def fitness(_: pygad.GA, points: np.ndarray, __: object) -> list[float]:
        return [-loss for loss in cube.losses(points)]  # pygad maximises

    algorithm = pygad.GA(
        num_generations=2**31,
        fitness_func=fitness,
        fitness_batch_size=population_size,
        sol_per_pop=population_size,
        num_genes=len(space),
        gene_space=genes,
        gene_categorical=categorical,
        parent_selection_type="tournament",
        num_parents_mating=population_size,
        K_tournament=min(check_count("tournament_size", tournament_size), population_size),
        keep_elitism=min(check_count("elites", elites, 0), population_size - 1),
        keep_parents=0,
        crossover_type="sbx",
        sbx_crossover_eta=check_number("crossover_eta", crossover_eta, above=0),
        mutation_type="polynomial",
        mutation_probability=check_number("mutation_rate", mutation_rate, at_least=0.001, at_most=1),
        polynomial_mutation_eta=check_number("mutation_eta", mutation_eta, above=0),
        random_seed=seed,
        logger=logging.getLogger(__name__),
        suppress_warnings=True,
    )
    algorithm.population = cube.with_starts(algorithm.population)
    algorithm.run()
