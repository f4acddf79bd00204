"""Fits beyond the main benchmark: every kind of model and data, up to a million rows, and kernel sums per pair."""

import multiprocessing
import resource
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import keep, parser, show
from sklearn import svm
from sklearn.datasets import load_sample_image
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from workloads import labelled, normal_rows, timed

from svdd_opt import SVDD, OneClassSVM
from svdd_opt.kernels import GAUSSIAN
from svdd_opt.solvers.gram import BuiltInGram, Term


def patches(height: int, width: int, count: int) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(load_sample_image("china.jpg"), (height, width, 3))
    rows, columns = (np.random.default_rng(size).integers(size, size=count) for size in windows.shape[:2])
    return scale(windows[rows, columns].reshape(count, -1).astype(float))


def variety() -> Iterator[dict[str, Any]]:
    """Where scikit-learn has no such model, its Gaussian fit of the same rows is the yardstick."""
    X, generator = normal_rows("cover", 20_000), np.random.default_rng(0)
    shared: dict[str, tuple[np.ndarray, dict[str, Any], Any]] = {
        "gaussian": (X, {}, None),
        "linear": (X + 1, {"kernel": "linear"}, None),
        "polynomial": (X + 1, {"kernel": "poly", "coef0": 1.0}, None),
        "sigmoid": (X + 1, {"kernel": "sigmoid", "gamma": 0.02}, None),
        "weights": (X, {"gamma": 0.1}, generator.uniform(0.2, 2, len(X))),
        "nu 0.5": (X, {"nu": 0.5}, None),
        "nu 0.001": (X, {"nu": 0.001}, None),
        "3 features": (patches(1, 1, 20_000), {}, None),
        "300 features": (patches(10, 10, 10_000), {}, None),
        "1,500 features": (patches(20, 25, 5000), {}, None),
        "1,500 features, narrow": (patches(20, 25, 5000), {"gamma": 8 / 1500}, None),
        "2 features, very narrow": (X[:5000, :2].copy(), {"gamma": 20.0}, None),
        "98% duplicates": (X[generator.integers(1000, size=50_000)], {}, None),
    }
    for name, (rows, settings, weights) in shared.items():
        settings = {"nu": 0.05} | settings
        seconds, ours = timed(partial(OneClassSVM(**settings).fit, rows, sample_weight=weights))
        peer_seconds = timed(partial(svm.OneClassSVM(**settings).fit, rows, sample_weight=weights))[0]
        # At its default tolerance the peer itself is off by more than 2e-3 in some of these cases.
        peer = svm.OneClassSVM(**settings, tol=1e-4).fit(rows, sample_weight=weights)
        gap = np.abs(ours.decision_function(rows[:1000]) - peer.decision_function(rows[:1000])).max()
        if gap > 2e-3 * max(1, abs(peer.offset_[0]) / 1000):  # LIBSVM keeps its kernel values in float32
            sys.exit(f"The answers disagree by {gap:.2g} for {name}.")
        yield {"case": name, "rows": len(rows), "our_ms": 1000 * seconds, "ratio": peer_seconds / seconds}
    yardstick = timed(partial(svm.OneClassSVM(nu=0.05).fit, X))[0]
    negatives = np.where(generator.random(len(X)) < 0.01, -1, 1)
    for name, kernel, y in (
        ("laplacian", "laplacian", None),
        ("hybrid", "gaussian+laplacian+poly", None),
        ("negatives", "rbf", negatives),
    ):
        seconds = timed(partial(SVDD(kernel, nu=0.05).fit, X, y))[0]
        yield {"case": name, "rows": len(X), "our_ms": 1000 * seconds, "ratio": yardstick / seconds}


def at_size(count: int) -> dict[str, float]:
    """Rows of `cover` drawn with replacement and blurred a little, so that a million are distinct."""
    generator, source = np.random.default_rng(0), scale(labelled("cover")[0])
    X = source[generator.integers(len(source), size=count)]
    X += generator.normal(0, 0.05, X.shape)
    SVDD(nu=0.01).fit(X[:3000])
    fit, model = timed(partial(SVDD(gamma=0.1, nu=0.01).fit, X))
    score = timed(partial(model.score_samples, X))[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    peer = timed(partial(svm.OneClassSVM(gamma=0.1, nu=0.01).fit, X))[0] if count <= 100_000 else np.nan
    return {
        "rows": count,
        "fit_s": fit,
        "score_s": score,
        "fit_over_score": fit / score,
        "process_mb": peak,
        "peer_fit_s": peer,
    }


def per_pair(features: int) -> dict[str, float]:
    """On one core, beside the BLAS product alone and NumPy's exp alone, both on tiles that stay in the cache."""
    generator = np.random.default_rng(0)
    A, B, weights = generator.normal(size=(2048, features)), generator.normal(size=(2048, features)), np.ones(2048)
    tile, exponents = np.empty((256, 256)), -generator.random((256, 256))
    sums = partial(BuiltInGram([Term(GAUSSIAN, 1 / features)]).sums, A, B, weights)
    with threadpool_limits(1):
        return {
            "features": features,
            "our_ns": 1e9 * timed(sums, 2.0)[0] / 2048**2,
            "blas_ns": 1e9 * timed(partial(np.matmul, A[:256], B[:256].T, out=tile))[0] / tile.size,
            "exp_ns": 1e9 * timed(partial(np.exp, exponents, out=tile))[0] / tile.size,
        }


def draw(sizes: pd.DataFrame, path: Any) -> None:
    from svdd_opt.reporting import style

    picture = style.figure()
    ax = style.axes(picture.add_subplot())
    for number, (column, name) in enumerate(
        {"fit_s": "our fit", "peer_fit_s": "scikit-learn's fit", "score_s": "scoring once"}.items()
    ):
        ax.loglog(sizes["rows"], sizes[column], **style.line(number), marker=style.MARKERS[number], label=name)
    ax.set(xlabel="Rows (10 features, nu 0.01)", ylabel="Seconds", title="An exact fit against the number of rows")
    style.legend_below(ax)
    style.save(picture, path)


def main() -> None:
    out = parser(__doc__, "scaling").parse_args().out
    # A process each, for its peak memory.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        sizes = pd.DataFrame(pool.map(at_size, [10_000, 100_000, 1_000_000], chunksize=1))
    tables = {
        "sizes": sizes,
        "per_pair": pd.DataFrame(map(per_pair, (3, 10, 100, 1500))),
        "variety": pd.DataFrame(variety()),
    }
    for name, table in tables.items():
        keep(table.round(4), out / f"{name}.csv")
        show(table)
    draw(sizes, out / "sizes.png")


if __name__ == "__main__":
    main()
