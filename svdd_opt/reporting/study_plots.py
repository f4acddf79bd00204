"""Pictures of one study. Each takes a `Study`, or the folder of a stored one."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.interpolate import griddata
from scipy.spatial import QhullError

from svdd_opt.checks import check_choice
from svdd_opt.files import StrPath
from svdd_opt.reporting import style
from svdd_opt.search import Choice, SearchSpace, Study, Trial
from svdd_opt.search.journal import read_study
from svdd_opt.search.selection import best_trial, commonest, largest, non_dominated
from svdd_opt.tuning.feature_weights import weight_shares

_TRIAL = style.NORMAL | {"color": style.GREY}
_MOST_BARS = 8


def _trials_and_space(study: Study | StrPath) -> tuple[list[Trial], SearchSpace]:
    if not isinstance(study, Study):
        journal = read_study(Path(study))
        return journal.trials, SearchSpace.from_description((journal.settings or {})["space"])
    if not study.recorded:
        raise ValueError("The study has no trials to draw. Call run() first.")
    return study.recorded[: len(study.trials)], study.space


def plot_convergence(study: Study | StrPath, *, ax: Axes | None = None) -> Axes:
    """Each trial's loss, and the best so far."""
    return draw_convergence(_trials_and_space(study)[0], ax)


def draw_convergence(trials: list[Trial], ax: Axes | None = None) -> Axes:
    ax = style.axes(ax)
    losses = np.array([trial.loss for trial in trials])
    fidelities = np.array([trial.fidelity for trial in trials])
    calls, failed, full = fidelities.cumsum(), np.isinf(losses), fidelities == 1
    ax.scatter(calls[~failed & full], losses[~failed & full], **_TRIAL, label="trial")
    if (small := ~failed & ~full).any():
        look = {"marker": "+", "color": style.SKY, "s": 14, "linewidths": 0.8}
        ax.scatter(calls[small], losses[small], **look, label="on fewer rows")  # type: ignore[arg-type]
    style.mark_top(ax, calls[failed], "failed")
    ax.step(
        calls, np.minimum.accumulate(np.where(full, losses, np.inf)), where="post", **style.line(0), label="best so far"
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(
        xlabel="Objective calls" if full.all() else "Cost, in calls on all rows",
        ylabel="Validation loss",
        title="Convergence",
    )
    style.legend_below(ax)
    return ax


def plot_front(
    study: Study | StrPath, names: Sequence[str] = ("First loss", "Second loss"), *, ax: Axes | None = None
) -> Axes:
    """The first two losses of every trial, and the front among them."""
    return draw_front(_trials_and_space(study)[0], names, ax)


def draw_front(
    trials: list[Trial], names: Sequence[str] = ("First loss", "Second loss"), ax: Axes | None = None
) -> Axes:
    losses = np.array([trial.values[:2] for trial in largest(trials) if trial.values])
    if not len(losses):
        raise ValueError("A front needs successful trials of an objective that returns several losses.")
    ax, best = style.axes(ax), losses[non_dominated(losses)]
    ax.scatter(*losses.T, **_TRIAL, label="trial")
    ax.step(*best.T, where="post", **style.line(0), marker="D", markersize=4.5, label="front")
    ax.set(xlabel=style.text(names[0]), ylabel=style.text(names[1]), title="The front")
    style.legend_below(ax)
    return ax


def plot_importances(study: Study | StrPath, *, ax: Axes | None = None) -> Axes:
    """The parameters that mattered most, as `Study.importances` gives them."""
    from svdd_opt.search.importance import importances

    return draw_shares(importances(*_trials_and_space(study)), "Importance", ax)


def findings(trials: list[Trial], space: SearchSpace) -> dict[str, Figure]:
    """For a study's report: its front, its best trial's feature weights and its importances, as far as it has them."""
    from svdd_opt.search.importance import importances

    best, shares = best_trial(trials), {}
    figures = {"front": style.drawn(partial(draw_front, trials))} if best.values else {}
    if weights := weight_shares(best.params):
        shares["feature_weights"] = pd.Series(weights), "Share of the best trial's feature weights"
    if len(space) > 1:
        with suppress(ValueError):  # no two losses differ
            shares["importances"] = importances(trials, space), "What mattered: share in the differences between trials"
    for name, (series, label) in shares.items():
        height = 0.9 + 0.3 * min(len(series), _MOST_BARS + 1)
        figures[name] = style.drawn(partial(draw_shares, series, label), height)
    return figures


def draw_shares(shares: pd.Series, label: str, ax: Axes | None = None) -> Axes:
    """Bars for the first few of these shares of a whole, and a line where they would all be equal."""
    ax, shown, rest = style.axes(ax), shares.iloc[:_MOST_BARS], shares.iloc[_MOST_BARS:]
    names = [style.text(name, 24) for name in shown.index]
    ax.barh(range(len(shown)), shown, color=style.BLUE)
    if len(rest):
        ax.barh(len(shown), rest.mean(), color=style.GREY)
        names.append(f"{len(rest)} more, each" if len(rest) > 1 else style.text(rest.index[0], 24))
    ax.axvline(1 / len(shares), **style.LIMIT)
    ax.text(1 / len(shares), len(names) - 1, " equal shares", va="center", size="small")  # the last bar is shorter
    ax.set_xlim(0, max(1.05 * shares.max(), 1.7 / len(shares)))
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.grid(False, axis="y")
    return ax


def plot_loss_surface(study: Study | StrPath, x: str, y: str, *, ax: Axes | None = None) -> Axes:
    """The loss over two numeric parameters, interpolated between the trials, which are drawn on it."""
    trials, space = _trials_and_space(study)
    numeric = {name: dimension for name, dimension in space.items() if not isinstance(dimension, Choice)}
    dimensions = [numeric[check_choice("numeric parameter", name, numeric)] for name in (x, y)]
    done = sorted((t for t in commonest(trials) if {x, y} <= t.params.keys()), key=lambda trial: trial.loss)
    if not done:
        raise ValueError(f"No successful trial has both {x} and {y}.")
    values, losses = np.array([[t.params[x], t.params[y]] for t in done], dtype=float), np.array([t.loss for t in done])

    # Interpolate in the unit square, on each dimension's own scale. Where trials coincide, the best counts.
    steps = np.linspace(0, 1, 120)
    ticks = [(np.geomspace if item.log else np.linspace)(item.low, item.high, len(steps)) for item in dimensions]
    units = np.column_stack([np.interp(column, tick, steps) for column, tick in zip(values.T, ticks, strict=True)])
    distinct = np.unique(units, axis=0, return_index=True)[1]
    mesh = tuple(np.meshgrid(steps, steps))
    try:
        surface = griddata(units[distinct], losses[distinct], mesh)
    except QhullError:  # the trials lie on one line
        surface = griddata(units[distinct], losses[distinct], mesh, method="nearest")

    ax = style.axes(ax)
    # Levels at quantiles: equal steps would show the good region as one flat colour.
    levels = (
        np.unique(np.quantile(surface[np.isfinite(surface)], np.linspace(0, 1, 11)).round(12))
        if np.isfinite(surface).any()
        else np.empty(0)
    )
    if len(levels) > 1:
        colours = colormaps["cividis"](np.linspace(0.1, 1, len(levels) - 1))
        ax.figure.colorbar(
            ax.contourf(*ticks, surface, levels=levels, colors=colours), ax=ax, label="Loss", format="%.3g"
        )
    ax.scatter(*values.T, facecolors="white", edgecolors=style.INK, s=14, linewidths=0.5, label="trial")
    ax.scatter(*values[0], color=style.VERMILION, edgecolors="white", marker="*", s=220, label=f"best: {losses[0]:.3g}")
    scales = ["log" if dimension.log else "linear" for dimension in dimensions]
    ax.set(
        xscale=scales[0], yscale=scales[1], xlabel=style.text(x), ylabel=style.text(y), title="Loss between the trials"
    )
    style.legend_below(ax)
    return ax
