"""Folds, from any of the ways to ask for them."""

import numpy as np
from sklearn.model_selection import LeaveOneOut, ShuffleSplit, StratifiedShuffleSplit, check_cv

from svdd_opt.checks import check_choice
from svdd_opt.tuning.fitting import Rows

Split = tuple[np.ndarray, np.ndarray]
_LEAST_TRAINING_ROWS, _LEAST_TEST_ROWS = 20, 500  # of each class, in a thinned fold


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


def thinned(splits: list[Split], classes: np.ndarray, share: float) -> list[Split]:
    """The splits with that share of each class's rows, in their order. A smaller share's rows are among a larger's.

    Test rows are thinned only where they are so many that the metric stays steady.
    """
    turns = np.random.default_rng(0).permutation(len(classes))

    def part(rows: np.ndarray, least: int) -> np.ndarray:
        kept = np.zeros(len(rows), dtype=bool)
        for label in np.unique(classes[rows]):
            places = np.flatnonzero(classes[rows] == label)
            kept[places[np.argsort(turns[rows[places]])[: max(round(share * len(places)), least)]]] = True
        return rows[kept]

    return [(part(train, _LEAST_TRAINING_ROWS), part(test, _LEAST_TEST_ROWS)) for train, test in splits]
