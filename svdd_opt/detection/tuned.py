"""TunedSVDD: from rows of normal readings to a detector with a known false-alarm rate."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from svdd_opt.checks import SettingError, check_count
from svdd_opt.data.times import Clock
from svdd_opt.detection import folds, recipe, sensitivity, settings, wording
from svdd_opt.detection.backtest import Backtest
from svdd_opt.detection.blend import Blend
from svdd_opt.detection.facts import Facts
from svdd_opt.detection.fitting import fit_and_backtest
from svdd_opt.detection.judging import Judge, Judged, parts_of
from svdd_opt.detection.limit import LimitedDetector
from svdd_opt.detection.normal_levels import NormalLevels
from svdd_opt.detection.over_time import ViewModels
from svdd_opt.detection.records import Record, later_record, training_record
from svdd_opt.detection.scorer import Scorer
from svdd_opt.detection.training_rows import Choices, TrainingRows
from svdd_opt.features.categories import Categories
from svdd_opt.features.gaps import GapFiller
from svdd_opt.features.preprocessing import Preprocessor
from svdd_opt.features.timeline import Pace
from svdd_opt.files import StrPath
from svdd_opt.models.svdd import SVDD
from svdd_opt.progress import stage
from svdd_opt.search import Study, Trial
from svdd_opt.search.optimizers import Optimizer
from svdd_opt.search.selection import cost
from svdd_opt.search.space import SpaceLike
from svdd_opt.storage import State

if TYPE_CHECKING:
    from distributed import Client

Rows: TypeAlias = ArrayLike | pd.DataFrame | Record


class LeftOutWarning(UserWarning):
    """Some rows could not be used."""


def _run(study: Study, budget: int, callback: Callable[[Trial], None] | None, client: "Client | None") -> Study:
    def report(trial: Trial) -> None:
        advance(trial.fidelity)
        if callback is not None:
            callback(trial)

    with stage("Searching", budget, "trials", cost(study.recorded)) as advance:
        return study.run(budget, callback=report, client=client)


class TunedSVDD(LimitedDetector):
    """Search SVDD's scaling and kernel parameters, refit, and set the alarm limit from held-out scores.

    X is an array of readings, or a DataFrame, which may also hold time stamps (a column or the index) and text
    categories. NaN marks an absent reading.

    Parameters
    ----------
    optimizer, optimizer_options, n_trials, random_state, path : the `Study`; `path` is a folder to keep it in.
    false_alarm_rate : the share of fresh normal rows that may alarm. `set_params` moves it without refitting.
    dynamic : whether a row is also judged by its recent past. "auto": if the rows carry time stamps that run forward.
        True takes rows without time stamps as consecutive.
    trust_all : take every training row as normal, however far out it lies.
    categories : text columns to learn from in any case. Others are learnt from if they explain some reading.
    kernel, pca : as in `SVDD` and `Preprocessor`. A list of kernel names is searched.
    space : replaces the default space. `bounds` overrides single dimensions, as in `default_space`. The kernel sees
        rows with a total variance of 1, so gamma is relative to the data's spread.
    metric, cv : as in `ModelObjective`. A given `cv` serves the search and the limit; a number means contiguous folds.
    normal_label : the label of normal rows, where `y` leaves that open.
    max_rows : the most rows to fit on. With more, the limit is set from the others.

    Attributes
    ----------
    best_params_, study_ : the search's result. A saved model keeps the former only.
    preprocessor_, model_ : the fitted `Preprocessor` and SVDD for the row itself.
    dynamic_ : whether it judges rows by their past.
    foreign_rows_ : positions in X of the rows that count for neither the fit nor the limit.
    offset_, calibration_scores_, promise_ : the limit, the sorted scores that set it, and the rate to expect.
    notes_ : sentences on what was done with the rows.
    """

    def __init__(
        self,
        optimizer: str | Optimizer = "tpe",
        n_trials: int = 40,
        false_alarm_rate: float = 0.05,
        random_state: int | np.random.RandomState | None = 0,
        *,
        dynamic: bool | str = "auto",
        trust_all: bool = False,
        categories: Sequence[str] = (),
        kernel: recipe.Kernels = "gaussian",
        pca: float | None = None,
        space: SpaceLike | None = None,
        bounds: Mapping[str, object] | None = None,
        metric: str | Callable[..., float] = "roc_auc",
        cv: object = None,
        path: StrPath | None = None,
        optimizer_options: Mapping[str, object] | None = None,
        normal_label: object = None,
        max_rows: int = 10_000,
    ) -> None:
        self.optimizer = optimizer
        self.n_trials = n_trials
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state
        self.dynamic = dynamic
        self.trust_all = trust_all
        self.categories = categories
        self.kernel = kernel
        self.pca = pca
        self.space = space
        self.bounds = bounds
        self.metric = metric
        self.cv = cv
        self.path = path
        self.optimizer_options = optimizer_options
        self.normal_label = normal_label
        self.max_rows = max_rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _choices(self) -> Choices:
        self._rate()
        if not (isinstance(self.dynamic, bool | np.bool_) or self.dynamic == "auto"):
            raise SettingError(f'dynamic must be "auto", True or False, got {self.dynamic!r}.')
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        dynamic = "auto" if self.dynamic == "auto" else bool(self.dynamic)
        forced = [self.categories] if isinstance(self.categories, str) else list(self.categories)
        limits = check_count("max_rows", self.max_rows, 10), check_count("random_state", seed, 0)
        return Choices(dynamic, bool(self.trust_all), forced, self.normal_label, self.cv, *limits)

    def fit(
        self,
        X: Rows,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        callback: Callable[[Trial], None] | None = None,
        client: "Client | None" = None,
        before_search: Callable[[Study], None] | None = None,
    ) -> Self:
        """X is mostly normal; y may label some anomalies.

        `callback` and a Dask `client` go to `Study.run`. `before_search` gets the study once all input is checked.
        """
        choices = self._choices()
        for name in ("calibration_scores_", "feature_names_in_", "schema_"):  # until the end it counts as not fitted
            self.__dict__.pop(name, None)
        record = training_record(self, X)
        with stage("Examining the rows"):
            rows = TrainingRows.of(record, y, sample_weight, choices)
        if rows.facts.too_empty:
            warnings.warn(wording.too_empty(rows.facts), LeftOutWarning, stacklevel=2)

        pipeline = recipe.pipeline(self.kernel, self.pca, rows.facts.ordered)
        for_rows, objective = recipe.objectives(pipeline, rows, self.metric, choices.seed)
        width, known = record.values.shape[1], len(rows.labelled)
        space = recipe.space(
            self.kernel, width, known, self.space, self.bounds or {}, rows.dynamic, bool(rows.facts.drifting)
        )
        study = Study(objective, space, self.optimizer, choices.seed, self.path, self.optimizer_options)
        if before_search is not None:
            objective.check_values(space)
            before_search(study)
        self.study_ = _run(study, self.n_trials, callback, client)
        self.best_params_ = study.best.params

        judge, backtest = fit_and_backtest(rows, for_rows.configured, self.best_params_, choices.max_rows, choices.seed)
        self.judge_ = replace(judge, needs_stamps=choices.dynamic is not True)
        self._remember(record, rows)
        return self._set_limit(backtest)

    def _remember(self, record: Record, rows: TrainingRows) -> None:
        """What the summary, `sensitivity` and the monitor need to know of the training rows."""
        self.n_features_in_ = record.values.shape[1] + len(rows.categories.names)
        if record.names is not None:
            self.feature_names_in_ = np.array([*record.names, *rows.categories.names], dtype=object)
        self.facts_: Facts | None = rows.facts
        self.earlier_notes_: list[str] = []
        self.foreign_rows_, self.foreign_scores_ = rows.examined[rows.foreign], np.empty(0)
        if len(rows.foreign):
            self.foreign_scores_ = self.judge_.alone(self.judge_.scorer.row_scores(rows.course.filled[rows.foreign]))
        self.sample_, self.sample_follows_ = sensitivity.sample_of(rows.course, rows.normal, rows.dynamic)
        self.levels_: NormalLevels | None = NormalLevels.of(rows.course.filled[rows.normal])

    @property
    def preprocessor_(self) -> Preprocessor:
        return self.judge_.scorer.preprocessor

    @property
    def model_(self) -> SVDD:
        return self.judge_.scorer.model

    @property
    def dynamic_(self) -> bool:
        return self.judge_.blend is not None

    @property
    def lingering_rows(self) -> int:
        views, blend = self.judge_.scorer.views, self.judge_.blend
        return 0 if views is None or blend is None else views.full_depth + blend.smoothing - 1

    @property
    def normal_label_(self) -> str | None:
        return None if self.facts_ is None else self.facts_.normal_label

    @property
    def notes_(self) -> list[str]:
        return wording.notes(self)

    @property
    def category_names(self) -> list[str]:
        return [] if self.judge_.categories is None else self.judge_.categories.names

    @property
    def reading_names(self) -> list[str] | None:
        """None if it was fitted on an array."""
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else list(names[: self.preprocessor_.n_features_in_])

    def wrapped(self) -> SVDD:
        return self.model_

    def record(self, X: Rows, clock: Clock | None = None) -> Record:
        """X, checked against what the detector was fitted on."""
        check_is_fitted(self)
        return later_record(
            self, X, self.reading_names, self.category_names, (clock or Clock()) if self.dynamic_ else clock
        )

    def _judged(self, X: Rows) -> Iterator[Judged]:
        record = self.record(X)
        stream = self.judge_.new_stream()
        return (self.judge_.judge(part, stream) for part in parts_of(record) if len(part))

    def score_samples(self, X: Rows) -> np.ndarray:
        """Higher is more normal, and the order holds at any distance.

        A row with under half of its readings, or with a category that training never saw, scores -inf.
        """
        return np.concatenate([np.empty(0), *(judged.scores for judged in self._judged(X))])

    def explain(self, X: Rows) -> np.ndarray | pd.DataFrame:
        """Each column's share of a row's departure from normal: (n, n_features), rows summing to 1.

        A DataFrame if the detector was fitted on one. Absent readings have no share, unless the row lacks most.
        """
        parts = [self.judge_.shares(judged, np.arange(len(judged.scores))) for judged in self._judged(X)]
        shares = np.vstack([np.empty((0, self.n_features_in_)), *parts])
        if self.reading_names is None:
            return shares
        return pd.DataFrame(shares, X.index if isinstance(X, pd.DataFrame) else None, self.feature_names_in_)

    def calibrate(self, X_normal: Rows) -> Self:
        """Set the limit and the p-values from a separate run of normal rows. The models stay as they are."""
        parts = [
            (judged.looks.scores, judged.looks.depths, np.isfinite(judged.scores)) for judged in self._judged(X_normal)
        ]
        if not any(part[2].any() for part in parts):
            raise ValueError("No calibration row can be judged: each lacks most readings, or has an unknown category.")
        looks, depths, usable = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
        if not usable.all():
            warnings.warn(wording.unjudged(int((~usable).sum())), LeftOutWarning, stacklevel=2)
        scores = looks[usable, 0]
        if (blend := self.judge_.blend) is not None:
            scores = blend.align(looks[usable], depths[usable]).apply(looks, depths, blend.new_memory())[usable]
        ordered = self.dynamic_ or folds.is_ordered(scores[:, None])
        drifts = self.facts_ is not None and bool(self.facts_.drifting)
        return self._set_limit(Backtest.of(folds.blocks(scores, ordered), "separate run", ordered, drifts=drifts))

    def least_shifts(self) -> pd.DataFrame:
        """Per reading and in its own units, the least shift `down` and `up` that makes half of the normal rows alarm.

        For a dynamic detector it is a shift that lasts. It follows the present limit.
        """
        limit, judge = self.offset_, self.judge_
        if (filler := judge.filler) is None:
            raise ValueError("This model is from svdd_opt 0.1.0, and holds no sample of normal rows. Tune it again.")
        judge = replace(judge, scorer=sensitivity.unaware_of(judge.scorer, self.sample_))
        settling = 0 if judge.scorer.views is None else judge.scorer.views.full_depth
        shifts = sensitivity.least_shifts(
            lambda course: judge.scores_of(course) < limit,
            self.sample_,
            self.sample_follows_,
            filler.scale_,
            settling,
        )
        return pd.DataFrame(shifts.T, self.reading_names, ["down", "up"])

    def sensitivity(self) -> np.ndarray | pd.Series:
        """Per reading and in its own units, the least shift that makes half of the normal rows alarm, up or down.

        A Series if the detector was fitted on a DataFrame.
        """
        larger = self.least_shifts().max(axis=1)
        return larger.to_numpy() if self.reading_names is None else larger

    def write_params(self) -> dict[str, Any]:
        return settings.write_settings(self.get_params(deep=False))

    @classmethod
    def read_params(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return settings.read_settings(stored)

    def write_state(self) -> dict[str, object]:
        judge = self.judge_
        return (
            super().write_state()
            | vars(judge.scorer)
            | {
                "categories": judge.categories,
                "filler": judge.filler,
                "blend": judge.blend,
                "pace": judge.pace and np.array(astuple(judge.pace)),
                "needs_stamps": judge.needs_stamps,
                "best_params": self.best_params_,
                "facts": self.facts_ and asdict(self.facts_),
                "earlier_notes": self.earlier_notes_,
                "foreign_rows": self.foreign_rows_,
                "foreign_scores": self.foreign_scores_,
                "sample": self.sample_,
                "sample_follows": self.sample_follows_,
                "levels": self.levels_ and vars(self.levels_),
            }
        )

    def read_state(self, state: State) -> None:
        super().read_state(state)
        step = state.step("preprocessor", Preprocessor)
        width = step.n_features_in_
        model = state.step("model", SVDD, width if step.rotation_ is None else step.rotation_.shape[1])
        views = state.step("views", ViewModels, width) if state.has("views") or state.has("blend") else None
        self.judge_ = Judge(
            Scorer(step, model, views),
            state.step("categories", Categories, width) if state.has("categories") else None,
            state.step("filler", GapFiller, width) if state.has("filler") else None,
            None if views is None else state.step("blend", Blend, 1 + len(views.models_)),
            Pace(*state.array("pace", 2).tolist()) if state.has("pace") else None,
            state.of("needs_stamps", bool),
        )
        if self.n_features_in_ != width + len(self.category_names):
            raise ValueError("the columns do not match the model")
        self.best_params_, self.earlier_notes_ = state.of("best_params", dict), state.each("earlier_notes", str)
        self.facts_ = Facts.read(state.of("facts", dict)) if state.has("facts") else None
        self.foreign_rows_ = state.positions("foreign_rows", 2**62)
        self.foreign_scores_ = state.array("foreign_scores", len(self.foreign_rows_), infinite=True)
        self.sample_ = state.array("sample", None, width) if state.has("filler") else np.empty((0, width))
        self.sample_follows_ = state.array("sample_follows", len(self.sample_)).astype(bool)
        self.levels_ = NormalLevels.read(State(state.of("levels", dict)), width) if state.has("levels") else None
