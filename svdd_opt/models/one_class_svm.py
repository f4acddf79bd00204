"""The one-class SVM of Schölkopf et al. (2001), as a drop-in for scikit-learn's."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags

from svdd_opt.checks import check_number
from svdd_opt.inputs import checked_rows, checked_weights
from svdd_opt.kernels import LINEAR, KernelLike
from svdd_opt.models.kernel_detector import KernelDetector
from svdd_opt.models.training import Training
from svdd_opt.solvers.gram import Gram, Rows, TiledGram, as_rows
from svdd_opt.solvers.solve import Problem
from svdd_opt.storage import State

_DENSE_COST = 100  # dense loops win until they visit this many zeros for each stored value


def _dense_if_cheap(X: Rows) -> Rows:
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= min(_DENSE_COST * (X.nnz + X.shape[0]), 2**26):
        return as_rows(X.toarray())
    return X


class OneClassSVM(KernelDetector):
    """The plane in feature space that cuts the rows off from the origin with the widest margin.

    Minimises a'Ka with sum(a) = nu n and 0 <= a_i <= w_i. Parameters, fitted attributes and decision values are
    those of `sklearn.svm.OneClassSVM`; `kernel`, `gamma` and `solver` also take all that `SVDD`'s do.

    `tol` is the largest violation accepted, in LIBSVM's units. The solver goes on to its own tolerance where that is
    tighter, as it usually is. `gamma="scale"` counts sample weights, so that a weight acts like repeating its row.
    """

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str = "auto",
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.solver = solver

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _checked(self, X: ArrayLike, reset: bool) -> Rows:
        return checked_rows(self, X, reset=reset, accept_sparse=self.kernel != "precomputed" and "csr")

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X (n, n_features), or to the kernel matrix (n, n) if it is precomputed. y is ignored."""
        X = self._checked(X, reset=True)
        weights = checked_weights(sample_weight, X.shape[0])
        training, gram = self._training(X, weights)
        total = check_number("nu", self.nu, above=0, at_most=1) * training.weights.sum()
        upper = np.minimum(training.weights / total, 2.0)
        problem = Problem(gram, training.rows, gram.diagonal(training.rows), False, np.zeros(len(upper)), upper)
        max_gap = check_number("tol", self.tol, above=0) / (2 * total)
        solution = self._solve(problem, solver=self.solver, max_gap=max_gap, shrinking=bool(self.shrinking))

        coefficients = self._support(training, total * solution.point.alpha, training.row_weights)[None]
        self.dual_coef_ = type(X)(coefficients) if sparse.issparse(X) else coefficients
        self.support_ = self.support_.astype(np.int32)
        self.support_vectors_ = X[self.support_] if self.terms_ or callable(self.kernel) else np.empty((0, 0))
        self.offset_ = np.array([total * (solution.level - solution.allowance)])
        self._keep_training_scores(replace(training, X=X), total * solution.point.slope)
        self._set_libsvm_attributes()
        if self.verbose:
            print(f"{self.n_iter_} steps, {len(self.support_)} support vectors, violation {self.kkt_violation_:.2g}")
        return self

    def _set_libsvm_attributes(self) -> None:
        self.intercept_ = -self.offset_
        self.n_support_ = np.array([len(self.support_)], dtype=np.int32)
        self.shape_fit_ = (len(self.training_scores_), self.n_features_in_)
        self.fit_status_ = int(not self.converged_)

    def read_state(self, state: State) -> None:
        super().read_state(state)
        self.dual_coef_, self.offset_ = state.matrix("dual_coef", 1, len(self.support_)), state.array("offset", 1)
        self._set_libsvm_attributes()

    def _training(self, X: Rows, weights: np.ndarray) -> tuple[Training, Gram]:
        no_negatives = np.zeros(X.shape[0], dtype=bool)
        if self.kernel == "precomputed":
            if X.shape[0] != X.shape[1]:
                raise ValueError(f"A precomputed kernel must be a square matrix, got shape {X.shape}.")
            self.terms_, self.gamma_ = (), None
            positions = np.arange(len(X), dtype=np.float64)[:, None]  # they stand in for the rows
            lookup = TiledGram(lambda A, B: X[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))])
            return Training.of(positions, no_negatives, weights), lookup
        training = Training.of(X if callable(self.kernel) else _dense_if_cheap(X), no_negatives, weights)
        self._settle_kernel(training)
        return training, self._gram_for(training.rows)

    def _gram_for(self, *row_sets: Rows) -> Gram:
        if self.terms_ and any(sparse.issparse(rows) for rows in row_sets):
            return TiledGram(self._built_in_gram().sparse_matrix)
        return self._gram()

    def _coefficients(self) -> np.ndarray:
        return (self.dual_coef_.toarray() if sparse.issparse(self.dual_coef_) else self.dual_coef_)[0]

    def _scores(self, X: Rows) -> np.ndarray:
        if self.kernel == "precomputed":
            return np.einsum("ij,j->i", X[:, self.support_], self._coefficients())
        support = self.support_vectors_
        if self.terms_:
            X, support = _dense_if_cheap(X), _dense_if_cheap(support)
        return self._gram_for(X, support).sums(X, support, self._coefficients())

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """sum_i a_i k(x, x_i): higher is more normal."""
        return self._scores(self._checked(X, reset=False))

    @property
    def coef_(self) -> Any:
        """The plane's normal, shape (1, n_features); only for the linear kernel."""
        if [term.code for term in self.terms_] != [LINEAR]:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self.terms_[0].weight * (self.dual_coef_ @ self.support_vectors_)
