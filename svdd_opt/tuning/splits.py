"""Folds, from any of the ways to ask for them."""

import numpy as np
from sklearn.model_selection import LeaveOneOut, ShuffleSplit, StratifiedShuffleSplit, check_cv

from svdd_opt.checks import check_choice
from svdd_opt.tuning.fitting import Rows

Split = tuple[np.ndarray, np.ndarray]


def make_splits(cv: object, X: Rows, y: np.ndarray | None, groups: object = None, stratify: bool = True) -> list[Split]:
    """What scikit-learn's `cv` takes; also a share in (0, 1) for one holdout set, or "loo" for leave-one-out."""
    if isinstance(cv, float):
        cv = (StratifiedShuffleSplit if stratify else ShuffleSplit)(1, test_size=cv, random_state=0)
    elif isinstance(cv, str):
        check_choice("cv", cv, ["loo"])
        cv = LeaveOneOut()
    positions = np.arange(np.shape(X)[0])
    return [
        (positions[train], positions[test]) for train, test in check_cv(cv, y, classifier=stratify).split(X, y, groups)
    ]
