"""Global-best particle swarm optimisation, on pyswarms' back end."""

import logging.config
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, SimpleNamespace

import numpy as np

from svdd_opt.checks import check_count, check_number
from svdd_opt.search.cube import Cube
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import SearchSpace

_PATCH_LOCK = threading.Lock()


@contextmanager
def _logging_left_alone() -> Iterator[None]:
    """pyswarms replaces the root log handlers and creates report.log, on import and in every constructor."""
    with _PATCH_LOCK:
        configure = logging.config.dictConfig
        logging.config.dictConfig = lambda config: None
        try:
            yield
        finally:
            logging.config.dictConfig = configure


with _logging_left_alone():
    from pyswarms.backend import handlers, operators, swarms, topology


def optimize(
    space: SearchSpace,
    evaluate: Evaluate,
    seed: int,
    *,
    swarm_size: int = 16,
    inertia: float = 0.6,
    cognitive: float = 1.5,
    social: float = 1.5,
    max_velocity: float = 0.5,
) -> None:
    """`inertia`, `cognitive` and `social` are pyswarms' w, c1 and c2. `max_velocity` is a share of each range."""
    shape = check_count("swarm_size", swarm_size, 2, MAX_BATCH), len(space)
    weights = {
        "w": check_number("inertia", inertia, at_least=0),
        "c1": check_number("cognitive", cognitive, at_least=0),
        "c2": check_number("social", social, at_least=0),
    }
    clamp = -check_number("max_velocity", max_velocity, above=0), max_velocity
    bounds = np.zeros(len(space)), np.ones(len(space))

    generator = np.random.default_rng([seed, 1])
    # pyswarms draws from NumPy's global generator. This copy of its function draws from ours instead.
    scope = operators.compute_velocity.__globals__ | {"np": SimpleNamespace(random=generator)}
    compute_velocity = FunctionType(operators.compute_velocity.__code__, scope)
    with _logging_left_alone():
        star, clamping = topology.Star(), handlers.VelocityHandler("unmodified")
        halfway_to_the_wall = handlers.BoundaryHandler("intermediate")

    cube = Cube(space, evaluate)
    swarm = swarms.Swarm(cube.with_starts(generator.random(shape)), generator.uniform(*clamp, shape), options=weights)
    swarm.pbest_cost = np.full(swarm_size, np.inf)
    halfway_to_the_wall.memory = swarm.position
    while True:
        swarm.current_cost = np.array(cube.losses(swarm.position))
        swarm.pbest_pos, swarm.pbest_cost = operators.compute_pbest(swarm)
        swarm.best_pos, swarm.best_cost = star.compute_gbest(swarm)
        swarm.velocity = compute_velocity(swarm, clamp, clamping, bounds)
        swarm.position = operators.compute_position(swarm, bounds, halfway_to_the_wall)
