"""Which rows are held out together, so that their scores are like those of rows to come."""

import math

import numpy as np
from sklearn.model_selection import KFold

from svdd_opt.tuning.splits import Split, make_splits

FOLDS = 10  # with fewer, the held-out models would know much less than the final one
_GAP_SHARE = 0.02  # of the rows, on each side of an ordered fold: neighbours in time resemble each other
_BLOCKS = 60
_RANKED_VALUES = 1_000_000


def is_ordered(X: np.ndarray) -> bool:
    """Whether some column's ranks resemble those of the row before by more than chance allows."""
    from scipy.stats import rankdata

    count = int(np.clip(_RANKED_VALUES // max(X.shape[1], 1), 600, 5000))
    middle = X[max(0, len(X) // 2 - count // 2) :][:count]
    ranks = np.nan_to_num(rankdata(middle, axis=0, nan_policy="omit") - ((~np.isnan(middle)).sum(axis=0) + 1) / 2)
    spread = (ranks**2).sum(axis=0)
    # In a column that is nearly always the same, two rare values side by side would look like order.
    usable = (spread > 0) & ((ranks != np.median(ranks, axis=0)).sum(axis=0) >= min(30, len(middle) // 3))
    correlation = (ranks[1:] * ranks[:-1]).sum(axis=0)[usable] / spread[usable]
    return bool(correlation.max(initial=0) > max(0.2, 4.2 / math.sqrt(len(middle))))


def contiguous_folds(count: int, ordered: bool, lead: int = 0) -> list[Split]:
    """`lead` is how many rows before a held-out row bear on its score, and so must not be trained on either."""
    rows, gap = np.arange(count), int(count * _GAP_SHARE) if ordered else 0
    tests = np.array_split(rows, min(FOLDS, count))
    return [
        (rows[(rows < test[0] - max(gap, min(lead, count // 4))) | (rows > test[-1] + gap)], test) for test in tests
    ]


def halves(count: int) -> list[Split]:
    """Each half of an ordered record, forecast from the other."""
    first, second = np.array_split(np.arange(count), 2)
    return [(second, first), (first, second)] if count >= 2 * FOLDS else []


def given_folds(cv: object, X: object, signs: np.ndarray) -> list[Split]:
    """The user's `cv`; a number means contiguous folds."""
    return make_splits(KFold(cv) if isinstance(cv, int) else cv, X, signs, stratify=False)


def spaced(rows: np.ndarray, most: int, generator: np.random.Generator) -> np.ndarray:
    """At most `most` of the rows, in their order. Drawn at random, since a stride could lock onto a cycle."""
    return rows if len(rows) <= most else np.sort(generator.choice(rows, most, replace=False))


def pieces(count: int, most: int, parts: int) -> np.ndarray:
    """At most `most` of `count` positions, in unbroken parts that are spread evenly from the first to the last."""
    if count <= most:
        return np.arange(count)
    length = max(most // parts, 1)
    return np.unique(np.linspace(0, count - length, min(parts, most)).astype(int)[:, None] + np.arange(length))


def blocks(scores: np.ndarray, ordered: bool) -> list[np.ndarray]:
    """A separate run in parts, to see how its alarms vary over time."""
    return np.array_split(scores, FOLDS) if ordered and len(scores) >= FOLDS**2 else [scores]


def fit_and_calibration_rows(count: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Deal long blocks out, two for fitting to one for calibration, so that both span the whole record."""
    dealt = np.array_split(np.arange(count), min(_BLOCKS, count))
    return np.concatenate([block for number, block in enumerate(dealt) if number % 3 < 2]), dealt[2::3]


def storable(cv: object) -> int | float | str | None:
    """`cv` for a model file, which holds no code and no row numbers: a splitter is kept as its description."""
    if cv is None or isinstance(cv, int | float | str):
        return cv
    return " ".join(repr(cv).split()) if hasattr(cv, "split") else "given folds"
