"""Which rows directly follow each other, and so may be compared as past and present."""

from dataclasses import dataclass

import numpy as np

_FORWARD_SHARE = 0.95  # of the steps; clock changes and joined files make a few run backwards
_LONGEST_JITTER = 10  # usual steps; a longer pause is a gap, however often it occurs


@dataclass(frozen=True)
class Pace:
    """The steps in time that the training rows took. Any other step is a gap, or another rate of logging."""

    shortest: float
    longest: float

    @classmethod
    def of(cls, times: np.ndarray | None, starts: np.ndarray) -> "Pace | None":
        """None unless there are time stamps that run forward."""
        steps = np.empty(0) if times is None else np.diff(times)[~starts[1:]]
        if not (steps > 0).any() or (steps >= 0).mean() < _FORWARD_SHARE:
            return None
        usual = np.median(steps[steps > 0])
        low, high = np.quantile(steps[(steps >= 0) & (steps <= _LONGEST_JITTER * usual)], [0.005, 0.995])
        return cls(float(min(usual / 2, 0.99 * low)), float(max(1.5 * usual, 1.01 * high)))


def follows_of(
    starts: np.ndarray, times: np.ndarray | None, pace: Pace | None, alone: bool, time_before: float = np.nan
) -> np.ndarray:
    """Whether each row directly follows the one before. If time cannot tell, they are `alone` or consecutive."""
    if times is None or pace is None:
        return ~starts & (not alone)
    steps = np.diff(times, prepend=time_before)
    return ~starts & (steps >= pace.shortest) & (steps <= pace.longest)


def stretches(mask: np.ndarray) -> np.ndarray:
    """The start and the stop of each run of True, shape (k, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def bridged(rows: np.ndarray) -> np.ndarray:
    """Each gap filled with the reading before it; with 0 at the start."""
    absent = np.isnan(rows)
    if not absent.any():
        return rows
    latest = np.maximum.accumulate(np.where(absent, 0, np.arange(len(rows))[:, None]))
    return np.nan_to_num(np.take_along_axis(rows, latest, 0))
