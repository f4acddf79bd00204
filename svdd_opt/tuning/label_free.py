"""Searching without labels: pseudo-anomalies to rank held-out rows against."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold

from svdd_opt.features.sample import counted
from svdd_opt.inputs import checked_weights
from svdd_opt.tuning.metrics import MetricLike
from svdd_opt.tuning.objective import ModelObjective
from svdd_opt.tuning.splits import Split, make_splits

_STEP = 0.25  # of the difference between two rows: near enough to the data that the kernel's width matters
_LEAST_PSEUDO_ROWS = 300  # over all folds, for a steady AUROC
_LEAST_DONORS = 10
_EVEN_ANOMALIES = 3  # with this many labelled anomalies, they and the made-up ones count equally


def labelled_share(count: int) -> float:
    """How much `count` labelled anomalies count in a search, beside made-up ones."""
    return count / (count + _EVEN_ANOMALIES)


def _varying_columns(X: np.ndarray) -> np.ndarray:
    """In an order set by their values' ranks, so that units, column order and constant columns change no draw."""
    order = np.lexsort([(row > X).sum(axis=0) for row in X[:8]])
    return order[(X[0] != X).any(axis=0)[order]]


def label_free_objective(
    estimator: BaseEstimator,
    X: ArrayLike,
    metric: MetricLike | Sequence[MetricLike] = "roc_auc",
    cv: object = 3,
    *,
    sample_weight: ArrayLike | None = None,
    anomalies: ArrayLike | None = None,
    seed: int = 0,
) -> ModelObjective:
    """An objective that ranks held-out rows of X against pseudo-anomalies x + (a - b) / 4, with x, a, b held-out rows.

    Rows with under a tenth of the median `sample_weight` are not validated on.
    A number of folds cuts X into contiguous blocks. Known `anomalies` are dealt out over the folds, and count for
    more beside the pseudo-anomalies the more there are. The objective's first `len(X) + len(anomalies)` rows are real.
    """
    names, X = getattr(X, "columns", None), np.asarray(X, dtype=np.float64)
    known = X[:0] if anomalies is None else np.asarray(anomalies, dtype=np.float64)
    weights = checked_weights(sample_weight, len(X))
    typical = counted(weights)
    real_splits = make_splits(KFold(cv) if isinstance(cv, int) else cv, X, None, stratify=False)
    generator = np.random.default_rng(seed)
    known_rows = len(X) + generator.permutation(len(known))
    known_share = labelled_share(len(known))

    columns = _varying_columns(X)
    blocks, score_weights = [X, known], [np.ones(len(X)), np.ones(len(known))]
    splits: list[Split] = []
    for number, (train, test) in enumerate(real_splits):
        held_out = test[typical[test]] if typical[test].any() else test
        # Leave-one-out has no pairs of its own.
        donors = held_out if len(held_out) >= _LEAST_DONORS else typical.nonzero()[0]
        origins = np.tile(held_out, -(-_LEAST_PSEUDO_ROWS // (len(held_out) * len(real_splits))))
        a, b = generator.choice(donors, (2, len(origins)))
        pseudo_rows = sum(map(len, blocks)) + np.arange(len(origins))
        tested = known_rows[number :: len(real_splits)]
        steps = _STEP * X[a] - _STEP * X[b]
        # One step in four also ignores how the features move together, as a failing sensor does.
        steps[::4, columns] *= generator.choice([-1, 1], steps[::4, columns].shape)
        blocks.append(X[origins] + steps)
        pseudo_total = len(tested) * (1 - known_share) / known_share if len(tested) else 1.0
        score_weights.append(np.full(len(origins), pseudo_total / len(origins)))
        splits.append((np.r_[train, np.setdiff1d(known_rows, tested)], np.r_[held_out, tested, pseudo_rows]))

    rows = np.vstack(blocks)
    extra = len(rows) - len(X)
    return ModelObjective(
        estimator,
        rows if names is None else pd.DataFrame(rows, columns=names),
        np.r_[np.ones(len(X), dtype=int), np.full(extra, -1)],
        metric,
        splits,
        sample_weight=None if sample_weight is None else np.r_[weights, np.ones(extra)],
        score_weight=np.concatenate(score_weights) if len(known) else None,
    )
