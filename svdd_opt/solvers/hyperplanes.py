"""Separating hyperplanes v = (w, b). Row i of G is y_i (x_i, 1), so G v holds the rows' margins."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from svdd_opt.solvers.qp import DEFAULT_BACKEND, solve_qp

_TIGHT = {"eps_abs": 1e-10, "eps_rel": 1e-11, "eps_duality_gap_abs": 1e-10, "eps_duality_gap_rel": 1e-11}
_ZERO = 1e-7


def total_slack(G: np.ndarray, plane: np.ndarray) -> float:
    return float(np.maximum(1 - G @ plane, 0).sum())


def least_slack(G: np.ndarray) -> np.ndarray:
    """Minimise the total slack sum max(0, 1 - G v).

    Among equally good planes: the one with the widest margin; if that has w = 0, the one that puts the two classes'
    means farthest apart.
    """
    # The dual has one constraint per feature where the primal has one per row.
    dual = linprog(-np.ones(len(G)), A_eq=G.T, b_eq=np.zeros(G.shape[1]), bounds=(0, 1), method="highs-ipm")
    if not dual.success:
        raise RuntimeError(f"HiGHS could not solve the linear programme ({dual.message}). Scale the features.")
    plane, beyond, within = -dual.eqlin.marginals, dual.x < _ZERO, dual.x > 1 - _ZERO
    on_margin = G[~beyond & ~within]
    if len(on_margin) and np.linalg.matrix_rank(on_margin) == G.shape[1]:
        return plane

    # By complementary slackness, these constraints hold exactly the optimal planes.
    sides = np.vstack([-G[beyond], G[within]])
    limits = np.concatenate([-np.ones(beyond.sum()), np.ones(within.sum())])
    equal = {"A": on_margin, "b": np.ones(len(on_margin))} if len(on_margin) else {}
    lengths = np.diag([1.0] * (G.shape[1] - 1) + [0.0])
    other = solve_qp(DEFAULT_BACKEND, _TIGHT, P=lengths, q=np.zeros(G.shape[1]), G=sides, h=limits, **equal)
    if np.abs((plane if other is None else other)[:-1]).max() < 1e-4:
        positive = G[:, -1] > 0
        apart = G[positive].mean(axis=0) + G[~positive].mean(axis=0)
        other = linprog(-apart, sides, limits, equal.get("A"), equal.get("b"), bounds=(-100, 100)).x
    return (
        other if other is not None and total_slack(G, other) <= total_slack(G, plane) * (1 + _ZERO) + _ZERO else plane
    )


def widest_margin(G: np.ndarray, cost: float) -> np.ndarray:
    """Minimise |w|^2 / 2 + cost * total slack."""
    count, size = G.shape
    if count < size - 1:  # w lies in the span of the rows
        basis, coordinates = np.linalg.qr(G[:, :-1].T)
        plane = widest_margin(np.column_stack([coordinates.T, G[:, -1]]), cost)
        return np.append(basis @ plane[:-1], plane[-1])
    scale = max(cost, 1.0) ** 0.5
    solution = solve_qp(
        DEFAULT_BACKEND,
        _TIGHT,
        P=sparse.csc_matrix(sparse.diags(np.r_[np.full(size - 1, 1 / scale), np.zeros(count + 1)])),
        q=np.r_[np.zeros(size), np.full(count, cost / scale)],
        G=sparse.csc_matrix(sparse.hstack([sparse.csc_matrix(-G), -sparse.identity(count)])),
        h=-np.ones(count),
        lb=np.r_[np.full(size, -np.inf), np.zeros(count)],
        ub=np.full(size + count, np.inf),
    )
    if solution is None:
        raise RuntimeError("The maximum-margin QP did not converge. Scale the features, or choose a C nearer to 1.")
    return solution[:size]
