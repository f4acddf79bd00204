"""Generated two-class data in two or three dimensions. Labels are +1 for normal and -1 for abnormal."""

import numpy as np
from sklearn.model_selection import train_test_split

from svdd_opt.checks import check_count, check_number

MAX_ROWS = 10_000_000
Labelled = tuple[np.ndarray, np.ndarray]


def _labels(n_normal: int, n_abnormal: int) -> np.ndarray:
    counts = check_count("n_normal", n_normal, 1, MAX_ROWS), check_count("n_abnormal", n_abnormal, 0, MAX_ROWS)
    return np.repeat([1, -1], counts)


def _finish(X: np.ndarray, y: np.ndarray, noise: float, generator: np.random.Generator) -> Labelled:
    X = X + generator.normal(0, check_number("noise", noise, at_least=0), X.shape)
    order = generator.permutation(len(y))
    return X[order].round(8), y[order]  # sin and cos differ between processors in the last bit


def make_banana(
    n_normal: int = 300, n_abnormal: int = 100, *, dim: int = 2, noise: float = 0.18, seed: int = 0
) -> Labelled:
    """Two interlocking half circles of radius 1, blurred by Gaussian noise; in 3-D they also twist apart."""
    y, generator = _labels(n_normal, n_abnormal), np.random.default_rng(seed)
    angle = generator.uniform(0, np.pi, len(y))
    X = np.column_stack([y * np.cos(angle) + (y < 0), y * np.sin(angle) + 0.5 * (y < 0), 0.3 * y * (angle - np.pi / 2)])
    return _finish(X[:, : check_count("dim", dim, 2, 3)], y, noise, generator)


def make_circle(
    n_normal: int = 300, n_abnormal: int = 100, *, dim: int = 2, noise: float = 0.15, seed: int = 0
) -> Labelled:
    """Normal rows fill the unit disc or ball; abnormal rows lie on the ring or shell of radius 1.6 around it."""
    y, generator = _labels(n_normal, n_abnormal), np.random.default_rng(seed)
    directions = generator.normal(size=(len(y), check_count("dim", dim, 2, 3)))
    radii = np.where(y > 0, generator.random(len(y)) ** (1 / dim), 1.6)
    return _finish(directions * (radii / np.linalg.norm(directions, axis=1))[:, None], y, noise, generator)


def split_rows(X: np.ndarray, y: np.ndarray, test_share: float = 0.3, seed: int = 0) -> list[np.ndarray]:
    """X_train, X_test, y_train, y_test, with each class in proportion."""
    return train_test_split(X, y, test_size=test_share, random_state=seed, stratify=y)
