"""Each feature's share of a row's departure from normal."""

import numpy as np

from svdd_opt.features.preprocessing import Preprocessor
from svdd_opt.kernels import GAUSSIAN, LAPLACIAN, SQUARED_DISTANCE
from svdd_opt.models.svdd import SVDD
from svdd_opt.solvers.gram import BuiltInGram, Term, pairwise, product
from svdd_opt.threads import thread_map
from svdd_opt.tuning.label_free import FOREIGN_WEIGHT

_TILE_ROWS = 32


def _nearby_normal(model: SVDD, Z: np.ndarray) -> np.ndarray:
    """For each row, the mean of the support vectors, weighted by their part in its score."""
    weighted = model.dual_coef_[:, None] * np.column_stack([model.support_vectors_, np.ones(len(model.dual_coef_))])
    if not BuiltInGram(model.terms_).decays:
        return np.broadcast_to(weighted[:, :-1].sum(axis=0), Z.shape)
    term = max(model.terms_, key=lambda term: term.weight)
    # Muted rows may be faults themselves; measured from one, a like fault would show only noise.
    typical = model.dual_coef_ >= FOREIGN_WEIGHT * np.median(model.dual_coef_)
    vectors, columns = model.support_vectors_[typical], np.asfortranarray(weighted[typical])

    def tile(start: int) -> np.ndarray:
        distances = pairwise(Term(SQUARED_DISTANCE), Z[start : start + _TILE_ROWS], vectors)
        distances = np.sqrt(distances) if term.code == LAPLACIAN else distances
        # Measured from the nearest support vector, the weights cannot all underflow.
        sums = product(Term(GAUSSIAN, term.gamma).on_pairs(distances - distances.min(axis=1, keepdims=True)), columns)
        return sums[:, :-1] / sums[:, -1:]

    return np.vstack(thread_map(tile, range(0, len(Z), _TILE_ROWS)))


def feature_shares(preprocessor: Preprocessor, model: SVDD, X: np.ndarray) -> np.ndarray:
    """Shape (n, n_features); rows sum to 1.

    A feature's part is how much of the squared distance to nearby normal rows goes away when that feature alone is
    corrected. So a large fault in one sensor ranks first even after whitening has mixed the features.
    """
    Z = preprocessor.transform(X)
    departure = Z - _nearby_normal(model, Z)
    if preprocessor.rotation_ is not None:
        lengths = np.linalg.norm(preprocessor.rotation_, axis=1)
        departure = product(departure, preprocessor.rotation_.T) / np.maximum(lengths, 1e-12)
    parts = departure**2 + 1e-300
    return parts / parts.sum(axis=1, keepdims=True)
