"""Searching without labels: weights that mute foreign rows, and pseudo-anomalies to rank against."""

from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from svdd_opt.features.preprocessing import Preprocessor
from svdd_opt.inputs import checked_weights
from svdd_opt.kernels import SQUARED_DISTANCE
from svdd_opt.solvers.gram import Term, pairwise
from svdd_opt.tuning.objective import ModelObjective, Split, make_splits

MAX_DECORRELATED_FEATURES = 500
FOREIGN_WEIGHT = 0.1  # below it a row counts as foreign
_REFERENCE_ROWS = 1500
_NEIGHBOURHOOD = 0.2  # share of the rows; a group of anomalies smaller than this cannot vouch for itself
_MOST_MUTED = 12.0  # -log of the least weight; a rare but real operating mode keeps a trace in the model
_STEP = 0.25
_EVEN_ANOMALIES = 3  # with this many labelled anomalies, they and the pseudo-anomalies count equally


def typicality(X: np.ndarray) -> np.ndarray:
    """A weight per row: 1 in the bulk, falling to 6e-6 for rows far from their nearest fifth of the data.

    Leaving such rows out would cut the tails off clean data. With a small weight they still rank above empty space,
    but no longer vouch for anomalies like themselves.
    """
    Z = Preprocessor(
        "local" if X.shape[1] <= MAX_DECORRELATED_FEATURES else "standard", unit_variance=True
    ).fit_transform(X)
    reference = Z[:: -(-len(Z) // _REFERENCE_ROWS)]
    rank = max(1, int(len(reference) * _NEIGHBOURHOOD))
    tiles = (pairwise(Term(SQUARED_DISTANCE), Z[start : start + 500], reference) for start in range(0, len(Z), 500))
    reach = np.log(np.concatenate([np.partition(tile, rank, axis=1)[:, rank] for tile in tiles]) + 1e-12)
    middle, high = np.quantile(reach, [0.5, 0.8])
    # The quantile keeps a spread where most rows are equal and the MAD is 0.
    spread = max(1.4826 * np.median(np.abs(reach - middle)), (high - middle) / 2, 0.05)
    # Rounded twice, so that the weights, which a journal hashes, have the same bits on every processor.
    deviations = ((reach - middle) / spread).round(2)
    return np.exp(-np.clip(2 * (deviations - 1), 0, _MOST_MUTED)).astype(np.float32).astype(np.float64)


def _varying_columns(X: np.ndarray) -> np.ndarray:
    """In an order set by their values' ranks, so that units, column order and constant columns change no draw."""
    order = np.lexsort([(row > X).sum(axis=0) for row in X[:8]])
    return order[(X[0] != X).any(axis=0)[order]]


def label_free_objective(
    estimator: Any,
    X: Any,
    metric: Any = "roc_auc",
    cv: Any = 3,
    *,
    sample_weight: Any = None,
    anomalies: Any = None,
    seed: int = 0,
) -> ModelObjective:
    """An objective that ranks held-out rows of X against pseudo-anomalies x + (a - b) / 4, with x, a, b held-out rows.

    Pass `typicality(X)` as `sample_weight` if X may hold anomalies: rows of little weight are not validated on.
    A number of folds cuts X into contiguous blocks. Known `anomalies` are dealt out over the folds, and count for
    more beside the pseudo-anomalies the more there are. The objective's first `len(X) + len(anomalies)` rows are real.
    """
    X = np.asarray(X, dtype=np.float64)
    known = X[:0] if anomalies is None else np.asarray(anomalies, dtype=np.float64)
    weights = checked_weights(sample_weight, len(X))
    typical = weights >= FOREIGN_WEIGHT * np.median(weights[weights > 0])
    real_splits = make_splits(KFold(cv) if isinstance(cv, int) else cv, X, None, stratify=False)
    generator = np.random.default_rng(seed)
    known_rows = len(X) + generator.permutation(len(known))
    known_share = len(known) / (len(known) + _EVEN_ANOMALIES)

    columns = _varying_columns(X)
    blocks, score_weights = [X, known], [np.ones(len(X)), np.ones(len(known))]
    splits: list[Split] = []
    for number, (train, test) in enumerate(real_splits):
        held_out = test[typical[test]] if typical[test].any() else test
        donors = held_out if len(held_out) >= 10 else typical.nonzero()[0]  # leave-one-out has no pairs of its own
        origins = np.tile(held_out, -(-300 // (len(held_out) * len(real_splits))))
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
        rows,
        np.r_[np.ones(len(X), dtype=int), np.full(extra, -1)],
        metric,
        splits,
        sample_weight=None if sample_weight is None else np.r_[weights, np.ones(extra)],
        score_weight=np.concatenate(score_weights) if len(known) else None,
    )
