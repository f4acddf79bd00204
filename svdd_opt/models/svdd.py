"""Support Vector Data Description (Tax and Duin 2004)."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from svdd_opt.checks import check_number
from svdd_opt.inputs import checked_rows, checked_weights, negative_rows
from svdd_opt.kernels import LINEAR, Hybrid, KernelLike
from svdd_opt.models.kernel_detector import KernelDetector
from svdd_opt.models.training import Training
from svdd_opt.solvers.solve import Problem
from svdd_opt.storage import State

_VANISHING = 1e-9  # a smaller kernel sum keeps fewer than seven digits beside the constant part of a squared distance
_UNDERFLOWING = 1e-200  # a smaller one may have lost terms, and its logarithm is found by the slower, shifted sum


class SVDD(KernelDetector):
    """The smallest sphere in feature space that holds the normal rows and excludes the negative examples.

    Its centre is sum_i a_i phi(x_i), where `a` minimises a'Ka - diag(K)'a with sum(a) = 1, 0 <= a_i <= C w_i for
    normal rows and -C_negative w_i <= a_i <= 0 for negatives.

    Parameters
    ----------
    kernel : "linear", "gaussian" ("rbf"), "polynomial" ("poly"), "sigmoid", "laplacian", "laplacian_l1", names
        joined by "+", a `Hybrid`, or a callable (A, B) -> matrix (len(A), len(B)).
    gamma : a number, "scale" for 1 / (n_features X.var()), or "auto" for 1 / n_features. The Laplacian kernel takes
        the square root of those two, and its L1 form divides that by sqrt(n_features).
    degree, coef0 : of the polynomial kernel; `coef0` also of the sigmoid kernel.
    nu : the largest share of the normal rows that may lie outside, in (0, 1].
    C : replaces `nu` when given: C = 1 / (nu n).
    C_negative : the cost of a negative example; by default C.
    solver : "auto"; "smo", which is slower and has the bits of 0.1.0; or the name of an installed qpsolvers back
        end, which then solves the dense dual.
    cache_size : MiB for the largest kernel block that "auto" may hold.
    max_iter : SMO steps before a `ConvergenceWarning`; -1 means 2 million plus 100 a row.
    repulsion : lowers each normal row's weight by (1 + odds) ** repulsion, where the odds are the density of the
        negative examples at its place over that of the normal rows. So the sphere draws back from their side.

    Attributes
    ----------
    radius_ : float
    support_, support_vectors_, dual_coef_ : shapes (m,), (m, n_features), (m,). `dual_coef_` is signed and sums to 1.
    gamma_, C_ : the values used; `gamma_` has one per part for a hybrid.
    kkt_violation_ : the largest violation of the optimality conditions over all rows, in squared distance.
    n_iter_, converged_ : SMO steps, and whether they met the tolerance.
    training_scores_ : `outlier_scores` of the training rows, shape (n,).
    """

    def __init__(
        self,
        kernel: KernelLike = "gaussian",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        nu: float = 0.1,
        C: float | None = None,
        C_negative: float | None = None,
        solver: str = "auto",
        cache_size: float = 400,
        max_iter: int = -1,
        repulsion: float = 0.0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.C = C
        self.C_negative = C_negative
        self.solver = solver
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.repulsion = repulsion

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X (n, n_features). `y == -1` marks a negative example; a weight acts like repeating its row."""
        return self.fit_prepared(self.prepare(X, y, sample_weight))

    def prepare(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Training:
        """The half of `fit` that no parameter affects; a search does it once per fold."""
        rows = checked_rows(self, X, reset=True)
        return Training.of(rows, negative_rows(y, len(rows)), checked_weights(sample_weight, len(rows)))

    def needs_only_distances(self) -> bool:
        """Whether it can fit a tabulated training: its kernel is a function of the distance, with a number as gamma."""
        return not callable(self.kernel) and all(
            part.name in ("gaussian", "laplacian") and not isinstance(part.gamma or self.gamma, str)
            for part in Hybrid.of(self.kernel).parts
        )

    def with_vectors(self, support_vectors: np.ndarray) -> Self:
        """Turn this model of a tabulated training into one of rows, given the rows at `support_`."""
        self.support_vectors_, self.n_features_in_, self._table = support_vectors, support_vectors.shape[1], None
        return self

    def fit_prepared(self, training: Training) -> Self:
        self.n_features_in_, self._table = training.X.shape[1], training.table
        if check_number("repulsion", self.repulsion, at_least=0, at_most=10) and training.negative.any():
            training = training.reweighted(
                np.where(training.negative, 1, (1 + training.negative_odds) ** -self.repulsion)
            )
        self.C_, negative_cost = self._costs(float(training.weights[~training.negative].sum()))
        self._settle_kernel(training)

        # A linear sphere moves with the data, and centring keeps far-off data from cancelling in x.y.
        linear = bool(self.terms_) and all(term.code == LINEAR for term in self.terms_)
        self.origin_ = training.rows.mean(axis=0) if linear else None
        rows, gram = self._centred(training.rows), self._gram()

        lower = np.where(training.negative, -negative_cost * training.weights, 0.0)
        never_reached = 2 - lower.sum()
        upper = np.where(training.negative, 0.0, np.minimum(self.C_ * training.weights, never_reached))
        problem = Problem(gram, rows, gram.diagonal(rows), True, lower, upper)
        # Never looser than half of LIBSVM's default tolerance, whose multipliers are ours divided by C.
        solution = self._solve(problem, solver=self.solver, max_gap=5e-4 * self.C_ * training.row_weights.mean())

        point = solution.point
        limits = np.where(training.row_negative, negative_cost, self.C_) * training.row_weights
        self.dual_coef_ = self._support(training, point.alpha, np.minimum(limits, never_reached))
        self.support_vectors_ = training.X.take(self.support_, axis=0)
        self.center_norm_ = float((point.alpha * problem.sums(point)).sum())  # the centre's squared length, a'Ka
        squared_radius = self.center_norm_ - 2 * solution.level
        self.radius_ = math.sqrt(max(squared_radius, 0.0))
        self.offset_ = -squared_radius - 2 * solution.allowance
        # Never above the sum at the boundary, so that no row changes sides.
        boundary_sum = (self.offset_ + self.center_norm_ + problem.diagonal[0]) / 2
        self.vanishing_ = min(_VANISHING * problem.diagonal[0], max(boundary_sum, 0.0)) if gram.decays else 0.0
        self._keep_training_scores(training, 2 * point.slope - self.center_norm_)
        return self

    def _costs(self, normal_weight: float) -> tuple[float, float]:
        if self.C is None:
            cost = 1 / (check_number("nu", self.nu, above=0, at_most=1) * normal_weight)
        else:
            cost = check_number("C", self.C, above=0)
            if cost * normal_weight < 1 - 1e-12:
                raise ValueError(
                    f"C must be at least 1/n = {1 / normal_weight:.6g} for {normal_weight:g} rows, got {cost:g}. "
                    "Raise C, or give nu in (0, 1], which is always feasible."
                )
        return cost, cost if self.C_negative is None else check_number("C_negative", self.C_negative, at_least=0)

    def _centred(self, X: np.ndarray) -> np.ndarray:
        return X if self.origin_ is None else X - self.origin_

    def _squared_distances(self, X: np.ndarray, sums: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            squared = self._gram().diagonal(self._centred(X)) - 2 * sums + self.center_norm_
        return np.where(np.isfinite(squared), squared, np.inf)  # a row that overflows the kernel is far away

    def _sums(self, X: np.ndarray) -> np.ndarray:
        return self._gram().sums(self._centred(X), self._centred(self.support_vectors_), self.dual_coef_)

    def log_sums(self, X: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """log sum_i a_i k(x, x_i) over the chosen support vectors, without underflow, for rows that are checked."""
        return self._built_in_gram().log_sums(X, self.support_vectors_[chosen], self.dual_coef_[chosen])

    def _ordered_sums(self, X: np.ndarray) -> np.ndarray:
        """`_sums`; where the normal rows' part vanishes, it goes on falling by that part's logarithm."""
        sums = self._sums(X)
        far = np.flatnonzero(sums < self.vanishing_) if self.vanishing_ else ()
        if len(far):
            logs = np.minimum(self.log_sums(X[far], self.dual_coef_ > 0) - math.log(self.vanishing_), 0.0)
            sums[far] += self.vanishing_ * (1 + logs - np.exp(logs))
        return sums

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return -self._squared_distances(X, self._ordered_sums(X))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Minus the squared distance to the centre: higher is more normal.

        Under a kernel that decays, all far rows have the same distance but for rounding. Their scores keep falling, by
        2e-9 for each factor of e in the kernel's values, so that they keep their order at any distance.
        """
        return self._scores(checked_rows(self, X, reset=False))

    def rank_scores(self, X: ArrayLike) -> np.ndarray:
        """Scores in the order of `score_samples`, spread out so that those of similar fits can be compared.

        For a kernel that decays they are log sum_i a_i k(x, x_i); for any other, minus the squared distance.
        """
        rows = checked_rows(self, X, reset=False)
        if not self._gram().decays:
            return self._scores(rows)
        if self.dual_coef_.min() > 0:
            sums = self._sums(rows)
            logs, far = np.log(np.maximum(sums, _UNDERFLOWING)), np.flatnonzero(sums < _UNDERFLOWING)
            if len(far):
                logs[far] = self.log_sums(rows[far])
            return logs
        return np.arcsinh(self._ordered_sums(rows) / _VANISHING) + math.log(_VANISHING / 2)  # the sum may be negative

    def squared_distance(self, X: ArrayLike) -> np.ndarray:
        """The square of `distance`. An indefinite kernel can make it negative."""
        rows = checked_rows(self, X, reset=False)
        return self._squared_distances(rows, self._sums(rows))

    def distance(self, X: ArrayLike) -> np.ndarray:
        """The distance to the centre in feature space; compare it with `radius_`."""
        return np.sqrt(np.maximum(self.squared_distance(X), 0.0))

    def write_state(self) -> dict[str, object]:
        own = {"C": self.C_, "origin": self.origin_, "center_norm": self.center_norm_, "radius": self.radius_}
        return super().write_state() | own | {"vanishing": self.vanishing_}

    def read_state(self, state: State) -> None:
        super().read_state(state)
        self.dual_coef_ = state.array("dual_coef", len(self.support_))
        self.origin_ = state.array("origin", self.n_features_in_) if state.has("origin") else None
        self.C_, self.offset_, self.radius_ = state.number("C", True), state.number("offset"), state.number("radius")
        self.center_norm_, self.vanishing_ = state.number("center_norm"), state.number("vanishing")
