"""Between which levels each reading stayed in training, so that slow drift away from them can be noticed."""

from dataclasses import dataclass

import numpy as np

from svdd_opt.features.sample import Sample
from svdd_opt.storage import State

BLOCK_ROWS = 50  # a level is the median of so many rows
_MARGIN = 1.0  # standard deviations of the readings, beyond their levels' range


@dataclass(frozen=True)
class NormalLevels:
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "NormalLevels":
        count = min(BLOCK_ROWS, len(rows))
        blocks = rows[: len(rows) // count * count].reshape(-1, count, rows.shape[1]).swapaxes(0, 1)
        levels = Sample(blocks.reshape(count, -1)).median().reshape(-1, rows.shape[1])
        low, high = Sample(rows).ranked(0.16), Sample(rows).ranked(0.84)
        margin = _MARGIN * (high / 2 - low / 2)
        return cls(levels.min(axis=0) - margin, levels.max(axis=0) + margin)

    @classmethod
    def read(cls, state: State, width: int) -> "NormalLevels":
        return cls(state.array("low", width), state.array("high", width))
