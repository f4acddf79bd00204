"""The unit cube, for the optimizers that move points through it."""

from collections.abc import Iterable

import numpy as np

from svdd_opt.search.replay import Evaluate
from svdd_opt.search.space import SearchSpace


class Cube:
    """Losses of points, and the study's starting points as points. They have been tried already."""

    def __init__(self, space: SearchSpace, evaluate: Evaluate) -> None:
        self._space, self._evaluate = space, evaluate
        evaluate.needs_one_loss()
        ranked = sorted(evaluate.start, key=lambda pair: pair[1])
        self._paid_for = [(space.encode(space.from_stored(stored)), loss) for stored, loss in ranked]
        self.starts = [point for point, _ in self._paid_for]  # the best first

    def with_starts(self, population: np.ndarray) -> np.ndarray:
        """The starting points take the place of the first ones, up to half of them; and do so only once."""
        count = min(len(self.starts), len(population) // 2)
        seeded, self.starts = np.vstack([*self.starts[:count], population[count:]]), []
        return seeded

    def losses(self, points: Iterable[np.ndarray]) -> list[float]:
        known = [(point, self._known_loss(point)) for point in points]
        fresh = iter(self._evaluate([self._space.decode(point) for point, loss in known if loss is None]))
        return [next(fresh) if loss is None else loss for _, loss in known]

    def _known_loss(self, point: np.ndarray) -> float | None:
        for place, (start, _) in enumerate(self._paid_for):
            if np.abs(start - point).max() < 1e-12:
                return self._paid_for.pop(place)[1]
        return None
