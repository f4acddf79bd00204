"""The figures of a comparison. Each takes its `Results` and an optional axes, and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from svdd_opt.checks import check_choice
from svdd_opt.comparison.curves import Curves
from svdd_opt.comparison.results import Results
from svdd_opt.comparison.tasks import UNTUNED, Task
from svdd_opt.reporting import style
from svdd_opt.reporting.study_plots import draw_shares
from svdd_opt.search import Choice, Int
from svdd_opt.tuning.metrics import SHARES

_MOST_BANDS = 5  # more would hide the lines
_BINS = 12


def _legend(ax: Axes) -> None:
    longest = max(map(len, ax.get_legend_handles_labels()[1]))
    style.legend_below(ax, 4 if longest <= 12 else 3 if longest <= 20 else 2 if longest <= 34 else 1)


def plot_best_losses(
    results: Results, dataset: str | None = None, model: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """On one data set: the median best loss over the seeds and, for up to five optimizers, its quartiles."""
    task = results.task(dataset, results.experiment.seeds[0], model)
    curves = Curves.of(results)
    ax = draw_best_losses(results, curves, task.dataset, task.model, ax)
    ax.set(xlabel=curves.axis, ylabel=curves.quantity)
    _legend(ax)
    return ax


def draw_best_losses(results: Results, curves: Curves, dataset: str, model: str, ax: Axes | None) -> Axes:
    ax, scores, count = style.axes(ax), results.scores, len(curves.optimizers)
    chosen = (curves.tasks["dataset"] == dataset) & (curves.tasks["model"] == model)
    low, middle, high = np.quantile(curves.best[chosen], [0.25, 0.5, 0.75], axis=0)
    calls = np.arange(1, curves.best.shape[2] + 1)
    for number, name in enumerate(curves.optimizers):
        look = style.rival(number, count)
        ax.step(calls, middle[number], where="post", **look, label=style.text(name))
        if count <= _MOST_BANDS:
            ax.fill_between(calls, low[number], high[number], step="post", color=look["color"], alpha=0.1, lw=0)
    untuned = scores[(scores["dataset"] == dataset) & (scores["model"] == model) & (scores["optimizer"] == UNTUNED)]
    plain_loss = 1 - untuned["validation"].median()
    ax.axhline(plain_loss, color=style.GREY, linewidth=1, label="untuned")
    # The first few calls are far worse than the rest, and would flatten them.
    early, later = (max(len(calls) // part, curves.settled) for part in (10, 3))
    if count > _MOST_BANDS:
        bottom, top = middle.min(), np.median(middle[:, early])
        top = max(top, middle[:, later:].max())
    else:
        bottom, top = low.min(), np.nanmax([high[:, early:].max(), min(plain_loss, high.max())])
    if top > bottom:
        ax.set_ylim(bottom - 0.05 * (top - bottom), top + 0.05 * (top - bottom))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_title(problem_title(results, dataset, model), fontsize="medium")
    return ax


def _mean_curve(curves: Curves, values: np.ndarray, ylabel: str, ax: Axes | None, x: np.ndarray | None = None) -> Axes:
    """The mean of `values` (tasks, optimizers, points) against the calls, or against the seconds `x`."""
    unit = "dataset" if curves.tasks["dataset"].nunique() > 1 else "seed"
    blocks = np.array([values[tasks.index].mean(axis=0) for _, tasks in curves.tasks.groupby(unit)])
    ax, mean, count = style.axes(ax), blocks.mean(axis=0), len(curves.optimizers)
    ax.set(xlabel=curves.axis if x is None else "Seconds", ylabel=ylabel, xscale="linear" if x is None else "log")
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    x = np.arange(1, values.shape[2] + 1) if x is None else x
    # Resampling keeps the band within the values' own range, which a t interval on a few data sets would leave.
    draws = np.random.default_rng(0).multinomial(len(blocks), np.full(len(blocks), 1 / len(blocks)), 1000) / len(blocks)
    for number, name in enumerate(curves.optimizers):
        look = style.rival(number, count)
        ax.plot(x, mean[number], **look, label=style.text(name))
        if count <= _MOST_BANDS:
            shown = slice(None, None, max(1, len(x) // 500))
            low, high = np.quantile(draws @ blocks[:, number, shown], [0.025, 0.975], axis=0)
            ax.fill_between(x[shown], low, high, color=look["color"], alpha=0.12, linewidth=0)
    band = "; band: 95% bootstrap interval" if count <= _MOST_BANDS else ""
    ax.set_title(f"Mean over {len(blocks)} {'data sets' if unit == 'dataset' else 'seeds'}{band}", fontsize="medium")
    if count <= _MOST_BANDS:
        _legend(ax)
    else:  # beside the lines, in the order in which they end
        lines = [ax.lines[number - count] for number in np.argsort(-mean[:, -1], kind="stable")]
        names = [style.text(line.get_label(), 24) for line in lines]
        ax.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def plot_regret(results: Results, by: str = "calls", *, ax: Axes | None = None) -> Axes:
    """Mean normalised regret against "calls" or "seconds"."""
    curves = Curves.of(results)
    x, regret = (
        (None, curves.regret) if check_choice("axis", by, ("calls", "seconds")) == "calls" else curves.regret_by_time()
    )
    ax, mean = _mean_curve(curves, regret, "Normalised regret", ax, x), regret.mean(axis=0)
    if (mean > 0).any():
        ax.set(yscale="log", ylim=(max(mean[mean > 0].min() / 1.4, 1e-4), 1.1))
    return ax


def plot_targets(results: Results, *, ax: Axes | None = None) -> Axes:
    """The share of the regret targets that each optimizer has reached, against the calls."""
    curves = Curves.of(results)
    return _mean_curve(curves, curves.targets_reached(), "Share of targets reached", ax)


def plot_ranks(results: Results, *, ax: Axes | None = None) -> Axes:
    """The mean rank by best loss so far, against the calls; in shades for many optimizers, whose lines would tangle."""
    curves = Curves.of(results)
    if len(curves.optimizers) <= _MOST_BANDS:
        return _mean_curve(curves, curves.ranks(), "Rank (1 is best)", ax)
    ax, ranks = style.axes(ax), curves.ranks().mean(axis=0)
    order = np.argsort(ranks[:, -1], kind="stable")
    extent = 0.5, ranks.shape[1] + 0.5, len(order) - 0.5, -0.5
    shades = ax.imshow(ranks[order], cmap=style.SHADES, aspect="auto", extent=extent, interpolation="nearest")
    ax.figure.colorbar(shades, ax=ax, label="Mean rank (1 is best)").ax.invert_yaxis()
    ax.grid(False)
    _label_rows(ax, [curves.optimizers[number] for number in order])
    ax.set_xlabel(curves.axis)
    return ax


def _label_rows(ax: Axes, names: list[str]) -> None:
    """One row each, the first on top."""
    ax.set_yticks(range(len(names)), [style.text(name, 30) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)


def plot_critical_difference(
    results: Results, score: str | None = None, of: str = "optimizer", *, ax: Axes | None = None
) -> Axes:
    """The mean ranks of the optimizers, or of the models. A bar joins those that do not differ significantly.

    With a focus only its pairs are tested, and the rivals that differ from it are marked.
    """
    verdict, ax = results.verdict(score, of), style.axes(ax)
    names, ranks = list(verdict.mean_ranks.index), verdict.mean_ranks
    differing = verdict.pairs[verdict.pairs["significant"]]
    if verdict.focus is None and ranks.nunique() > 1:
        from scikit_posthocs import critical_difference_diagram

        p_values = pd.DataFrame(1.0, index=names, columns=names)
        for pair in differing.itertuples():
            p_values.loc[pair.first, pair.second] = p_values.loc[pair.second, pair.first] = 0.0
        shown = {name: style.text(name) for name in names}
        order = results.optimizers if of == "optimizer" else results.models
        ax.grid(False)
        ax.spines["top"].set_visible(True)
        critical_difference_diagram(
            ranks.rename(shown),
            p_values.rename(index=shown, columns=shown),
            ax=ax,
            label_fmt_left="{label} ({rank:.2f}) ",
            label_fmt_right=" ({rank:.2f}) {label}",
            color_palette={shown[name]: style.line(number)["color"] for number, name in enumerate(order)},
            crossbar_props={"color": style.INK, "linewidth": 3},
        )
    else:
        focus = verdict.focus or names[0]
        kinds = np.where(ranks.index == focus, 0, np.where(ranks.index.isin(differing["second"]), 1, 2))
        for kind, words in enumerate([style.text(focus), "differs significantly", "does not"]):
            look = style.points(kind)
            look.update(s=45, color=style.GREY if kind == 2 else look["color"])
            ax.scatter(ranks[kinds == kind], np.flatnonzero(kinds == kind), **look, label=words, zorder=3)
        ax.axvline(ranks[focus], **style.LIMIT)
        ax.set_xlim(0.8, len(names) + 0.2)
        _label_rows(ax, names)
        style.legend_below(ax)
    ax.set_title(f"Mean rank by {style.text(verdict.score)} score (1 is best)", fontsize="medium")
    return ax


def _strips(ax: Axes, groups: dict[str, pd.Series], each: str) -> None:
    """A row of points for each group, with its mean."""
    for number, values in enumerate(groups.values()):
        heights = number + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
        ax.scatter(values, heights, **style.NORMAL, alpha=0.6, label=None if number else each)
    means = [values.mean() for values in groups.values()]
    ax.scatter(means, range(len(groups)), color=style.VERMILION, marker="D", s=30, label="mean", zorder=3)
    _label_rows(ax, list(groups))


def plot_validation_gap(results: Results, *, ax: Axes | None = None) -> Axes:
    """How much of its validation score each optimizer's choice loses on the test rows."""
    ax, summary = style.axes(ax), results.summary()
    gaps = summary["test"] - summary["validation"]
    _strips(
        ax,
        {name: gaps[summary["optimizer"] == name] for name in [*results.optimizers, UNTUNED]},
        "a data set and model",
    )
    ax.axvline(0, **style.LIMIT)
    ax.set_xlabel("Test score minus validation score")
    style.legend_below(ax)
    return ax


def plot_winners(results: Results, figure: str = "false_alarm_rate", *, ax: Axes | None = None) -> Axes:
    """One of the winners' figures on the test rows, such as "false_alarm_rate" or "detection", per data set."""
    ax, of = style.axes(ax), "optimizer" if len(results.models) == 1 else "model"
    rows = results.scores[results.scores["optimizer"] != UNTUNED]
    means = rows.groupby([of, "dataset"], sort=False)[check_choice("figure", figure, results.figures)].mean()
    _strips(ax, {str(name): values for name, values in means.groupby(of, sort=False)}, "a data set")
    if figure == "false_alarm_rate":
        ax.axvline(results.experiment.false_alarm_rate, **style.LIMIT, label="asked for")
    if figure in ("false_alarm_rate", "detection", "support_share"):
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set_xlim(left=0)
    ax.set_xlabel(style.text(figure.replace("_", " ").capitalize()))
    style.legend_below(ax)
    return ax


def plot_fronts(
    results: Results,
    dataset: str | None = None,
    model: str | None = None,
    seed: int | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Each optimizer's front of validation losses, on one data set and seed (by default the first)."""
    task = results.task(dataset, results.experiment.seeds[0] if seed is None else seed, model)
    ax = draw_fronts(results, task, ax)
    ax.set(**dict(zip(("xlabel", "ylabel"), loss_names(results), strict=True)))
    _legend(ax)
    return ax


def loss_names(results: Results) -> list[str]:
    return [style.text(name if name in SHARES else f"1 - {name}") for name in results.experiment.objective.metrics]


def problem_title(results: Results, dataset: str, model: str) -> str:
    return style.text(dataset if len(results.models) == 1 else f"{dataset}, {model}")


def draw_fronts(results: Results, task: Task, ax: Axes | None) -> Axes:
    if not results.experiment.objective.several:
        raise ValueError('A front needs two metrics, as in metric = ["roc_auc", "support_share"].')
    ax = style.axes(ax)
    for number, name in enumerate(results.optimizers):
        front = results.front(task.dataset, name, task.seed, task.model).reindex(columns=["loss", "loss_2"])
        look = style.line(number) | {"linewidth": 1.1, "marker": style.points(number)["marker"], "markersize": 4}
        ax.step(front["loss"], front["loss_2"], where="post", **look, label=style.text(name))
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.set_title(problem_title(results, task.dataset, task.model), fontsize="medium")
    return ax


def plot_feature_weights(
    results: Results, dataset: str | None = None, model: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The largest of the features' mean shares in the winners' weights, on one data set."""
    weights = results.feature_weights()
    model = weights["model"][0] if model is None and weights["model"].nunique() == 1 else model
    task = results.task(dataset, results.experiment.seeds[0], model)
    rows = weights[(weights["dataset"] == task.dataset) & (weights["model"] == task.model)]
    if rows.empty:
        raise ValueError(f"No winner of {task.model} has feature weights. Set feature_weights = true for a model.")
    ax = draw_shares(rows.set_index("feature")["share"], "Share of the weights", ax)
    ax.set_title(problem_title(results, task.dataset, task.model), fontsize="medium")
    return ax


def plot_searched(results: Results, parameter: str, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The share of each optimizer's calls in each part of a parameter's range; darker is more."""
    model = results.task(results.datasets[0], results.experiment.seeds[0], model).model
    dimension = results.spaces[model][check_choice("parameter", parameter, results.spaces[model])]
    ax, trials = style.axes(ax), results.trials[results.trials["model"] == model]
    column = trials[f"param_{parameter}"].dropna()
    by_optimizer = [column[trials["optimizer"] == name] for name in results.optimizers]
    if isinstance(dimension, Choice) or dimension.high - dimension.low < (
        _BINS if isinstance(dimension, Int) else 1e-300
    ):
        known = (
            dimension.options
            if isinstance(dimension, Choice)
            else np.arange(dimension.low, dimension.high + 0.5).tolist()
        )
        options = list(dict.fromkeys([*("none" if option is None else option for option in known), *column.unique()]))
        edges = np.arange(len(options) + 1) - 0.5
        counts = np.array([[(values == option).sum() for option in options] for values in by_optimizer])
        names = [style.text(f"{option:g}" if isinstance(option, float) else option, 14) for option in options]
        slanted = sum(map(len, names)) > 24
        ax.set_xticks(range(len(options)), names, rotation=35 * slanted, ha="right" if slanted else "center")
    else:
        ends = np.r_[dimension.low, dimension.high, column.astype(float)]
        edges = (np.geomspace if dimension.log else np.linspace)(ends.min(), ends.max(), _BINS + 1)
        counts = np.array([np.histogram(values.astype(float), edges)[0] for values in by_optimizer])
        ax.set_xscale("log" if dimension.log else "linear")
        if dimension.log and ends.max() < 100 * ends.min():
            ax.set_xticks(edges[::4], [f"{edge:.2g}" if edge < 10 else f"{edge:.0f}" for edge in edges[::4]])
            ax.set_xticks([], minor=True)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    mesh = ax.pcolormesh(
        edges, np.arange(len(shares) + 1) - 0.5, shares, cmap="Blues", vmin=0, edgecolors="white", lw=0.3
    )
    ax.figure.colorbar(mesh, ax=ax, format=PercentFormatter(1, 0), ticks=MaxNLocator(4), aspect=25)
    ax.grid(False)
    _label_rows(ax, results.optimizers)
    ax.set_xlabel(style.text(parameter if len(results.models) == 1 else f"{parameter} ({model})"))
    return ax
