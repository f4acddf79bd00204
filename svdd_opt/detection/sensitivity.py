"""The least shift of each reading that makes half of the normal rows alarm."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from svdd_opt.detection import folds
from svdd_opt.detection.scorer import Course, Scorer

_ROWS = 200
_STRETCHES, _LEAD_ROWS, _STRETCH_ROWS = 4, 12, 100  # for a dynamic detector; the shift starts after the lead
_RANGE = 2.0**-6, 2.0**10  # standard deviations
_HALVINGS = 9  # of that range's logarithm, which leaves 2%
_VALUES_AT_ONCE = 4_000_000


def sample_of(course: Course, normal: np.ndarray, dynamic: bool) -> tuple[np.ndarray, np.ndarray]:
    """Normal rows to keep with the model, and whether each follows the one before."""
    if dynamic:
        part = course.take(normal[folds.pieces(len(normal), _STRETCHES * _STRETCH_ROWS, _STRETCHES)])
        return part.filled, np.arange(len(part)) % _STRETCH_ROWS > 0
    count = min(_ROWS, max(len(normal) // 4, 5))
    return course.filled[normal[np.linspace(0, len(normal) - 1, count).astype(int)]], np.zeros(count, dtype=bool)


def unaware_of(scorer: Scorer, sample: np.ndarray) -> Scorer:
    """The scorer without the sample among its support vectors, under which a row would lend support to itself."""
    model = copy(scorer.model)
    nearest = NearestNeighbors(n_neighbors=1).fit(scorer.preprocessor.apply(sample))
    others = nearest.kneighbors(model.support_vectors_)[0][:, 0] > 1e-6
    if others.mean() < 0.5 or model.origin_ is not None:
        return scorer
    model.support_vectors_ = model.support_vectors_[others]
    model.dual_coef_ = model.dual_coef_[others] / model.dual_coef_[others].sum()
    return replace(scorer, model=model)


def least_shifts(
    alarms: Callable[[Course], np.ndarray], sample: np.ndarray, follows: np.ndarray, spreads: np.ndarray, settling: int
) -> np.ndarray:
    """Shape (2, readings), downwards and upwards; infinite if no shift will do.

    `settling` is how many rows a lasting shift gets to show before the alarms are counted.
    """
    count, width = sample.shape
    ages = np.arange(count) - np.maximum.accumulate(np.where(follows, 0, np.arange(count)))
    lead = min(_LEAD_ROWS, ages.max() // 4)
    shifted, counted = ages >= lead, ages >= min(lead + settling, ages.max() // 2)

    def half_alarm(sensors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        rows = np.tile(sample, (len(sensors), 1, 1))
        rows[np.arange(len(sensors)), :, sensors] += np.outer(shifts, shifted)
        rows = rows.reshape(-1, width)
        found = alarms(Course(rows, rows, np.tile(follows, len(sensors)))).reshape(len(sensors), count)
        return found[:, counted].mean(axis=1) >= 0.5

    sensors, units = np.tile(np.arange(width), 2), np.r_[-spreads, spreads]
    least, step = np.empty(2 * width), max(1, _VALUES_AT_ONCE // sample.size)
    for part in (slice(start, start + step) for start in range(0, 2 * width, step)):
        low, high = (np.full(len(sensors[part]), end) for end in _RANGE)
        for _ in range(_HALVINGS):
            middle = np.sqrt(low * high)
            enough = half_alarm(sensors[part], middle * units[part])
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        least[part] = np.where(high < _RANGE[1], high * np.abs(units[part]), np.inf)
    return least.reshape(2, width)
