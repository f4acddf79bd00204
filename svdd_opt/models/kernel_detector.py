"""What SVDD and the one-class SVM share: kernel parameters, the call to the solver, and outlier scores."""

import math
import time
import warnings
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import ConvergenceWarning

from svdd_opt.checks import check_choice, check_count, check_number
from svdd_opt.kernels import GAUSSIAN, GAUSSIAN_BY_EXP, NAMES, PARAMETERS, Hybrid, KernelLike
from svdd_opt.models.training import Training
from svdd_opt.solvers.gram import BuiltInGram, Gram, Rows, Term, TiledGram
from svdd_opt.solvers.solve import Problem, Solution, solve
from svdd_opt.storage import State, save_model

_PART = "kernel__"


class KernelDetector(OutlierMixin, BaseEstimator):
    """Base of the detectors that solve the shared dual. Subclasses give `fit`, `score_samples` and `offset_`."""

    kernel: KernelLike
    gamma: float | str
    degree: int
    coef0: float
    cache_size: float
    max_iter: int
    solver: str
    offset_: Any  # a number, or an array of one as in scikit-learn's one-class SVM
    dual_coef_: Any  # likewise
    support_vectors_: Rows
    n_features_in_: int
    _table: np.ndarray | None = None  # of a tabulated training

    save = save_model

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()  # it inspects the signature, which costs a tenth of a small trial

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if deep and (isinstance(self.kernel, Hybrid) or (isinstance(self.kernel, str) and "+" in self.kernel)):
            params |= {_PART + key: value for key, value in Hybrid.of(self.kernel).settings().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `kernel__k2__gamma` and the like reach the parts of a hybrid kernel."""
        parts = {key.removeprefix(_PART): params.pop(key) for key in list(params) if key.startswith(_PART + "k")}
        super().set_params(**params)
        if parts:
            self.kernel = Hybrid.of(self.kernel).with_settings(parts)
        return self

    def _settle_kernel(self, training: Training) -> None:
        """Set `terms_`, the built-in kernels with every parameter a number, and `gamma_`."""
        terms = []
        for part in () if callable(self.kernel) else Hybrid.of(self.kernel).parts:
            gamma = self.gamma if part.gamma is None else part.gamma
            if isinstance(gamma, str):
                rule = check_choice("gamma", gamma, ("scale", "auto"))
                gamma = 1 / ((training.total_variance or 1.0) if rule == "scale" else training.rows.shape[1])
                if part.name.startswith("laplacian"):  # not squared; and L1 is about sqrt(features) times Euclid's
                    gamma = math.sqrt(gamma / (training.rows.shape[1] if part.name == "laplacian_l1" else 1))
            degree = self.degree if part.degree is None else part.degree
            coef0 = self.coef0 if part.coef0 is None else part.coef0
            degree = degree if "degree" in PARAMETERS[part.name] else 1
            terms.append(Term.checked(part.name, gamma, coef0, degree, part.weight))
        self.terms_ = tuple(term for term in terms if term.weight)
        if not self.terms_ and not callable(self.kernel):
            raise ValueError(f"A hybrid kernel needs a part with a weight above zero, got {self.kernel!r}.")
        gammas = tuple(term.gamma for term in terms)
        self.gamma_: float | tuple[float, ...] | None = gammas[0] if len(gammas) == 1 else gammas or None

    def _gram(self) -> Gram:
        return TiledGram(self.kernel) if callable(self.kernel) else self._built_in_gram()

    def _built_in_gram(self) -> BuiltInGram:
        terms = self.terms_
        if self.solver == "smo":  # it has the bits of 0.1.0, which that release's journals need
            terms = tuple(term._replace(code=GAUSSIAN_BY_EXP) if term.code == GAUSSIAN else term for term in terms)
        return BuiltInGram(terms, self._table)

    def _solve(self, problem: Problem, **options: Any) -> Solution:
        max_iter = check_count("max_iter", self.max_iter, -1)
        cache_bytes = 2**20 * check_number("cache_size", self.cache_size, above=0)
        start = time.perf_counter()
        solution = solve(problem, max_steps=None if max_iter == -1 else max_iter, cache_bytes=cache_bytes, **options)
        self.fit_seconds_ = time.perf_counter() - start
        self.n_iter_ = max(solution.steps, 1)  # a start that is already optimal counts as one iteration
        self.converged_ = solution.converged
        self.kkt_violation_ = 2 * solution.gap
        if not solution.converged:
            warnings.warn(
                f"The solver stopped after {solution.steps:,} steps with the optimality conditions violated by "
                f"{self.kkt_violation_:.2g}. Scale the features, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return solution

    def _support(self, training: Training, alpha: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Set `support_` from the groups' multipliers, and return the multipliers of its rows."""
        per_row = training.groups.share(alpha, limits)
        support = per_row.nonzero()[0]
        self.support_ = training.kept[support]
        return per_row[support]

    def _keep_training_scores(self, training: Training, group_scores: np.ndarray) -> None:
        scores = group_scores[training.groups.members]
        if len(scores) < training.X.shape[0]:  # rows without weight took no part in the solve
            scores = self._scores(training.X)
        self.training_scores_ = self.offset_ - scores
        self.score_scale_ = float(np.abs(self.offset_ - group_scores).max()) or 1.0

    def write_state(self) -> dict[str, object]:
        """What both detectors store. Not `fit_seconds_`: the same fit should give the same file."""
        return {
            "terms": [[NAMES[term.code], *term[1:]] for term in self.terms_],
            "gamma": self.gamma_,
            "offset": self.offset_,
            "support": self.support_,
            "support_vectors": self.support_vectors_,
            "dual_coef": self.dual_coef_,
            "training_scores": self.training_scores_,
            "score_scale": self.score_scale_,
            "n_iter": self.n_iter_,
            "converged": self.converged_,
            "kkt_violation": self.kkt_violation_,
        }

    def read_state(self, state: State) -> None:
        self.terms_ = tuple(Term.checked(*term) for term in state.each("terms", list))
        if not self.terms_ and self.kernel != "precomputed":
            raise ValueError("terms is empty")
        self.gamma_ = None
        if state.has("gamma"):
            single = isinstance(state.of("gamma", object), float)
            self.gamma_ = state.number("gamma") if single else tuple(state.array("gamma", None).tolist())
        self.training_scores_ = state.array("training_scores", None, infinite=True)
        self.support_ = state.positions("support", len(self.training_scores_))
        shape = (len(self.support_), self.n_features_in_) if self.terms_ else (0, 0)
        self.support_vectors_ = state.matrix("support_vectors", *shape)
        self.score_scale_, self.kkt_violation_ = state.number("score_scale", True), state.number("kkt_violation")
        self.n_iter_, self.converged_ = state.of("n_iter", int), state.of("converged", bool)

    def _scores(self, X: Rows) -> np.ndarray:
        """`score_samples` of rows that are already checked."""
        raise NotImplementedError

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """`score_samples` minus `offset_`: negative outside the boundary."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """+1 for a normal row, -1 for an anomaly. A row on the boundary is normal."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, **options: Any) -> np.ndarray:
        return self.fit(X, y, **options).predict(X)  # the inherited method drops y, and with it the negatives

    def outlier_scores(self, X: ArrayLike) -> np.ndarray:
        """Scores that rise with outlierness and are 0 on the boundary; `training_scores_` has the training rows'."""
        return -self.decision_function(X)

    def normalized_scores(self, X: ArrayLike) -> np.ndarray:
        """Outlier scores mapped to [0, 1] in the same order, with the boundary at 0.5."""
        return 0.5 + np.arctan(self.outlier_scores(X) / (self.score_scale_ / 4)) / np.pi

    def classify(self, X: ArrayLike, threshold: float = 0.5) -> np.ndarray:
        """-1 where the normalised score is above `threshold`, else +1."""
        threshold = check_number("threshold", threshold, at_least=0, at_most=1)
        return np.where(self.normalized_scores(X) > threshold, -1, 1)
