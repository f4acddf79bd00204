"""An event's causes in words: which readings, in which direction, and what was to be expected of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svdd_opt.detection.events import off_level
from svdd_opt.detection.judging import Judge, Judged
from svdd_opt.detection.wording import number

_LEADING = 3  # causes by their share of the scores
_MOST_CAUSES = 5  # with the readings that have moved farthest by themselves
_LEAST_SHARE = 0.25  # of the leading cause's
_FAR_BY_ITSELF = 5.0  # standard deviations
_LEAST_SHIFT = 0.5  # likewise, for any cause but the first
_DONORS = 20
_FROZEN, _NOISY = 0.1, 2.0  # a sensor's mean squared move from row to row, over its usual one
_PARTS = 6


@dataclass(frozen=True)
class Causes:
    judge: Judge
    names: Sequence[str]  # readings, then categories

    def details(
        self, judged: Judged, raw: np.ndarray, before: np.ndarray, rows: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """Per alarm, numbers whose sums over an event tell its causes. `before` has each row's predecessor."""
        present, filled = ~np.isnan(raw[rows]), judged.course.filled[rows]
        units = np.ones(filled.shape) if judged.adjusted.units is None else judged.adjusted.units[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            moves = np.where(judged.course.follows[rows, None], raw[rows] - before, np.nan) ** 2
        parts = [present, np.nan_to_num(raw[rows]), filled, units, ~np.isnan(moves), np.nan_to_num(moves)]
        return np.hstack([np.ones((len(rows), 1)), *parts, shares])

    def describe(self, sums: np.ndarray) -> tuple[str, dict[int, float]]:
        width = self.judge.scorer.preprocessor.n_features_in_
        present, raw, filled, units, moved, moves = sums[1 : 1 + _PARTS * width].reshape(_PARTS, width)
        shares, level = sums[1 + _PARTS * width :], filled / sums[0]
        ranked = np.argsort(-shares, kind="stable")[:_LEADING]
        named = [int(place) for place in ranked if shares[place] >= _LEAST_SHARE * shares.max()]
        words = [f"{self.names[place]} has a value that training never saw" for place in named if place >= width]
        named, filler = [place for place in named if place < width], self.judge.filler
        if filler is None:
            return "; ".join([*words, *(self.names[place] for place in named)]), {}

        # Two sensors that move far together break no relation, and so have small shares. They are causes all the same.
        distance = np.abs(level - filler.center_) / filler.scale_ * (present > 0)
        far = [int(place) for place in np.argsort(-distance) if distance[place] > _FAR_BY_ITSELF]
        suspect = np.isin(np.arange(width), [*named, *far])
        named = [*named, *(place for place in far if place not in named)][:_MOST_CAUSES]
        normal = filler.fill(np.where(suspect, np.nan, level)[None], _DONORS)[0]
        values = raw / np.maximum(present, 1)
        expected = values - (level - normal) * units / sums[0]

        views = self.judge.scorer.views
        unrest = (
            np.ones(width)
            if views is None
            else np.where(moved >= 10, moves / np.maximum(moved, 1) / views.usual_moves**2, 1)
        )
        sizes, told = np.abs(values - expected) / filler.scale_, {}
        for place in named:
            name, shift = self.names[place], abs(values[place] - expected[place])
            if unrest[place] < _FROZEN and distance[place] <= _FAR_BY_ITSELF:
                words.append(f"{name} frozen (at {number(values[place])})")
            elif unrest[place] > _NOISY and shift**2 < moves[place] / moved[place] / 2:
                words.append(f"{name} noisy ({np.sqrt(unrest[place]):.1f} times its usual change per row)")
            elif not words or place in far or sizes[place] >= max(_LEAST_SHIFT, _LEAST_SHARE * sizes.max()):
                words.append(off_level(name, values[place], expected[place]))
            else:
                continue  # a partner of the cause, which has hardly moved itself
            told[place] = float(expected[place])
        return "; ".join(words), told
