"""How the searches progress: best so far, normalised regret, targets reached and ranks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from svdd_opt.comparison.results import Results
from svdd_opt.comparison.tasks import TASK_KEYS

TARGETS = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01)  # levels of normalised regret


@dataclass(frozen=True)
class Curves:
    """Arrays of shape (tasks, optimizers, calls). A study that ended early keeps its last value."""

    tasks: pd.DataFrame
    optimizers: list[str]
    best: np.ndarray  # the least loss so far; before the first success, the task's worst loss
    regret: np.ndarray
    seconds: np.ndarray  # in the objective and the optimizer, so far
    baseline: str | None  # the optimizer that is random search

    @classmethod
    def of(cls, results: Results) -> "Curves":
        trials, optimizers = results.trials, results.optimizers
        tasks = trials[TASK_KEYS].drop_duplicates().reset_index(drop=True)
        shape = len(tasks), len(optimizers), int(trials["number"].max()) + 1
        place = (
            trials.groupby(TASK_KEYS, sort=False).ngroup().to_numpy(),
            pd.Index(optimizers).get_indexer(trials["optimizer"]),
            trials["number"].to_numpy(),
        )
        losses, seconds = np.full(shape, np.nan), np.zeros(shape)
        losses[place], seconds[place] = trials["loss"], trials["seconds"] + trials["overhead"]
        worst = np.where(np.isfinite(losses), losses, -np.inf).max(axis=(1, 2), keepdims=True)
        losses = np.minimum(losses, np.where(np.isfinite(worst), worst, 1.0))
        best = np.fmin.accumulate(losses, axis=2)

        baseline = next((spec.shown for spec in results.experiment.optimizers if spec.name == "random"), None)
        # Without random search, each optimizer's first five calls stand in for random draws.
        draws = losses[:, :, :5] if baseline is None else losses[:, [optimizers.index(baseline)]]
        least = best.min(axis=(1, 2), keepdims=True)
        span = np.nanmedian(draws, axis=(1, 2), keepdims=True) - least
        regret = np.where(span > 0, np.minimum((best - least) / np.where(span > 0, span, 1), 1), best > least)
        return cls(tasks, optimizers, best, regret, seconds.cumsum(axis=2), baseline)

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
