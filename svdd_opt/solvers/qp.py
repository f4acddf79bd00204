"""The dual as a dense QP, through qpsolvers."""

import warnings
from typing import Any

import numpy as np

from svdd_opt.checks import check_choice
from svdd_opt.solvers.dual import Point

OWN_SOLVERS = ("auto", "smo")
DEFAULT_BACKEND = "piqp"
MAX_DENSE_ROWS = 10_000
# Our matrix is singular, and some back ends need a definite one. A ridge only moves the start of the later descent.
_RIDGES = (0.0, 1e-9, 1e-6, 1e-3)

TIGHT = {
    "piqp": {
        "max_iter": 50,
        "eps_abs": 1e-12,
        "eps_rel": 1e-13,
        "eps_duality_gap_abs": 1e-13,
        "eps_duality_gap_rel": 1e-13,
    }
}


def check_backend(name: object) -> str:
    import qpsolvers

    return check_choice("solver", name, [*OWN_SOLVERS, *qpsolvers.available_solvers])


def solve_qp(
    backend: str, options: dict[str, Any] | None = None, reasons: list[str] | None = None, **problem: Any
) -> np.ndarray | None:
    """The minimiser of a `qpsolvers.Problem`, or None where the back end finds none. Its objection joins `reasons`."""
    import qpsolvers  # slow to import, and most fits never need it

    try:
        solution = qpsolvers.solve_problem(qpsolvers.Problem(**problem), solver=backend, **(options or {}))
    except Exception as error:  # each back end raises classes of its own
        if reasons is not None:
            reasons.append(str(error))
        return None
    return solution.x if solution.found and solution.x is not None and np.isfinite(solution.x).all() else None


def _centred(K: np.ndarray) -> np.ndarray:
    """K as it acts on steps that keep the sum of the multipliers."""
    middle = K.diagonal().argsort(kind="stable")[len(K) // 2]  # a mean would let one huge row swamp all others
    return K - K[middle] - K[middle][:, None] + K[middle, middle]


def is_convex(K: np.ndarray) -> bool:
    eigenvalues = np.linalg.eigvalsh(_centred(K))
    return bool(eigenvalues[0] >= -1e-10 * eigenvalues[-1] - 1e-14 * len(K) * np.abs(K).max())


def minimise(
    K: np.ndarray,
    point: Point,
    backend: str,
    options: dict[str, Any] | None,
    ridge: float = 0.0,
    reasons: list[str] | None = None,
) -> np.ndarray | None:
    """The best multipliers with the same sum as `point`'s, for its (n, n) block K; None if the back end fails."""
    count = len(K)
    # Back ends have absolute tolerances, so they get a step of about unit size under a matrix of about unit size.
    P = _centred(K)
    curvature = np.median(np.abs(P.diagonal())) or np.abs(P).max() or 1.0
    unit = min((point.upper - point.lower).mean(), np.abs(point.alpha).max() or np.inf)
    P /= curvature
    P[np.diag_indices(count)] += ridge
    q = (point.slope - np.median(point.slope)) / (curvature * unit)
    down, up = (point.lower - point.alpha) / unit, (point.upper - point.alpha) / unit
    step = solve_qp(backend, options, reasons, P=P, q=q, A=np.ones((1, count)), b=np.zeros(1), lb=down, ub=up)
    if step is None:
        return None

    # Interior-point methods stop just short of a bound. A row belongs on it if its slope pushes harder than that.
    step = np.clip(step, down, up)
    push = np.einsum("ij,j->i", P, step) + q
    push -= push[np.minimum(step - down, up - step).argmax()]
    at_lower, at_upper = step - down < np.clip(push, 1e-9, 1e-4), up - step < np.clip(-push, 1e-9, 1e-4)
    alpha = np.where(at_lower, point.lower, np.where(at_upper, point.upper, point.alpha + unit * step))
    alpha = np.clip(alpha, point.lower, point.upper)

    # Restore the sum, from the free rows if they have the room.
    missing = point.alpha.sum() - alpha.sum()
    if abs(missing) > 1e-13:
        room = point.upper - alpha if missing > 0 else alpha - point.lower
        inner_room = np.minimum(point.upper - alpha, alpha - point.lower)
        room = inner_room if inner_room.sum() > abs(missing) else room
        alpha += missing * room / room.sum()
    return alpha


def minimise_whole(K: np.ndarray, point: Point, backend: str) -> np.ndarray:
    """`minimise` for a back end that the user chose: a failure is an error."""
    reasons: list[str] = []
    attempts = [(TIGHT[backend], 0.0)] if backend in TIGHT else []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # sparse back ends complain about the dense matrix that we must give them
        for options, ridge in [*attempts, *((None, ridge) for ridge in _RIDGES)]:
            if (alpha := minimise(K, point, backend, options, ridge, reasons)) is not None:
                return alpha
    said = f" ({reasons[-1]})" if reasons else ""
    raise RuntimeError(f"The {backend} back end found no solution{said}. Use solver='auto' or another back end.")
