"""Random search: the baseline that any optimizer has to beat."""

import numpy as np

from svdd_opt.checks import check_count
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import SearchSpace


def optimize(space: SearchSpace, evaluate: Evaluate, seed: int, *, batch_size: int = 16) -> None:
    """`batch_size` is how many trials may run side by side; the draws do not depend on it."""
    shape = check_count("batch_size", batch_size, 1, MAX_BATCH), len(space)
    generator = np.random.default_rng(seed)
    while True:
        evaluate([space.decode(point) for point in generator.random(shape)])
