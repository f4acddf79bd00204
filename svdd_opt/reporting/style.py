"""One look for every picture. The colours are Okabe and Ito's, and shape or dash always repeats what colour says."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from svdd_opt.files import replacing

BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY = "#222222", "#888888"
# Past Okabe and Ito's seven come five of Paul Tol's muted colours.
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, "#882255", "#999933", "#332288", "#44AA99", "#AA4499")
MARKERS = "o^sDvPX*<>hpd"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
SHADES = "Blues_r"
SIZE = (6.4, 4.4)

Look = dict[str, Any]  # keyword arguments for matplotlib

NORMAL: Look = {"color": BLUE, "marker": "o", "s": 12, "linewidths": 0}
NEW_NORMAL: Look = {"color": GREEN, "marker": "s", "s": 12, "linewidths": 0}
ABNORMAL: Look = {"color": VERMILION, "marker": "^", "s": 20, "linewidths": 0}
SUPPORT: Look = {"facecolors": "none", "edgecolors": INK, "s": 55, "linewidths": 0.7}
LIMIT: Look = {"color": INK, "linestyle": "--", "linewidth": 1.2}


def line(number: int) -> Look:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _DASHES[number % len(_DASHES)], "linewidth": 1.8}


def rival(number: int, count: int) -> Look:
    """One of `count` lines. Where they are many, a marker takes the place of the dash, at other places on each line."""
    if count <= len(_DASHES):
        return line(number)
    marks = {"marker": MARKERS[number % len(MARKERS)], "markersize": 5.5, "markevery": (0.2 * number / count, 0.2)}
    return line(number) | marks | {"linestyle": "-", "linewidth": 1.1}


def points(number: int) -> Look:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)], "s": 18, "linewidths": 0}


def text(value: object, longest: int = 60) -> str:
    """The user's text, kept from being read as mathematics or, for a leading underscore, dropped from a legend."""
    words = "".join(character if character.isprintable() else " " for character in str(value))
    words = words if len(words) <= longest else words[: longest - 3] + "..."
    return (" " if words.startswith("_") else "") + words.replace("$", r"\$")


def figure(size: tuple[float, float] = SIZE) -> Figure:
    """A figure that pyplot does not know, for writing to a file."""
    return Figure(figsize=size, layout="constrained")


def drawn(draw: Callable[..., object], height: float = SIZE[1]) -> Figure:
    """Such a figure with one picture, which `draw(ax=...)` makes."""
    picture = figure((SIZE[0], height))
    draw(ax=picture.add_subplot())
    return picture


def axes(ax: Axes | None = None, three_d: bool = False) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot(projection="3d" if three_d else None)
    if three_d != (ax.name == "3d"):
        raise ValueError(f"This picture needs axes {'with' if three_d else 'without'} projection='3d'.")
    if not three_d:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#e6e6e6", linewidth=0.6)
        ax.set_axisbelow(True)
    return ax


def mark_top(ax: Axes, x: np.ndarray, label: str) -> None:
    """Crosses on the top edge, for rows or trials that have no value to draw."""
    if len(x):
        ax.scatter(
            x, [1] * len(x), marker="x", color=INK, transform=ax.get_xaxis_transform(), clip_on=False, label=label
        )


def legend_below(ax: Axes, columns: int = 3) -> None:
    """Outside the axes, where it hides no data."""
    below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)  # inches, whatever the axes' height
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    ax.legend(**place, ncols=columns, frameon=False, fontsize="small")


def render(picture: Figure, target: Path | IO[bytes], form: str = "png") -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        picture.savefig(target, format=form, dpi=130, metadata={"CreationDate": None} if form == "pdf" else None)
    picture.set_layout_engine("none")  # it is laid out now; a second format need not do that again


def save(picture: Figure, path: Path) -> None:
    with replacing(path) as draft:
        render(picture, draft, path.suffix[1:].lower() or "png")
