"""Our speed as a ratio to scikit-learn's OneClassSVM at its defaults, in one run, with the answers compared.

A second process times our side again with code for AVX2, which is all that most laptops have.
Exits non-zero if any answer disagrees. `--only WORD` runs the work whose name holds that word.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import Pool
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import optuna
import pandas as pd
from common import keep, parser, show
from scipy.stats import gmean
from sklearn import svm
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from workloads import HELD_OUT, labelled, normal_rows, timed

from svdd_opt import SVDD
from svdd_opt.search import Float, SearchSpace, Study
from svdd_opt.simd import WIDTH
from svdd_opt.tuning import ModelObjective

DECISION_TOLERANCE = 2e-3  # in scikit-learn's units; its own tolerance is 1e-3
LOSS_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Case:
    data: str
    rows: int
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    disagreement: Callable[[Any, Any], float]  # of the two results, as a share of what is allowed


def decision_gap(X: np.ndarray, nu: float, ours: Any, peer: Any) -> float:
    """Under the Gaussian kernel, the one-class SVM's decision value is SVDD's times nu n / 2."""
    probe = X[:2000]
    gap = np.abs(ours.decision_function(probe) * nu * len(X) / 2 - peer.decision_function(probe)).max()
    return float(gap / DECISION_TOLERANCE)


def fits(width: float, *sets: tuple[str, int, float]) -> Iterator[Case]:
    for name, count, nu in sets:
        X = normal_rows(name, count)
        settings = {"gamma": width / X.shape[1], "nu": nu}
        ours, peer = partial(SVDD(**settings).fit, X), partial(svm.OneClassSVM(**settings).fit, X)
        yield Case(name, len(X), ours, peer, partial(decision_gap, X, nu))


def few_features(*settings: tuple[int, int, float, float]) -> Iterator[Case]:
    """Normal random rows under a very narrow kernel, whose matrix is nearly singular."""
    for count, features, gamma, nu in settings:
        X = np.random.default_rng(count).normal(size=(count, features))
        ours, peer = (partial(model(gamma=gamma, nu=nu).fit, X) for model in (SVDD, svm.OneClassSVM))
        yield Case(f"{features} normal, gamma {gamma:g}, nu {nu:g}", count, ours, peer, partial(decision_gap, X, nu))


def scoring(count: int, train_rows: int, nu: float, *names: str) -> Iterator[Case]:
    for name in names:
        X = normal_rows(name, train_rows)
        new = X[np.arange(count) % len(X)]
        ours, peer = (model(gamma=1 / X.shape[1], nu=nu).fit(X) for model in (SVDD, svm.OneClassSVM))

        def gap(a: np.ndarray, b: np.ndarray, factor: float = nu * len(X) / 2) -> float:
            return float(np.abs(a * factor - b).max() / DECISION_TOLERANCE)

        yield Case(name, count, partial(ours.decision_function, new), partial(peer.decision_function, new), gap)


class Tuning:
    """Five folds that train on the normal rows, and a space of gamma and nu."""

    def __init__(self, name: str, count: int) -> None:
        X, y = labelled(name)
        rows = np.random.default_rng(0).permutation(len(X))[:count]
        self.X, self.y = scale(X[rows]), y[rows]
        self.folds = [(train[self.y[train] == 1], test) for train, test in StratifiedKFold(5).split(self.X, self.y)]
        self.space = SearchSpace(
            gamma=Float(0.1 / X.shape[1], 10 / X.shape[1], log=True), nu=Float(0.02, 0.5, log=True)
        )
        self.draws = [self.space.decode(point) for point in np.random.default_rng(1).random((20, 2))]

    def peer_loss(self, params: dict[str, float]) -> float:
        return 1 - cross_val_score(svm.OneClassSVM(**params), self.X, self.y, cv=self.folds, scoring="roc_auc").mean()

    def objective(self) -> ModelObjective:
        return ModelObjective(SVDD(), self.X, self.y, cv=self.folds)

    def our_trials(self) -> np.ndarray:
        return np.array(list(map(self.objective(), self.draws)))

    def peer_trials(self) -> np.ndarray:
        return np.array(list(map(self.peer_loss, self.draws)))

    def our_study(self) -> Study:
        with TemporaryDirectory() as folder:
            return Study(self.objective(), self.space, "tpe", path=folder).run(100)

    def peer_study(self) -> optuna.Study:
        def loss(trial: optuna.Trial) -> float:
            ranges: dict[str, Any] = self.space
            return self.peer_loss({key: trial.suggest_float(key, d.low, d.high, log=True) for key, d in ranges.items()})

        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(loss, n_trials=100)
        return study

    def study_gap(self, ours: Study, peer: optuna.Study) -> float:
        """The two searches take their own paths, so each side checks the other's best trial."""
        gaps = self.peer_loss(ours.best.params) - ours.best.loss, self.objective()(peer.best_params) - peer.best_value
        return float(np.abs(gaps).max() / LOSS_TOLERANCE)


def trials(*sets: tuple[str, int]) -> Iterator[Case]:
    for name, count in sets:
        job = Tuning(name, count)
        yield Case(name, len(job.X), job.our_trials, job.peer_trials, lambda a, b: np.abs(a - b).max() / LOSS_TOLERANCE)


def studies(*sets: tuple[str, int]) -> Iterator[Case]:
    for name, count in sets:
        job = Tuning(name, count)
        yield Case(name, len(job.X), job.our_study, job.peer_study, job.study_gap)


WORK = {
    "fit, large": fits(1, ("shuttle", 45_000, 0.05), ("cover", 100_000, 0.02), ("photo", 60_000, 0.1)),
    "fit, medium": fits(
        1,
        ("annthyroid", 7000, 0.05),
        ("satellite", 5000, 0.1),
        ("mnist", 7000, 0.05),
        ("mammography", 5000, 0.1),
        ("plant", 3000, 0.05),
    ),
    "fit, narrow kernel": fits(
        8, ("shuttle", 20_000, 0.05), ("cover", 20_000, 0.05), ("photo", 20_000, 0.05), ("plant", 20_000, 0.05)
    ),
    "fit, narrow kernel, 25 to 30 features": fits(8, ("large patches", 20_000, 0.05), ("half plant", 20_000, 0.05)),
    "fit, 1 to 3 features": few_features(
        (5000, 2, 5.0, 0.001), (1000, 1, 30.0, 0.01), (5000, 3, 1.0, 0.001), (5000, 2, 20.0, 0.001)
    ),
    "fit, 200 rows": fits(1, ("pima", 200, 0.1), ("cardio", 200, 0.1), ("letter", 200, 0.1), ("spambase", 200, 0.1)),
    "score one row": scoring(1, 200, 0.1, "pima", "cardio", "letter", "spambase"),
    "score 35,000 rows": scoring(35_000, 10_000, 0.2, "shuttle", "cover", "magic-gamma", "photo", "plant"),
    "20 five-fold trials": trials(
        ("cardio", 1831), ("thyroid", 3772), ("satellite", 5000), ("letter", 1600), ("mammography", 5000)
    ),
    "100-trial TPE study": studies(("cardio", 1831), ("thyroid", 3772), ("letter", 1600), ("mammography", 3000)),
}


def warm_up() -> None:
    """Compile and import before any clock runs."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warm = normal_rows("cardio", 1600)
    Study(lambda params: SVDD(**params).fit(warm).rank_scores(warm)[0], {"gamma": Float(0.5, 1)}).run(12)
    SVDD(gamma=30.0, nu=0.01).fit(warm[:, :2])


def seconds_of_next_case(work: str) -> float:
    return timed(next(WORK[work]).ours, 1.0)[0]


def avx2_process() -> Pool:
    # Given a name alone, numba would still use all that this processor has.
    os.environ.update(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="")
    pool = multiprocessing.get_context("spawn").Pool(1)
    del os.environ["NUMBA_CPU_NAME"], os.environ["NUMBA_CPU_FEATURES"]
    pool.apply(warm_up)
    return pool


def measure(work: str, case: Case, avx2: Pool | None) -> dict[str, Any]:
    peer_seconds, peer_result = timed(case.peer)
    seconds, result = timed(case.ours, 1.0)
    with threadpool_limits(1):
        one_core_seconds = timed(case.ours, 1.0)[0]
    row = {
        "work": work,
        "data": case.data,
        "held_out": case.data in HELD_OUT,
        "rows": case.rows,
        "peer_ms": 1000 * peer_seconds,
        "our_ms": 1000 * seconds,
        "ratio": peer_seconds / seconds,
        "one_core_ratio": peer_seconds / one_core_seconds,
        "avx2_ratio": np.nan if avx2 is None else peer_seconds / avx2.apply(seconds_of_next_case, [work]),
        "disagreement": case.disagreement(result, peer_result),
    }
    print(*(f"{value:.4g}" if isinstance(value, float) else value for value in row.values()), sep=" | ", flush=True)
    return row


def main() -> None:
    arguments = parser(__doc__, "benchmark")
    arguments.add_argument("--only", default="", metavar="WORD", help="print only, and keep nothing")
    options = arguments.parse_args()
    warm_up()
    avx2 = avx2_process() if WIDTH > 8 else None  # else this processor has no more than that itself

    cases = pd.DataFrame([measure(work, case, avx2) for work in WORK if options.only in work for case in WORK[work]])
    summary = cases.groupby("work", sort=False).agg(
        ratio=("ratio", gmean),
        one_core_ratio=("one_core_ratio", gmean),
        avx2_ratio=("avx2_ratio", gmean),
        least_ratio=("ratio", "min"),
    )
    summary["held_out_ratio"] = cases[cases["held_out"]].groupby("work")["ratio"].agg(gmean)
    show(summary.reset_index(), 1)
    if not options.only:
        keep(cases.round(3), options.out / "cases.csv")
        keep(summary.reset_index().round(1), options.out / "summary.csv")
    if (cases["disagreement"] > 1).any():
        sys.exit(f"The answers disagree:\n{cases[cases['disagreement'] > 1]}")


if __name__ == "__main__":
    main()
