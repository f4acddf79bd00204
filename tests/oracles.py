"""Answers that owe nothing to the package: kernels from SciPy, and the dual as a textbook QP."""

import numpy as np
import qpsolvers
from scipy.spatial.distance import cdist


def kernel_matrix(name, A, B, gamma=1.0, coef0=0.0, degree=3):
    return {
        "linear": lambda: A @ B.T,
        "gaussian": lambda: np.exp(-gamma * cdist(A, B, "sqeuclidean")),
        "laplacian": lambda: np.exp(-gamma * cdist(A, B)),
        "laplacian_l1": lambda: np.exp(-gamma * cdist(A, B, "cityblock")),
        "polynomial": lambda: (gamma * A @ B.T + coef0) ** degree,
        "sigmoid": lambda: np.tanh(gamma * A @ B.T + coef0),
    }[name]()


def dense_svdd(K, lower, upper):
    """The optimal multipliers."""
    if upper.sum() - lower.sum() < 1 + 1e-9:
        return upper / upper.sum()
    size, ones = K.diagonal().mean(), np.ones((1, len(K)))
    tight = {"eps_abs": 1e-11, "eps_duality_gap_abs": 1e-12, "eps_duality_gap_rel": 1e-12}
    return qpsolvers.solve_qp(
        2 * K / size, -K.diagonal() / size, A=ones, b=np.ones(1), lb=lower, ub=upper, solver="piqp", **tight
    )


def squared_distances(K, alpha):
    return K.diagonal() - 2 * K @ alpha + alpha @ K @ alpha


def multipliers(model, count):
    alpha = np.zeros(count)
    alpha[model.support_] = model.dual_coef_
    return alpha


def violation(distances, alpha, lower, upper):
    """How much farther a row that could take more weight is than one that could give some up."""
    slack = 1e-9 * np.abs(alpha).max()
    return max(distances[alpha < upper - slack].max(initial=-np.inf) - distances[alpha > lower + slack].min(), 0)
