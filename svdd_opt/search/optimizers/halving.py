"""Successive halving: TPE tries many settings on few rows, and the best of them move up to more."""

from collections.abc import Hashable

import numpy as np
from optuna.samplers import TPESampler

from svdd_opt.checks import check_count, check_number
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.optuna_bridge import Adviser, batch_seed
from svdd_opt.search.replay import LEAST_FIDELITY, Evaluate, point
from svdd_opt.search.space import Params, SearchSpace

Tried = dict[Hashable, tuple[float, Params]]


def optimize(
    space: SearchSpace,
    evaluate: Evaluate,
    seed: int,
    *,
    candidates: int = 45,
    finalists: int = 2,
    least_share: float = 1 / 9,
    rungs: int = 3,
    batch_size: int = 1,
) -> None:
    """A round tries `candidates` on `least_share` of the rows, and ends with `finalists` on all of them.

    Between those, counts and shares change by a constant factor over the `rungs`. By default a round has 45 trials on
    a ninth, 9 on a third and 2 on all, which costs 10. The next round goes on from what the last has learnt.
    """
    check_count("candidates", candidates, check_count("finalists", finalists, 1, MAX_BATCH), MAX_BATCH)
    check_number("least_share", least_share, at_least=LEAST_FIDELITY, at_most=0.9)
    check_count("batch_size", batch_size, 1, MAX_BATCH)
    counts = np.geomspace(candidates, finalists, check_count("rungs", rungs, 2, 10)).round().astype(int).tolist()
    # Cut off and not rounded, so that no rung costs more than it should; and alike on every processor.
    shares = [int(least_share ** (1 - rung / (rungs - 1)) * 1e10 + 1e-3) / 1e10 for rung in range(rungs)]
    evaluate.needs_one_loss()
    evaluate.needs_budget(float(np.dot(counts[:-1], shares[:-1])) + 1)

    adviser = Adviser(space, lambda: TPESampler(multivariate=True, seed=batch_seed(seed, evaluate.calls)), fresh=True)
    adviser.add(evaluate.start)
    # For each rung: the settings that it has tried, and those of them that have moved up.
    tried: list[Tried] = [{} for _ in shares]
    moved: list[set[Hashable]] = [set() for _ in shares]

    def try_on(rung: int, batch: list[Params]) -> list[float]:
        losses = evaluate(batch, shares[rung])
        for params, loss in zip(batch, losses, strict=True):
            tried[rung][point(space.to_stored(params))] = loss, params
        return losses

    while True:
        for done in range(0, candidates, batch_size):
            adviser.tell(try_on(0, adviser.ask(min(batch_size, candidates - done))))
        for rung, count in enumerate(counts[1:]):
            ranked = sorted(tried[rung].items(), key=lambda item: item[1][0])
            chosen = {key: params for key, (_, params) in ranked if key not in moved[rung]}
            keys = list(chosen)[:count]
            moved[rung].update(keys)
            try_on(rung + 1, [chosen[key] for key in keys])
