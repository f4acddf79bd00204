"""The figures of a comparison."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from svdd_opt.comparison.curves import Curves
from svdd_opt.comparison.results import Results
from svdd_opt.comparison.statistics import Verdict
from svdd_opt.comparison.tasks import UNTUNED, model_space
from svdd_opt.reporting import style
from svdd_opt.search import Choice, Int

_MAX_PANELS = 36


def _panels(count: int, columns: int) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    picture = style.figure((max(6.4, 3.0 * columns), 0.9 + 2.3 * rows if count > 1 else 4.4))
    return picture, [style.axes(picture.add_subplot(rows, columns, number + 1)) for number in range(count)]


def _shared_legend(picture: Figure, ax: Any) -> None:
    picture.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)


def convergence(results: Results, curves: Curves) -> Figure:
    """A panel per data set and model: the median best loss over the seeds, in a band between the quartiles."""
    problems = list(curves.tasks.groupby(["dataset", "model"], sort=False))[:_MAX_PANELS]
    picture, axes = _panels(len(problems), 4 if len(problems) > 6 else 2 if len(problems) == 4 else 3)
    untuned = (
        results.scores[results.scores["optimizer"] == UNTUNED].groupby(["dataset", "model"])["validation"].median()
    )
    calls = np.arange(1, curves.best.shape[2] + 1)
    for ax, ((dataset, model), tasks) in zip(axes, problems, strict=True):
        low, middle, high = np.quantile(curves.best[tasks.index], [0.25, 0.5, 0.75], axis=0)
        for number, name in enumerate(curves.optimizers):
            ax.step(calls, middle[number], where="post", **style.line(number), label=style.text(name))
            ax.fill_between(
                calls, low[number], high[number], step="post", color=style.line(number)["color"], alpha=0.1, lw=0
            )
        plain_loss = 1 - untuned[dataset, model]
        ax.axhline(plain_loss, color=style.GREY, linewidth=1, label="untuned")
        # The first few calls are far worse than the rest, and would flatten them.
        bottom, top = low.min(), np.nanmax([high[:, len(calls) // 10 :].max(), min(plain_loss, high.max())])
        if top > bottom:
            ax.set_ylim(bottom - 0.05 * (top - bottom), top + 0.05 * (top - bottom))
        ax.set_title(
            style.text(dataset if len(results.experiment.models) == 1 else f"{dataset}, {model}"), fontsize="medium"
        )
    picture.supxlabel("Objective calls (line: median over seeds; band: quartiles)", fontsize="medium")
    picture.supylabel("Best validation loss so far", fontsize="medium")
    _shared_legend(picture, axes[0])
    return picture


def mean_curve(curves: Curves, x: np.ndarray, values: np.ndarray, xlabel: str, ylabel: str, log: str = "") -> Figure:
    """Mean of `values` (tasks, optimizers, len(x)) with its 95% interval. `log` names the axes on a log scale."""
    unit = "dataset" if curves.tasks["dataset"].nunique() > 1 else "seed"
    blocks = np.array([values[tasks.index].mean(axis=0) for _, tasks in curves.tasks.groupby(unit)])
    picture = style.figure()
    ax, mean = style.axes(picture.add_subplot()), blocks.mean(axis=0)
    # Resampling keeps the band within the values' own range, which a t interval on a few data sets would leave.
    draws = np.random.default_rng(0).multinomial(len(blocks), np.full(len(blocks), 1 / len(blocks)), 1000) / len(blocks)
    for number, name in enumerate(curves.optimizers):
        ax.plot(x, mean[number], **style.line(number), label=style.text(name))
        shown = slice(None, None, max(1, len(x) // 500))
        low, high = np.quantile(draws @ blocks[:, number, shown], [0.025, 0.975], axis=0)
        ax.fill_between(x[shown], low, high, color=style.line(number)["color"], alpha=0.12, linewidth=0)
    ax.set(xlabel=xlabel, ylabel=ylabel, xscale="log" if "x" in log else "linear")
    if "y" in log and (mean > 0).any():
        ax.set(yscale="log", ylim=(max(mean[mean > 0].min() / 2, 1e-4), 1.1))
    units = "data sets" if unit == "dataset" else "seeds"
    ax.set_title(f"Mean over {len(blocks)} {units}; band: 95% bootstrap interval", fontsize="medium")
    style.legend_below(ax, 4)
    return picture


def critical_difference(verdict: Verdict, optimizers: list[str]) -> Figure:
    from scikit_posthocs import critical_difference_diagram

    p_values = pd.DataFrame(1.0, index=optimizers, columns=optimizers)
    for pair in verdict.pairs[verdict.pairs["significant"]].itertuples():
        p_values.loc[pair.first, pair.second] = p_values.loc[pair.second, pair.first] = 0.0
    shown = {name: style.text(name) for name in optimizers}
    picture = style.figure((6.4, 1.6 + 0.25 * len(optimizers)))
    ax = picture.add_subplot()
    critical_difference_diagram(
        verdict.mean_ranks.rename(shown),
        p_values.rename(index=shown, columns=shown),
        ax=ax,
        label_fmt_left="{label} ({rank:.2f}) ",
        label_fmt_right=" ({rank:.2f}) {label}",
        color_palette={shown[name]: style.line(number)["color"] for number, name in enumerate(optimizers)},
        crossbar_props={"color": style.INK, "linewidth": 3},
    )
    ax.set_title(f"Mean rank by {verdict.score} score (1 is best)", fontsize="medium")
    return picture


def validation_against_test(results: Results) -> Figure:
    picture = style.figure()
    ax, summary = style.axes(picture.add_subplot()), results.summary()
    for number, name in enumerate([*results.optimizers, UNTUNED]):
        rows = summary[summary["optimizer"] == name]
        look = style.points(number) | ({"color": style.GREY, "marker": "X"} if name == UNTUNED else {}) | {"s": 30}
        gap = (rows["test"] - rows["validation"]).mean()
        ax.scatter(
            rows["validation"],
            rows["test"] - rows["validation"],
            **look,
            alpha=0.8,
            label=f"{style.text(name)}: {gap:+.4f}",
        )
    ax.axhline(0, **style.LIMIT)
    ax.set(xlabel="Validation score", ylabel="Test score minus validation score")
    ax.set_title("One point per data set and model; the legend has the mean gap", fontsize="medium")
    style.legend_below(ax)
    return picture


def where_searched(results: Results) -> Figure:
    """A panel per model and dimension: the share of each optimizer's calls in each part of its range."""
    models = results.experiment.models
    dimensions = [(spec.shown, *item) for spec in models for item in model_space(spec).items()][:_MAX_PANELS]
    picture, axes = _panels(len(dimensions), 2 if len(dimensions) == 4 else 3)
    for ax, (model, name, dimension) in zip(axes, dimensions, strict=True):
        trials = results.trials[results.trials["model"] == model]
        for number, optimizer in enumerate(results.optimizers):
            values = trials.loc[trials["optimizer"] == optimizer, f"param_{name}"].dropna()
            look, label = style.line(number), style.text(optimizer)
            if isinstance(dimension, Choice) or (isinstance(dimension, Int) and dimension.high - dimension.low < 12):
                options = list(
                    dimension.options if isinstance(dimension, Choice) else range(dimension.low, dimension.high + 1)
                )
                shares = [(values == option).sum() / max(len(values), 1) for option in options]
                width = 0.8 / len(results.optimizers)
                ax.bar(
                    np.arange(len(options)) - 0.4 + (number + 0.5) * width,
                    shares,
                    width,
                    color=look["color"],
                    label=label,
                )
                ax.set_xticks(
                    range(len(options)), map(style.text, options), rotation=25 if isinstance(options[0], str) else 0
                )
            else:
                edges = (np.geomspace if dimension.log else np.linspace)(dimension.low, dimension.high, 13)
                ax.stairs(
                    np.histogram(values.astype(float), edges)[0] / max(len(values), 1), edges, **look, label=label
                )
                ax.set_xscale("log" if dimension.log else "linear")
        ax.set_xlabel(style.text(name if len(models) == 1 else f"{name} ({model})"))
    picture.supylabel("Share of the calls", fontsize="medium")
    _shared_legend(picture, axes[0])
    return picture
