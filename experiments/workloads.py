"""Real rows for the benchmarks, and the timer."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.preprocessing import scale

from svdd_opt.data import load_dataset, load_tennessee_eastman

# The solver's constants were set without timing these.
HELD_OUT = {"photo", "large patches", "plant", "spambase", "mammography", "letter", "breastw"}


@cache
def labelled(name: str) -> tuple[np.ndarray, np.ndarray]:
    """An ADBench set, patches of scikit-learn's sample photograph, or the first columns of Tennessee Eastman."""
    if side := {"photo": 2, "large patches": 3}.get(name):
        windows = np.lib.stride_tricks.sliding_window_view(load_sample_image("china.jpg"), (side, side, 3))
        X = windows.reshape(-1, 3 * side**2)
    elif width := {"plant": 52, "half plant": 28}.get(name):
        X = np.vstack([load_tennessee_eastman(fault) for fault in range(22)])[:, :width]
    else:
        return load_dataset(name)
    return X.astype(float), np.ones(len(X))


def normal_rows(name: str, count: int, seed: int = 0) -> np.ndarray:
    """Z-scores of up to `count` random normal rows."""
    X, y = labelled(name)
    return scale(X[np.random.default_rng(seed).permutation(np.flatnonzero(y == 1))[:count]])


def timed(work: Callable[[], Any], patience: float = 0.6) -> tuple[float, Any]:
    """The least time of as many runs as start within `patience` seconds, and the result."""
    times: list[float] = []
    while sum(times) < patience:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result
