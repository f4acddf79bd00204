"""TunedSVDD's model, its default space and its objective."""

from collections.abc import Callable, Mapping

import numpy as np
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from svdd_opt.detection import folds
from svdd_opt.detection.lasting_faults import LastingFaults
from svdd_opt.detection.training_rows import TrainingRows, within
from svdd_opt.features.gaps import MAX_RELATED_FEATURES
from svdd_opt.features.preprocessing import with_preprocessing
from svdd_opt.features.sample import SLIGHT_WEIGHT
from svdd_opt.kernels import KernelLike
from svdd_opt.models.svdd import SVDD
from svdd_opt.search.space import Choice, Dimension, Float, SearchSpace, SpaceLike
from svdd_opt.tuning.label_free import label_free_objective
from svdd_opt.tuning.objective import ModelObjective
from svdd_opt.tuning.spaces import kernel_space, with_bounds

Kernels = KernelLike | list[str] | tuple[str, ...]  # several names are searched among
_SEARCH_FOLDS = 3
_SEARCH_PIECES = 6  # of a long dynamic record: each must be far longer than a span


def pipeline(kernel: Kernels, pca: float | None, ordered: bool = False) -> Pipeline:
    # A large nu spreads the support over the data, so that no single row carries much of the score.
    # Labelled anomalies steer the scaling and the rows' weights: multipliers of their own would break the log score.
    name = kernel[0] if isinstance(kernel, list | tuple) else kernel
    model = SVDD(name, gamma=8.0, nu=0.8, C_negative=0.0, repulsion=3.0)
    return with_preprocessing(model, pca=pca, unit_variance=True, ignore_below=SLIGHT_WEIGHT, ordered=ordered)


def space(
    kernel: Kernels,
    features: int,
    anomalies: int,
    given: SpaceLike | None,
    bounds: Mapping[str, object],
    dynamic: bool = False,
    drifts: bool = False,
) -> SearchSpace:
    if given is not None:
        return with_bounds(SearchSpace(given), bounds)
    dimensions: dict[str, Dimension] = kernel_space(kernel)
    if kernel in ("gaussian", "rbf", "laplacian"):
        # Narrower kernels learn the anomalies hidden in the training rows, and made-up faults cannot reveal that.
        # Over time, rows resemble their neighbours, so a record holds fewer distinct rows to fill a narrow kernel.
        dimensions["gamma"] = (
            Float(1.0, 4.0, log=True) if dynamic else Float(2.0, 32.0 if anomalies else 16.0, log=True)
        )
    decorrelating = ["whiten", "local", "asinh"] if features <= MAX_RELATED_FEATURES else []
    if drifts:  # "local" would magnify the drift, and "asinh" hide even a wild value in a sensor that has room
        decorrelating = decorrelating[:1]
    dimensions["scaling"] = Choice(["standard", "minmax", *decorrelating])
    if anomalies:
        dimensions["relevance"] = Choice([1.0])  # a few anomalies are too few to choose among settings for it as well
    if dynamic:
        dimensions |= {"span": Choice([24, 28, 32]), "smoothing": Choice([8, 10, 12])}
    return with_bounds(dimensions, bounds)


def objectives(
    model: Pipeline, rows: TrainingRows, metric: str | Callable[..., float], seed: int
) -> tuple[ModelObjective, ModelObjective | LastingFaults]:
    """The objective for single rows, which also configures the pipeline, and the one that the search minimises."""
    count = rows.facts.searched
    if rows.dynamic:
        searched = rows.normal[folds.pieces(len(rows.normal), count, _SEARCH_PIECES)]
    else:
        searched = folds.spaced(rows.normal, count, np.random.default_rng([seed, 1]))
    splits = list(KFold(_SEARCH_FOLDS).split(searched))
    if rows.given_splits is not None:
        splits = within(rows.given_splits, searched, len(rows.course))
    X, weights = rows.course.filled[searched], rows.weights[searched]
    plain = label_free_objective(model, X, metric, splits, sample_weight=weights, anomalies=rows.anomalies, seed=seed)
    if not rows.dynamic:
        return plain, plain
    # Foreign rows among the searched ones stay, as blanks that the past can bridge.
    kept = np.union1d(np.intersect1d(rows.foreign, np.r_[searched + 1, searched - 1]), np.r_[searched, rows.labelled])
    places = np.searchsorted(kept, searched)
    splits = [(places[train], places[test]) for train, test in splits]
    labelled = np.searchsorted(kept, rows.labelled)
    course, weights = rows.course.take(kept), rows.weights[kept]
    return plain, LastingFaults(plain, course, weights, labelled, splits, metric, seed, rows.facts.drifting)
