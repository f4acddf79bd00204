"""Causal views of the recent past. Each has one column per sensor, so a view's alarm names its source.

step    the reading's surprise: a jump, or dynamics that have changed
mean    the surprises' mean over a span of rows: a small shift that lasts
spread  the logarithm of their mean square: noise or oscillation
motion  the logarithm of the mean squared move from row to row: a frozen sensor
"""

from dataclasses import dataclass

import numpy as np

from svdd_opt.simd import WIDTH, aligned, compiled, load, padded, spread, store
from svdd_opt.threads import thread_map

VIEWS = ("step", "mean", "spread", "motion")
_CAP = 4.0  # usual sizes: one spike must not fill a whole span
_GROSS = 15.0  # such a row alarms by itself, and is left out of the spans, so that the alarm ends with its cause
_VALUES_WORTH_THREADS = 20_000
_QUIET = 0.05  # added to a mean square, so that a sensor with coarse steps may rest for a span


@dataclass
class Recent:
    """The last surprises and moves, for the spans of the rows to come."""

    surprises: np.ndarray
    moves: np.ndarray

    @classmethod
    def empty(cls, span: int, count: int) -> "Recent":
        return cls(np.full((span - 1, count), np.nan), np.full((span - 1, count), np.nan))


@compiled
def _window_sums(
    values: np.ndarray,
    usual: np.ndarray,
    span: int,
    rows: np.ndarray,
    depths: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """The mean, and the mean square less the `usual` one, over the span up to each of `rows` or from its last break.

    Both are scaled to the spread that they would have without gaps. Each sum starts afresh, so a row has the same bits
    wherever a file is cut. The `rows` must rise.
    """
    size = values.shape[1]
    width = padded(3 * size)
    # The last `span` rows' values, squares and counts, in a ring that holds each row twice, so that a span is unbroken.
    terms, totals, ready = aligned(2 * span * width), aligned(width), 0
    terms.fill(0.0)
    for place, row in enumerate(rows):
        for new in range(max(ready, row), row + span):
            line = terms[new % span * width :]
            for sensor in range(size):
                known = values[new, sensor] == values[new, sensor]
                value = min(max(values[new, sensor], -_CAP), _CAP) if known else 0.0
                line[sensor], line[size + sensor] = value, value * value - known * usual[sensor]
                line[2 * size + sensor] = known
            for start in range(0, width, WIDTH):
                store(line, span * width + start, load(line, start))
        ready = row + span
        for start in range(0, width, WIDTH):
            total = spread(0.0)
            for earlier in range(row % span + max(span - 1 - depths[row], 0), row % span + span):
                total = total + load(terms, earlier * width + start)
            store(totals, start, total)
        for sensor in range(size):
            divisor = np.sqrt(max(totals[2 * size + sensor], 1.0) * span)
            sums[place, sensor], squares[place, sensor] = totals[sensor] / divisor, totals[size + sensor] / divisor


def _without_gross_rows(values: np.ndarray) -> np.ndarray:
    """Whole rows, since one sensor's gross fault also upsets the forecasts of its partners."""
    gross = (np.abs(values) > _GROSS).any(axis=1, keepdims=True)
    return np.where(gross, np.nan, values) if gross.any() else values


def usual_squares(values: np.ndarray) -> np.ndarray:
    """Each column's mean square as the views count it. An absent value stands for that, and so moves no view."""
    known = ~np.isnan(_without_gross_rows(values))
    return (np.clip(values, -_CAP, _CAP) ** 2).sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)


def make_views(
    surprises: np.ndarray, moves: np.ndarray, usual: np.ndarray, recent: Recent, rows: np.ndarray, depths: np.ndarray
) -> list[np.ndarray]:
    """The `VIEWS` of those rows. `recent` moves on."""
    span, size = len(recent.moves) + 1, surprises.shape[1]
    all_surprises = np.vstack([recent.surprises, _without_gross_rows(surprises)])
    all_moves = np.vstack([recent.moves, _without_gross_rows(moves)])
    recent.surprises, recent.moves = all_surprises[1 - span :].copy(), all_moves[1 - span :].copy()
    mean, noise, unused, motion = np.empty((4, len(rows), size))
    jobs = [
        (all_surprises, usual[0], span, rows, depths, mean, noise),
        (all_moves, usual[1], span, rows, depths, unused, motion),
    ]
    thread_map(lambda job: _window_sums(*job), jobs, mean.size > _VALUES_WORTH_THREADS)
    step = surprises[rows]
    if (unknown := np.isnan(step)).any():  # the known ones stand for all
        step = np.where(unknown, 0.0, step) * np.sqrt(size / np.maximum(size - unknown.sum(axis=1, keepdims=True), 1))
    return [step, mean, np.log(noise + (usual[0] + _QUIET)), np.log(motion + (usual[1] + _QUIET))]
