"""Text columns such as a grade or a mode: each reading is judged against the rows of its own category."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import fdtrc
from sklearn.base import BaseEstimator

from svdd_opt.features.sample import MAD_TO_DEVIATION
from svdd_opt.storage import State

MAX_LEVELS = 50
_LEAST_ROWS = 8  # for a level's own typical readings
_LEAST_EXPLAINED = 0.1  # share of a reading's variance
_CHANCE = 1e-3  # that a column which explains nothing is learnt from
_SWITCH_ROWS = 10  # compared before and after a change of level
_STEADYING_ROWS = 30  # a level's spread counts as much as the pooled one at this many rows
_LEAST_SPREAD = 0.3  # of the pooled one: an idle machine's readings may not vary at all in training


@dataclass(frozen=True)
class Effect:
    """One text column's levels. Under level i, a reading x counts as (x - centers[i]) / spreads[i] + `common`."""

    name: str
    levels: list[str]
    centers: np.ndarray  # (levels, readings); NaN for a level too rare to tell
    spreads: np.ndarray
    common: np.ndarray
    noise: np.ndarray  # the pooled deviation within levels

    def codes(self, values: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's level, and whether its word is new. A blank, new or rare word gets the level that fits best."""
        codes = pd.Index(self.levels).get_indexer(words)
        unseen = (codes < 0) & ~pd.isna(words)
        usable = np.flatnonzero(~np.isnan(self.centers[:, 0]))
        open_rows = np.flatnonzero(~np.isin(codes, usable))
        if len(open_rows):
            with np.errstate(over="ignore"):
                misfit = [np.nansum(((values[open_rows] - self.centers[i]) / self.noise) ** 2, axis=1) for i in usable]
            codes[open_rows] = usable[np.argmin(misfit, axis=0)]
        return codes, unseen

    def remove(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return (values - self.centers[codes]) / self.spreads[codes] + self.common


@dataclass(frozen=True)
class Adjusted:
    values: np.ndarray
    unseen: np.ndarray  # (rows, categories): which words training never saw
    units: np.ndarray | None  # per cell, the reading's change for a unit change of the adjusted value; None for 1


class Categories(BaseEstimator):
    """Learns from the text columns that explain some reading. Any other could only raise false alarms."""

    def fit(self, values: np.ndarray, words: pd.DataFrame, forced: Sequence[str] = ()) -> Self:
        self.n_features_in_ = values.shape[1]
        self.effects_: list[Effect] = []
        for name, column in words.items():
            codes, levels = pd.factorize(column.to_numpy(object), sort=True)
            effect = _effect(str(name), list(levels), codes, values) if len(levels) <= MAX_LEVELS else None
            if effect is not None and (name in forced or _explains(effect, codes, values)):
                self.effects_.append(effect)
                values = effect.remove(values, effect.codes(values, column.to_numpy(object))[0])
            elif name in forced:
                raise ValueError(
                    f"{name!r} cannot be a category: that takes at most {MAX_LEVELS} different values, and one of "
                    f"them in {_LEAST_ROWS} rows or more."
                )
        return self

    @staticmethod
    def none(values: np.ndarray) -> Adjusted:
        return Adjusted(values, np.zeros((len(values), 0), dtype=bool), None)

    @property
    def names(self) -> list[str]:
        return [effect.name for effect in self.effects_]

    def adjust(self, values: np.ndarray, words: pd.DataFrame | None) -> Adjusted:
        unseen, units = np.zeros((len(values), len(self.effects_)), dtype=bool), None
        for number, effect in enumerate(self.effects_):
            assert words is not None
            codes, unseen[:, number] = effect.codes(values, words[effect.name].to_numpy(object))
            values, units = effect.remove(values, codes), effect.spreads[codes] * (1.0 if units is None else units)
        return Adjusted(values, unseen, units)

    def write_state(self) -> dict[str, object]:
        return {"effects": [vars(effect) for effect in self.effects_]}

    def read_state(self, state: State) -> None:
        self.effects_, count = [], self.n_features_in_
        for stored in state.each("effects", dict):
            part, rare = State(stored), np.isnan(stored["centers"]).all(axis=1)
            levels = part.each("levels", str)
            State({"centers": stored["centers"][~rare]}).array("centers", max(len(levels) - int(rare.sum()), 1), count)
            spreads, noise = part.array("spreads", len(levels), count, positive=True), part.array("noise", count)
            self.effects_.append(
                Effect(part.of("name", str), levels, stored["centers"], spreads, part.array("common", count), noise)
            )


def _effect(name: str, levels: list[str], codes: np.ndarray, values: np.ndarray) -> Effect | None:
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    usable = np.flatnonzero(counts >= _LEAST_ROWS)
    if not len(usable):
        return None
    common = np.nanmedian(values, axis=0)
    centers, deviations = np.full((2, len(levels), values.shape[1]), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a level without some reading
        for level in usable:
            rows = values[codes == level]
            centers[level] = np.where(np.isnan(rows).all(axis=0), common, np.nanmedian(rows, axis=0))
            deviations[level] = MAD_TO_DEVIATION * np.nanmedian(np.abs(rows - centers[level]), axis=0)
    variances = np.nan_to_num(deviations) ** 2
    pooled = np.average(variances[usable], axis=0, weights=counts[usable])
    trust = (counts / (counts + _STEADYING_ROWS))[:, None]
    ratios = np.divide(variances, pooled, out=np.ones_like(variances), where=pooled > 0)
    spreads = np.maximum(np.sqrt(trust * ratios + 1 - trust), _LEAST_SPREAD)
    noise = np.sqrt(pooled) + 0.01 * np.nanstd(values, axis=0)
    return Effect(name, levels, centers, spreads, common, np.where(noise > 0, noise, 1.0))


def _explains(effect: Effect, codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether the levels tell much about some reading, beyond chance.

    Neighbouring rows resemble each other, so a level that merely lasts, like a lot number under a slow drift, seems
    to explain much. The evidence must come from levels that return, or from readings that jump when the level changes.
    """
    known = np.isin(codes, np.flatnonzero(~np.isnan(effect.centers[:, 0])))
    codes, values = codes[known], np.where(np.isnan(values[known]), effect.centers[codes[known]], values[known])
    total = values.var(axis=0)
    strong = (values - effect.centers[codes]).var(axis=0) < (1 - _LEAST_EXPLAINED) * total
    if not strong.any():
        return False
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    values, centers = values[:, strong], effect.centers[:, strong]
    return _returns_alike(firsts, codes, values, len(total)) or _jumps(firsts, codes, values, centers)


def _returns_alike(firsts: np.ndarray, codes: np.ndarray, values: np.ndarray, readings: int) -> bool:
    """An analysis of variance in which each unbroken run of a level counts once."""
    runs = pd.DataFrame(np.add.reduceat(values, firsts) / np.diff(firsts, append=len(codes))[:, None])
    fitted, levels = runs.groupby(codes[firsts]).transform("mean"), len(set(codes[firsts].tolist()))
    if len(runs) < levels + 2:
        return False
    between = ((fitted - runs.mean()) ** 2).sum().to_numpy() / (levels - 1)
    within = ((runs - fitted) ** 2).sum().to_numpy() / (len(runs) - levels)
    ratio = (between / np.maximum(within, 1e-300)).max()
    return bool(fdtrc(levels - 1, len(runs) - levels, ratio) * readings < _CHANCE)


def _jumps(firsts: np.ndarray, codes: np.ndarray, values: np.ndarray, centers: np.ndarray) -> bool:
    """Whether a reading moves at the changes of level as the levels say, and by more than it moves anywhere else."""
    side, changes = _SWITCH_ROWS, firsts[1:]
    changes = changes[(changes >= side) & (changes <= len(codes) - side)]
    if not len(changes):
        return False
    sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    moves = (sums[2 * side :] - 2 * sums[side:-side] + sums[: -2 * side]) / side  # after minus before, from row `side`
    foretold = centers[codes[changes]] - centers[codes[changes - 1]]
    close = ((moves[changes - side] - foretold) ** 2).mean(axis=0) < 0.25 * (foretold**2).mean(axis=0)
    usual = MAD_TO_DEVIATION * np.median(np.abs(moves), axis=0)
    return bool((close & (np.sqrt((foretold**2).mean(axis=0)) > 5 * usual)).any())
