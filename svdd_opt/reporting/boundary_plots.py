"""Pictures in the space of the data: the rows themselves, boundaries and hyperplanes."""

import warnings
from collections.abc import Callable
from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from mpl_toolkits.mplot3d import Axes3D
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from svdd_opt.reporting import style
from svdd_opt.reporting.score_plots import anomalous
from svdd_opt.reporting.style import Look

_MAX_DRAWN = 3000


class Decider(Protocol):
    """A fitted detector or classifier, bare or in a pipeline."""

    def decision_function(self, X: np.ndarray, /) -> np.ndarray: ...


def _points(X: ArrayLike, *dimensions: int) -> np.ndarray:
    rows = np.asarray(X, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[1] not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise ValueError(
            f"This picture needs {wanted} features, got shape {rows.shape}. Reduce them first, as with PCA."
        )
    return rows


def _label_axes(ax: Axes, X: ArrayLike, title: str) -> None:
    names = getattr(X, "columns", [f"x{number + 1}" for number in range(np.shape(X)[1])])
    ax.set(title=title, **dict(zip(("xlabel", "ylabel", "zlabel"), map(style.text, names), strict=False)))


def _scatter(ax: Axes, rows: np.ndarray, look: Look, label: str) -> None:
    if len(rows):
        flat: Look = {"depthshade": False} if ax.name == "3d" else {}
        ax.scatter(*rows[:: -(-len(rows) // _MAX_DRAWN)].T, **look | flat, label=label)


def _on_arrays(method: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return method(rows)


def _grid(rows: np.ndarray, steps: int, margin: float) -> tuple[list[np.ndarray], np.ndarray]:
    """Ticks per axis around the rows, and every grid point as a row."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    low, high = rows.min(axis=0), rows.max(axis=0)
    pad = margin * np.where(high > low, high - low, 1.0)
    ticks = list(np.linspace(low - pad, high + pad, steps).T)
    return ticks, np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, len(ticks))


def _scatter_classes(ax: Axes, rows: np.ndarray, y: ArrayLike | None) -> None:
    labels = np.ones(len(rows)) if y is None else np.asarray(y)
    if set(np.unique(labels).tolist()) <= {1, -1}:
        _scatter(ax, rows[labels == 1], style.NORMAL, "rows" if y is None else "normal (+1)")
        _scatter(ax, rows[labels == -1], style.ABNORMAL, "abnormal (-1)")
        return
    for number, label in enumerate(np.unique(labels)):
        _scatter(ax, rows[labels == label], style.points(number), f"class {style.text(label)}")


def plot_data(X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """The rows of a data set with two or three features, by class."""
    rows = _points(X, 2, 3)
    ax = style.axes(ax, three_d=rows.shape[1] == 3)
    _scatter_classes(ax, rows, y)
    _label_axes(ax, X, "Data")
    style.legend_below(ax)
    return ax


def _groups(
    detector: Decider,
    X: ArrayLike,
    y: ArrayLike | None,
    X_test: ArrayLike | None,
    y_test: ArrayLike | None,
    dimension: int,
) -> list[tuple[np.ndarray, Look, str]]:
    """Training, new normal and abnormal rows, each with its look and a label that counts its errors."""
    train = _points(X, dimension)
    test = train[:0] if X_test is None else _points(X_test, dimension)
    negative = np.zeros(len(train), dtype=bool) if y is None else anomalous(y)
    abnormal = np.zeros(len(test), dtype=bool) if y_test is None else anomalous(y_test)
    groups = []
    for rows, look, name, wrong, error in (
        (train[~negative], style.NORMAL, "training", -1, "outside"),
        (train[negative], style.ABNORMAL | {"color": style.PURPLE, "marker": "v"}, "training, abnormal", 1, "inside"),
        (test[~abnormal], style.NEW_NORMAL, "new" if y_test is None else "new, normal", -1, "outside"),
        (test[abnormal], style.ABNORMAL, "new, abnormal", 1, "inside"),
    ):
        if len(rows):
            errors = np.count_nonzero(np.where(_on_arrays(detector.decision_function, rows) < 0, -1, 1) == wrong)
            groups.append((rows, look, f"{name}: {errors:,} of {len(rows):,} {error}"))
    return groups


def _support_rows(model: Decider, train: np.ndarray) -> np.ndarray:
    """In the units of the picture. A TunedSVDD shows none: most of its rows are support vectors."""
    if not isinstance(model, Pipeline):
        return getattr(model, "support_vectors_", train[:0])
    support = getattr(model[-1], "support_", np.empty(0, dtype=int))
    # The positions only point into X if X is what the pipeline was fitted on.
    same_rows = len(support) and support.max() < len(train)
    same_rows = same_rows and np.allclose(_on_arrays(model[:-1].transform, train[support]), model[-1].support_vectors_)
    return train[support] if same_rows else train[:0]


def plot_boundary(
    detector: Decider,
    X: ArrayLike,
    y: ArrayLike | None = None,
    X_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The boundary over two features, with contours, the support vectors, the training rows X and any test rows."""
    groups, ax = _groups(detector, X, y, X_test, y_test, 2), style.axes(ax)
    ticks, grid = _grid(np.vstack([rows for rows, _, _ in groups]), 200, 0.15)
    decisions = _on_arrays(detector.decision_function, grid).reshape(200, 200).T
    distance = getattr(detector, "distance", None)
    shade = _on_arrays(distance, grid).reshape(200, 200).T if distance else -decisions
    shade = np.minimum(shade, max(np.quantile(shade, 0.9), shade[decisions >= 0].max(initial=shade.min())))
    contours = ax.contourf(*ticks, shade, levels=12, cmap=style.SHADES, alpha=0.4)
    ax.figure.colorbar(
        contours, ax=ax, label="Distance to the centre" if distance else "Outlier score (0 on the boundary)"
    )
    if decisions.min() < 0 < decisions.max():
        ax.contour(*ticks, decisions, levels=[0], colors=style.INK, linewidths=1.5)
        ax.plot([], [], color=style.INK, label="boundary")
    for group in groups:
        _scatter(ax, *group)
    _scatter(ax, _support_rows(detector, _points(X, 2)), style.SUPPORT, "support vectors")
    ax.grid(False)
    _label_axes(ax, X, "Boundary")
    style.legend_below(ax, 2)
    return ax


def plot_boundary_3d(
    detector: Decider,
    X: ArrayLike,
    y: ArrayLike | None = None,
    X_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    *,
    ax: Axes3D | None = None,
) -> Axes3D:
    """The boundary over three features as a marching-cubes surface, with the rows and their error counts."""
    from skimage.measure import marching_cubes

    groups, ax = _groups(detector, X, y, X_test, y_test, 3), style.axes(ax, three_d=True)
    ticks, grid = _grid(np.vstack([rows for rows, _, _ in groups]), 48, 0.2)
    decisions = _on_arrays(detector.decision_function, grid).reshape(48, 48, 48)
    if decisions.min() < 0 < decisions.max():
        corners, faces, _, _ = marching_cubes(decisions, 0.0, spacing=tuple(tick[1] - tick[0] for tick in ticks))
        x, y, z = (corners + grid[0]).T
        ax.plot_trisurf(x, y, z, triangles=faces, color=style.SKY, alpha=0.2, linewidth=0)
    for rows, look, label in groups:
        _scatter(ax, rows, look | {"s": look["s"] * 0.7}, label)
    _label_axes(ax, X, "Boundary")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2, frameon=False, fontsize="small")
    return ax


def plot_hyperplane(classifier: Decider, X: ArrayLike, y: ArrayLike | None, *, ax: Axes | None = None) -> Axes:
    """A linear SVM over two features: each hyperplane with its margins, and the support vectors."""
    rows, ax = _points(X, 2), style.axes(ax)
    ticks, grid = _grid(rows, 50, 0.1)
    scores = _on_arrays(classifier.decision_function, grid).reshape(50, 50, -1)
    _scatter_classes(ax, rows, y)
    for number, plane in enumerate(scores.T):
        colour = style.INK if scores.shape[2] == 1 else style.line(number)["color"]
        if np.ptp(plane) > 1e-6:
            ax.contour(
                *ticks,
                plane,
                levels=[-1, 0, 1],
                colors=colour,
                linestyles=["--", "-", "--"],
                linewidths=[0.8, 1.6, 0.8],
            )
    ax.plot([], [], color=style.INK, label="hyperplane")
    ax.plot([], [], color=style.INK, linestyle="--", linewidth=0.8, label="margins")
    _scatter(ax, _support_rows(classifier, rows), style.SUPPORT, "support vectors")
    _label_axes(ax, X, "Hyperplane and margins")
    style.legend_below(ax)
    return ax
