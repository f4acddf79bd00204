"""A study's row of scores: the one choice that validation made, measured on the untouched test rows."""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from svdd_opt.comparison.plan import Plan, Problem
from svdd_opt.comparison.tasks import STUDY_KEYS, UNTUNED, Job
from svdd_opt.comparison.winners import winner
from svdd_opt.models.detectors import last_step, support_share
from svdd_opt.search import Trial
from svdd_opt.search.outcomes import call_objective
from svdd_opt.search.selection import front, hypervolume, losses_of
from svdd_opt.search.space import Params
from svdd_opt.tuning.metrics import METRICS, Metric, find_metric
from svdd_opt.tuning.scoring import Scoring

Scores = dict[str, Any]

AT_THE_LIMIT = ["false_alarm_rate", "detection", "support_share"]
FIGURES = [*AT_THE_LIMIT, *METRICS]  # of the winner as `Results.model` returns it
LESS_IS_BETTER = ("false_alarm_rate", "support_share")
MEASURED = [*STUDY_KEYS, "validation", "test", *FIGURES]
BOOKKEEPING = ["trials", "failed", "ended", "params"]
COLUMNS = [*MEASURED, *BOOKKEEPING]


def final_scores(plan: Plan, job: Job, problem: Problem, trials: list[Trial], ended: str | None) -> Scores:
    """The untuned model has no trials. A figure that cannot be had is None.

    With two metrics, `validation` and `test` are the front's hypervolumes, and the winner has the least sum of losses.
    """
    candidates = trials
    if job.optimizer == UNTUNED:
        outcome = call_objective(problem.objective, {})
        candidates = [Trial(0, {}, outcome.loss, outcome.error, values=outcome.values)]
    best = front([trial for trial in candidates if trial.fidelity == 1])
    stored = min(best, key=lambda trial: sum(losses_of(trial)), default=candidates[0]).params
    validation = merit([losses_of(trial) for trial in best])
    figures = dict.fromkeys(["test", *FIGURES, *plan.own.metrics], math.nan)
    if best:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Too few rows")  # the false alarms are measured, and shown
            figures |= _figures(plan, problem, problem.space.from_stored(stored))
            if len(best[0].values or ()) > 1 and math.isfinite(figures["test"]):
                figures["test"] = merit([_test_losses(problem, trial) for trial in best])
    return vars(job.task) | {
        "optimizer": job.optimizer,
        **{
            name: value if math.isfinite(value) else None
            for name, value in ({"validation": validation} | figures).items()
        },
        "trials": len(trials),
        "failed": sum(trial.error is not None for trial in trials),
        "ended": ended,
        "params": stored,
    }


def merit(losses: list[tuple[float, ...]]) -> float:
    """Of a front: 1 minus its loss or, with two, the share of the unit square of losses that it dominates."""
    if not losses:
        return math.nan
    return 1 - losses[0][0] if len(losses[0]) == 1 else hypervolume(losses, [1.0] * len(losses[0]))


def _test_losses(problem: Problem, trial: Trial) -> tuple[float, ...]:
    objective = problem.objective

    def losses(params: Params) -> list[float]:
        assert problem.y_test is not None
        model = objective.fit(params, np.arange(len(problem.train)))
        return [1 - scoring.score(model, problem.X_test, problem.y_test) for scoring in objective.scorings]

    return call_objective(losses, problem.space.from_stored(trial.params)).values or (1.0,) * len(objective.scorings)


def _figures(plan: Plan, problem: Problem, params: Params) -> dict[str, float]:
    objective, X, y, rows = problem.objective, problem.X_test, problem.y_test, np.arange(len(problem.train))

    @cache
    def fitted() -> BaseEstimator:
        return objective.fit(params, rows)

    @cache
    def final() -> BaseEstimator:
        return winner(objective, params, rows, plan.experiment.false_alarm_rate) if objective.is_detector else fitted()

    # A classifier's metrics take the last class as the positive one, so signs become 1 for an anomaly.
    flipped = problem.data.signed and not objective.is_detector and -1 in objective.y

    @cache
    def output(needs: str) -> np.ndarray:
        if objective.is_detector and needs == "scores":
            return -final().score_samples(X)
        given = Scoring(METRICS["roc_auc" if needs == "scores" else "f1"], objective.scoring.classes).output(final(), X)
        return -given if flipped else given

    def measure(metric: Metric) -> float:
        assert y is not None
        scoring = Scoring(metric, objective.scoring.classes)
        if metric.custom:
            return scoring.score(final(), X, y)
        return scoring.measure(-y if flipped else y, output(metric.needs), np.ones(len(y)))

    def alarms(sign: int) -> float:
        assert problem.data.y is not None
        chosen = (output("predictions") == 1)[problem.data.y[problem.test] == sign]
        return chosen.mean() if len(chosen) else math.nan

    def support() -> float:
        if objective.is_detector:
            return support_share(fitted())
        return len(last_step(fitted()).support_) / len(rows)

    figures = {"support_share": _attempt(support)}
    if problem.data.signed:
        figures |= {"false_alarm_rate": _attempt(alarms, 1), "detection": _attempt(alarms, -1)}
    if y is not None and len(np.unique(y)) > 1:
        named = METRICS if objective.is_detector or is_classifier(objective.estimator) else {}
        metrics = named | {name: find_metric(function) for name, function in plan.own.metrics.items()}
        figures |= {name: _attempt(measure, metric) for name, metric in metrics.items()}
        figures["test"] = _attempt(lambda: objective.score(fitted(), X, y))
    return figures


def _attempt(function: Callable[..., float], *arguments: object) -> float:
    """A winner that cannot be refitted, or lacks a figure, must not cost the other results: that gives infinity."""
    return call_objective(lambda _: function(*arguments), {})[0]
