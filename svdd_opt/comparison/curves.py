"""How the searches progress: best so far, normalised regret, targets reached and ranks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from svdd_opt.comparison.results import Results
from svdd_opt.comparison.tasks import STUDY_KEYS, TASK_KEYS
from svdd_opt.search.selection import ROUNDING, hypervolume

TARGETS = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01)  # levels of normalised regret


def _uncovered(trials: pd.DataFrame) -> np.ndarray:
    """After each trial, the share of the unit square of losses that its study does not dominate yet."""
    losses, uncovered = trials[["loss", "loss_2"]].to_numpy(), np.empty(len(trials))
    for places in trials.groupby(STUDY_KEYS).indices.values():
        front, left = losses[:0], 1.0
        for place in places:
            if not (front <= losses[place]).all(axis=1).any():
                front = np.vstack([front[(front < losses[place]).any(axis=1)], losses[place]])
                left = 1 - hypervolume(front, [1.0, 1.0])
            uncovered[place] = left
    return uncovered


@dataclass(frozen=True)
class Curves:
    """Arrays of shape (tasks, optimizers, calls). A study that ended early keeps its last value.

    A call is one on all rows: smaller ones add their cost and their seconds, and no loss. With two metrics, the loss is
    1 minus the hypervolume.
    """

    tasks: pd.DataFrame
    optimizers: list[str]
    best: np.ndarray  # the least loss so far; before the first success, the task's worst loss
    regret: np.ndarray
    seconds: np.ndarray  # in the objective and the optimizer, so far
    baseline: str | None  # the optimizer that is random search
    settled: int  # the first place in the calls at which every study has had a full-size trial
    axis: str  # what to call the calls
    quantity: str  # and `best`

    @classmethod
    def of(cls, results: Results) -> "Curves":
        trials, optimizers = results.trials, results.optimizers
        tasks = trials[TASK_KEYS].drop_duplicates().reset_index(drop=True)
        fidelity = trials.get("fidelity", pd.Series(1.0, trials.index))
        costs = fidelity.groupby([trials[key] for key in STUDY_KEYS]).cumsum().to_numpy()
        calls, full = np.ceil(costs - ROUNDING).astype(int), (fidelity == 1).to_numpy()
        shape = len(tasks), len(optimizers), int(calls.max())
        place = (
            trials.groupby(TASK_KEYS, sort=False).ngroup().to_numpy(),
            pd.Index(optimizers).get_indexer(trials["optimizer"]),
            calls - 1,
        )
        losses, seconds = np.full(shape, np.nan), np.zeros(shape)
        several = results.experiment.objective.several
        own = 1 - (1 - trials[["loss", "loss_2"]]).clip(lower=0).prod(axis=1) if several else trials["loss"]
        at_full_size = tuple(index[full] for index in place)
        losses[at_full_size] = own[full]
        np.add.at(seconds, place, (trials["seconds"] + trials["overhead"]).to_numpy())
        worst = np.where(np.isfinite(losses), losses, -np.inf).max(axis=(1, 2), keepdims=True)
        worst = np.where(np.isfinite(worst), worst, 1.0)
        losses = np.minimum(losses, worst)
        progress = losses.copy()
        if several:
            progress[at_full_size] = _uncovered(trials[full])
        best = np.fmin.accumulate(np.fmin(progress, worst), axis=2)

        baseline = next((spec.shown for spec in results.experiment.optimizers if spec.name == "random"), None)
        # Without random search, each optimizer's first five calls stand in for random draws.
        draws = losses[:, :, :5] if baseline is None else losses[:, [optimizers.index(baseline)]]
        draws = np.where(np.isnan(draws).all(axis=(1, 2), keepdims=True), worst, draws)  # none was at full size
        least = best.min(axis=(1, 2), keepdims=True)
        span = np.nanmedian(draws, axis=(1, 2), keepdims=True) - least
        regret = np.where(span > 0, np.minimum((best - least) / np.where(span > 0, span, 1), 1), best > least)
        settled = int(np.isnan(losses).argmin(axis=2).max())
        axis = "Objective calls" if full.all() else "Cost, in calls on all rows"
        quantity = "1 - validation hypervolume" if several else "Best validation loss so far"
        return cls(tasks, optimizers, best, regret, seconds.cumsum(axis=2), baseline, settled, axis, quantity)

    def targets_reached(self) -> np.ndarray:
        return np.mean([self.regret <= target for target in TARGETS], axis=0)

    def ranks(self) -> np.ndarray:
        return rankdata(self.best.round(12), axis=1)

    def regret_by_time(self, points: int = 100) -> tuple[np.ndarray, np.ndarray]:
        """A grid of seconds, and the regret at each; it is 1 until the first trial has ended."""
        start, end = max(np.median(self.seconds[:, :, 0]), 1e-4), max(self.seconds.max(), 2e-4)
        grid = np.geomspace(start, end, points)
        regret = np.empty((*self.regret.shape[:2], points))
        for study in np.ndindex(*regret.shape[:2]):
            regret[study] = np.r_[1.0, self.regret[study]][np.searchsorted(self.seconds[study], grid, side="right")]
        return grid, regret

    def calls_to_match_baseline(self) -> pd.DataFrame | None:
        """How soon each optimizer has what random search has at the end of the budget."""
        if self.baseline is None:
            return None
        column = self.optimizers.index(self.baseline)
        matched = self.best <= self.best[:, [column], -1:] + 1e-12
        calls = np.where(matched.any(axis=2), matched.argmax(axis=2) + 1, np.inf)
        on_average = self.regret.mean(axis=0) <= self.regret[:, column, -1].mean() + 1e-12
        return pd.DataFrame(
            {
                "optimizer": self.optimizers,
                "calls_for_equal_mean_regret": np.where(on_average.any(axis=1), on_average.argmax(axis=1) + 1, np.inf),
                "median_calls_per_run": np.quantile(calls, 0.5, axis=0, method="inverted_cdf"),
                "share_of_runs_matched": matched.any(axis=2).mean(axis=0),
            }
        )
