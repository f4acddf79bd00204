"""Fits and scores as 0.1.0 computed them, to the bit: a journal of that release goes on with its own ties."""

import math

import numpy as np
from sklearn.base import BaseEstimator, clone

from svdd_opt.inputs import checked_rows
from svdd_opt.models.detectors import last_step
from svdd_opt.models.kernel_detector import KernelDetector
from svdd_opt.models.svdd import SVDD
from svdd_opt.solvers.gram import BuiltInGram


def with_version_1_solver(estimator: BaseEstimator) -> BaseEstimator:
    """Under a narrow kernel many rows lie within the tolerance of each other, and the solver's path orders them."""
    estimator = clone(estimator)
    if isinstance(final := last_step(estimator), KernelDetector) and final.solver == "auto":
        final.solver = "smo"
    return estimator


def version_1_scores(model: SVDD, X: np.ndarray, ranked_by_distance: bool) -> np.ndarray:
    decays = bool(model.terms_) and BuiltInGram(model.terms_).decays
    if ranked_by_distance or not decays or model.dual_coef_.min() <= 0:
        return model.squared_distance(X) + model.offset_
    # Measuring from the boundary changes no order, but its rounding can make two rows tie.
    constant = model.center_norm_ + sum(term.weight for term in model.terms_)
    logs = model.log_sums(checked_rows(model, X, reset=False))
    return math.log(max((model.offset_ + constant) / 2, 1e-300)) - logs
