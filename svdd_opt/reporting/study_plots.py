"""Pictures of one study. Each takes a `Study`, or the folder of a stored one."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.interpolate import griddata
from scipy.spatial import QhullError

from svdd_opt.checks import check_choice
from svdd_opt.files import StrPath
from svdd_opt.reporting import style
from svdd_opt.search import Choice, SearchSpace, Study, Trial
from svdd_opt.search.journal import read_study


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


def draw_convergence(trials: list[Trial], ax: Axes | None = None) -> Any:
    ax = style.axes(ax)
    losses = np.array([trial.loss for trial in trials])
    calls, failed = np.arange(1, len(losses) + 1), np.isinf(losses)
    ax.scatter(calls[~failed], losses[~failed], **style.NORMAL | {"color": style.GREY}, label="trial")
    style.mark_top(ax, calls[failed], "failed")
    ax.step(calls, np.minimum.accumulate(losses), where="post", **style.line(0), label="best so far")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Objective calls", ylabel="Validation loss", title="Convergence")
    style.legend_below(ax)
    return ax


def plot_loss_surface(study: Study | StrPath, x: str, y: str, *, ax: Axes | None = None) -> Axes:
    """The loss over two numeric parameters, interpolated between the trials, which are drawn on it."""
    trials, space = _trials_and_space(study)
    numeric = {name: dimension for name, dimension in space.items() if not isinstance(dimension, Choice)}
    dimensions = [numeric[check_choice("numeric parameter", name, numeric)] for name in (x, y)]
    done = sorted((t for t in trials if t.error is None and {x, y} <= t.params.keys()), key=lambda trial: trial.loss)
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
