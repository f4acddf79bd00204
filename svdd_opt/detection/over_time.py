"""One SVDD for each view of the recent past."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from svdd_opt.features.forecast import LAGS, Forecast, Past
from svdd_opt.features.views import VIEWS, Recent, make_views, usual_squares
from svdd_opt.models.svdd import SVDD
from svdd_opt.storage import State

MAX_SPAN = 1000
_RELATED_SENSORS = 100  # wider rows are forecast in groups of columns, since the cost grows with the square
_VIEW_ROWS = 400  # the views are smooth and nearly Gaussian, so a few rows and a wide kernel describe them
_LEAST_ROWS = 10
# The least deviation that each view is credited with. No plant repeats its training period more closely.
_FLOORS = {"step": 0.5, "mean": 0.3, "spread": 0.3, "motion": 0.3}
# How many times its spread so far a drifting sensor gets. Its pace will change, and that shows as errors that last.
_DRIFT_ROOM = {"step": 1.0, "mean": 3.0, "spread": 3.0, "motion": 1.0}


@dataclass
class Memory:
    """All that one stream of rows carries from a batch to the next."""

    pasts: list[Past]
    recent: Recent


class ViewModels(BaseEstimator):
    def __init__(self, span: int = 24) -> None:
        self.span = span

    @property
    def full_depth(self) -> int:
        """How many rows back the views look."""
        return LAGS + self.span - 1

    def _groups(self) -> list[slice]:
        size = -(-self.n_features_in_ // -(-self.n_features_in_ // _RELATED_SENSORS))
        return [slice(start, start + size) for start in range(0, self.n_features_in_, size)]

    def fit(self, X: np.ndarray, follows: np.ndarray, rows: np.ndarray, drifting: Sequence[int] = ()) -> Self:
        """Learn from `rows` of X, which has NaN for an absent reading. `drifting` has the sensors that drift."""
        self.n_features_in_ = X.shape[1]
        known = np.full(X.shape, np.nan)
        known[rows] = X[rows]
        self.forecasts_ = [Forecast().fit(known[:, group], follows, rows) for group in self._groups()]
        memory = self.new_memory()
        surprises, moves, depths = self._run(known, follows, memory)
        self.usual_ = np.array([usual_squares(surprises), usual_squares(moves)])
        deep = (rows[depths[rows] >= depth] for depth in (self.full_depth, LAGS))
        chosen = next((found for found in deep if len(found) >= _LEAST_ROWS), rows)
        chosen = chosen[np.linspace(0, len(chosen) - 1, min(len(chosen), _VIEW_ROWS)).astype(int)]
        views = make_views(surprises, moves, self.usual_, memory.recent, chosen, depths)
        self.centers_ = np.array([view.mean(axis=0) for view in views])
        deviations = [np.hypot(view.std(axis=0), _FLOORS[name]) for name, view in zip(VIEWS, views, strict=True)]
        self.scales_ = np.array(deviations) * np.sqrt(X.shape[1])
        self.scales_[:, list(drifting)] *= [[_DRIFT_ROOM[name]] for name in VIEWS]
        self.models_ = [SVDD(gamma=1.0, nu=0.8).fit(view) for view in self._scaled(views)]
        return self

    def new_memory(self) -> Memory:
        pasts = [Past.empty(forecast.n_features_in_) for forecast in self.forecasts_]
        return Memory(pasts, Recent.empty(self.span, self.n_features_in_))

    def _run(self, X: np.ndarray, follows: np.ndarray, memory: Memory) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parts = zip(self.forecasts_, self._groups(), memory.pasts, strict=True)
        results = [forecast.run(X[:, group], follows, past) for forecast, group, past in parts]
        if len(results) == 1:
            return results[0]
        surprises, moves, depths = zip(*results, strict=True)
        return np.hstack(surprises), np.hstack(moves), np.max(depths, axis=0)

    def _scaled(self, views: list[np.ndarray]) -> list[np.ndarray]:
        return [(view - center) / scale for view, center, scale in zip(views, self.centers_, self.scales_, strict=True)]

    def views(
        self, X: np.ndarray, follows: np.ndarray, memory: Memory, rows: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """The scaled views of those rows, and how many rows of past each has. `memory` moves on over all of X."""
        surprises, moves, depths = self._run(X, follows, memory)
        return self._scaled(make_views(surprises, moves, self.usual_, memory.recent, rows, depths)), depths[rows]

    def scores(self, views: list[np.ndarray]) -> np.ndarray:
        """Shape (rows, views); higher is more normal."""
        return np.column_stack([model.rank_scores(view) for model, view in zip(self.models_, views, strict=True)])

    @property
    def usual_moves(self) -> np.ndarray:
        """Each sensor's root mean square change from one row to the next, in its own units."""
        return np.concatenate([forecast.usual_move_ * forecast.scale_ for forecast in self.forecasts_])

    def write_state(self) -> dict[str, object]:
        return {name: getattr(self, f"{name}_") for name in ("forecasts", "usual", "centers", "scales", "models")}

    def read_state(self, state: State) -> None:
        count = self.n_features_in_
        self.forecasts_, self.models_ = state.each("forecasts", Forecast), state.each("models", SVDD)
        self.usual_, self.centers_ = state.array("usual", 2, count), state.array("centers", len(VIEWS), count)
        self.scales_ = state.array("scales", len(VIEWS), count, positive=True)
        widths = [forecast.n_features_in_ for forecast in self.forecasts_]
        if widths != [len(range(count)[group]) for group in self._groups()] or not 2 <= self.span <= MAX_SPAN:
            raise ValueError("the forecasts do not match the columns")
        if [model.n_features_in_ for model in self.models_] != [count] * len(VIEWS):
            raise ValueError("the views do not match the columns")
