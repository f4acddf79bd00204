"""What a list of trials cost, and which of them are the best."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from svdd_opt.search.journal import Trial

ROUNDING = 1e-6  # nine ninths must fit into a budget of 1


def cost(trials: Iterable[Trial]) -> float:
    """In full-size trials."""
    return round(math.fsum(trial.fidelity for trial in trials), 9)


def within(trials: list[Trial], budget: float | None) -> list[Trial]:
    """The first trials, as far as the budget pays for them."""
    costs = list(accumulate(trial.fidelity for trial in trials))
    return trials[: bisect_right(costs, math.inf if budget is None else budget + ROUNDING)]


def losses_of(trial: Trial) -> tuple[float, ...]:
    return trial.values or (trial.loss,)


def largest(trials: Sequence[Trial]) -> list[Trial]:
    """The trials at the greatest fidelity among them. Losses at different fidelities cannot be compared."""
    most = max((trial.fidelity for trial in trials), default=1.0)
    return [trial for trial in trials if trial.fidelity == most]


def commonest(trials: Sequence[Trial]) -> list[Trial]:
    """The successful trials at the fidelity that most of them have."""
    done = [trial for trial in trials if trial.error is None]
    counts = Counter(trial.fidelity for trial in done).most_common(1)
    return [trial for trial in done if trial.fidelity == counts[0][0]]


def best_trial(trials: Sequence[Trial]) -> Trial:
    """The least loss at the greatest fidelity; of several losses, the first decides. The earliest among equals."""
    return min(largest(trials), key=losses_of)


def front(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that no other beats in one loss without being worse in another, by their first loss.

    Of trials with equal losses it holds the earliest.
    """
    done = [trial for trial in largest(trials) if trial.error is None]
    return [done[place] for place in non_dominated(np.array([losses_of(trial) for trial in done]))]


def non_dominated(losses: np.ndarray) -> list[int]:
    """The front's positions among the rows of `losses`, in ascending order of those rows."""
    kept: list[int] = []
    for place in np.lexsort(losses.T[::-1]).tolist() if len(losses) else ():
        if not (losses[kept] <= losses[place]).all(axis=1).any():
            kept.append(place)
    return kept


def hypervolume(losses: ArrayLike, reference: ArrayLike) -> float:
    """The volume of all that some row of `losses` dominates, up to the `reference` point. More is better."""
    points, corner = np.asarray(losses, dtype=np.float64), np.asarray(reference, dtype=np.float64)
    if corner.ndim != 1 or not np.isfinite(corner).all() or (points.size and points.shape[1:] != corner.shape):
        raise ValueError(f"The reference point needs one finite number for each loss, got {reference!r}.")
    points = points.reshape(-1, len(corner))
    points = points[(points < corner).all(axis=1)]
    points = points[non_dominated(points)]
    # In slices along the first loss: each reaches from one point to the next.
    widths = np.diff(points[:, 0], append=corner[0])
    if len(corner) <= 2:
        return float(widths @ (corner[1:] - points[:, 1:]).prod(axis=1))
    return float(widths @ [hypervolume(points[: end + 1, 1:], corner[1:]) for end in range(len(points))])
