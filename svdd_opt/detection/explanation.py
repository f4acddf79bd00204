"""Each reading's share of a row's departure from normal."""

import numpy as np

from svdd_opt.detection.blend import Blend
from svdd_opt.detection.scorer import Looks, Scorer
from svdd_opt.features.sample import counted
from svdd_opt.kernels import GAUSSIAN, LAPLACIAN, SQUARED_DISTANCE
from svdd_opt.models.svdd import SVDD
from svdd_opt.solvers.gram import BuiltInGram, Term, pairwise, product
from svdd_opt.threads import thread_map

_TILE_ROWS = 256
_MOST_VECTORS = 1000  # enough to say where the nearby normal rows lie


def _nearby_normal(model: SVDD, Z: np.ndarray) -> np.ndarray:
    """For each row, the mean of the support vectors, weighted by their part in its score."""
    weighted = model.dual_coef_[:, None] * np.column_stack([model.support_vectors_, np.ones(len(model.dual_coef_))])
    if not (model.terms_ and BuiltInGram(model.terms_).decays):
        return np.broadcast_to(weighted[:, :-1].sum(axis=0), Z.shape)
    term = max(model.terms_, key=lambda term: term.weight)
    # Rows of little weight may be faults themselves; measured from one, a like fault would show only noise.
    typical = np.flatnonzero(counted(model.dual_coef_))
    typical = typical[:: -(-len(typical) // _MOST_VECTORS)]
    vectors, columns = model.support_vectors_[typical], np.asfortranarray(weighted[typical])

    def tile(start: int) -> np.ndarray:
        distances = pairwise(Term(SQUARED_DISTANCE), Z[start : start + _TILE_ROWS], vectors)
        distances = np.sqrt(distances) if term.code >= LAPLACIAN else distances
        # Measured from the nearest support vector, the weights cannot all underflow.
        sums = product(Term(GAUSSIAN, term.gamma).on_pairs(distances - distances.min(axis=1, keepdims=True)), columns)
        return sums[:, :-1] / sums[:, -1:]

    return np.vstack(thread_map(tile, range(0, len(Z), _TILE_ROWS)))


def _as_shares(parts: np.ndarray, absent: np.ndarray) -> np.ndarray:
    parts = np.where(absent, 0.0, parts + 1e-300)
    return parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-300)


def row_shares(scorer: Scorer, filled: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Shape (rows, readings); rows sum to 1.

    A reading's part is how much of the squared distance to nearby normal rows goes away when it alone is corrected.
    So a large fault in one sensor ranks first even after whitening has mixed the features.
    """
    step = scorer.preprocessor
    Z = step.apply(filled)
    departure = Z - _nearby_normal(scorer.model, Z)
    if step.rotation_ is not None:
        lengths = np.linalg.norm(step.rotation_, axis=1)
        departure = product(departure, step.rotation_.T) / np.maximum(lengths, 1e-12)
    return _as_shares(departure**2, absent)


def shares_over_time(blend: Blend, own: np.ndarray, looks: Looks, rows: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """The row's own shares and each view's, weighted by how far each lies out."""
    weights = blend.weights(looks.scores[rows], looks.depths[rows])
    parts = [own, *(_as_shares(view[rows] ** 2, absent) for view in looks.views)]
    return _as_shares((weights.T[:, :, None] * np.array(parts)).sum(axis=0), absent)
