"""A comparison's results in sentences, for the terminal and the page."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from svdd_opt.comparison.results import Results
from svdd_opt.comparison.tasks import UNTUNED
from svdd_opt.models.linear_svm import LinearSVM
from svdd_opt.tuning.feature_weights import is_weight, weight_shares

_NAMED_WEIGHTS = 6


def _studies(results: Results) -> pd.DataFrame:
    return results.scores[results.scores["optimizer"] != UNTUNED]


def calls(results: Results) -> str:
    """The calls that were really made."""
    if "fidelity" in results.trials:
        return f"the cost of {results.experiment.budget:,} calls on all rows"
    fewest, most = _studies(results)["trials"].agg(["min", "max"])
    return f"{fewest:,} calls" if fewest == most else f"{fewest:,} to {most:,} calls"


def heading(results: Results) -> str:
    experiment = results.experiment
    return f"Mean {experiment.objective.shown} over {len(experiment.seeds)} seed(s), {calls(results)} each:"


def endings(results: Results) -> list[str]:
    studies, sentences = _studies(results), []
    if cut_short := (studies["ended"] == "time_limit").sum():
        sentences.append(f"The time limit ended {cut_short} studies early, so their calls are not equal.")
    for name, early in studies[studies["ended"] == "optimizer"].groupby("optimizer", sort=False)["trials"]:
        sentences.append(
            f"{name} finished early by itself in {len(early)} of its {(studies['optimizer'] == name).sum()} studies, "
            f"after a median of {early.median():.0f} of the {results.experiment.budget:,} calls."
        )
    if results.left_out:
        sentences.append(f"{len(results.left_out)} stored studies of earlier runs are not part of this experiment.")
    return sentences


def at_the_limit(results: Results) -> list[str]:
    """False alarms and detection, per model."""
    sentences = []
    for model, rows in _studies(results).groupby("model", sort=False):
        alarms, detection = rows["false_alarm_rate"].mean(), rows["detection"].mean()
        if not np.isnan(alarms):
            whose = "Winners" if len(results.models) == 1 else f"The winners of {model}"
            found = "" if np.isnan(detection) else f" and detect {detection:.0%} of the anomalies"
            sentences.append(f"{whose} raise {alarms:.1%} false alarms{found}.")
    return sentences


def headline(results: Results) -> str:
    verdicts = [results.verdict().sentence] if len(results.optimizers) > 1 or len(results.models) == 1 else []
    if len(results.models) > 1:
        return " ".join([*verdicts, results.verdict(of="model").sentence, *endings(results)])
    return " ".join([*verdicts, *endings(results), *at_the_limit(results)])


def about_winner(results: Results, row: pd.Series, model: BaseEstimator) -> str:
    params = ", ".join(
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in row["params"].items()
        if not is_weight(name)
    )
    lines = [f"The winner of {row.dataset}, {row.model}, {row.optimizer}, seed {row.seed}: {params or 'defaults'}."]
    if shares := list(weight_shares(row["params"]).items()):
        rest = f"; {len(shares) - _NAMED_WEIGHTS} more share the rest" if len(shares) > _NAMED_WEIGHTS else ""
        lines.append(
            f"Feature weights: {', '.join(f'{name} {share:.0%}' for name, share in shares[:_NAMED_WEIGHTS])}{rest}."
        )
    objective = results.experiment.objective
    measured = f"its front's {objective.shown}" if objective.several else objective.shown
    figures = [f"{measured} {row['test']:.4f}"] if pd.notna(row["test"]) else []
    figures += [
        f"{words} {row[name]:.1%}"
        for name, words in (("false_alarm_rate", "false alarms"), ("detection", "detection"))
        if pd.notna(row[name])
    ]
    lines += [f"On the test rows: {', '.join(figures)}."] if figures else []
    if isinstance(model, LinearSVM):
        names = getattr(model, "feature_names_in_", [f"x{number + 1}" for number in range(model.n_features_in_)])
        for label, weights, intercept in zip(
            model.classes_[-len(model.coef_) :], model.coef_, model.intercept_, strict=True
        ):
            terms = " ".join(f"{weight:+.6g} * {name}" for weight, name in zip(weights, names, strict=True))
            lines.append(f"Hyperplane, positive for the class {label}: {intercept:.6g} {terms}")
    return "\n".join(lines)
