"""TunedSVDD at its defaults on records in time, beside PCA, dynamic PCA and isolation forest.

tennessee_eastman  Train on one normal run, set the limit at 1% on another, score the 21 fault runs.
                   "with gaps" empties 5% of the cells of every file at random.
skab               Each of the 16 valve1 runs: the first 400 rows train, the rest test, at 5%.
skab_normal        The first 4,000 rows of the normal run train, the rest test, at 1%. It has no faults.
nab                Each series: the first quarter trains, the rest tests, at 5%.

A baseline's limit is the quantile of its scores on the calibration run, or else on its training rows.
Alarms are pooled over a plant's test files; AUROC is the mean over them.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from baselines import BASELINES
from common import keep, parser, show
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from svdd_opt import Monitor, TunedSVDD
from svdd_opt.data import load_nab, load_skab, load_tennessee_eastman
from svdd_opt.data.named import nab_names

OURS = {"TunedSVDD": "auto", "TunedSVDD, row by row": False}
ONSET = 160


@dataclass(frozen=True)
class Task:
    plant: str
    rate: float
    train: pd.DataFrame
    tests: dict[str, tuple[pd.DataFrame, np.ndarray]]
    calibration: pd.DataFrame | None = None


def tennessee_eastman(fault: int | None, gaps: float = 0.0) -> pd.DataFrame:
    X = load_tennessee_eastman(fault)
    X[np.random.default_rng(99 if fault is None else fault).random(X.shape) < gaps] = np.nan
    times = pd.date_range("2000-01-01", periods=len(X), freq="3min")
    return pd.DataFrame(X, times, [f"variable {number}" for number in range(1, 53)])


def cut(plant: str, name: str, record: pd.DataFrame, rows: int, rate: float) -> Task:
    X, faulty = record.drop(columns="anomaly"), record["anomaly"].to_numpy() > 0
    return Task(plant, rate, X[:rows], {name: (X[rows:], faulty[rows:])})


def tasks() -> Iterator[Task]:
    for plant, gaps in (("tennessee_eastman", 0.0), ("tennessee_eastman with gaps", 0.05)):
        tests = {f"fault {n}": (tennessee_eastman(n, gaps), np.arange(960) >= ONSET) for n in range(1, 22)}
        yield Task(plant, 0.01, tennessee_eastman(None, gaps), tests, tennessee_eastman(0, gaps))
    for run in range(16):
        yield cut("skab", f"valve1/{run}", load_skab(run), 400, 0.05)
    yield cut("skab_normal", "anomaly-free", load_skab().assign(anomaly=0), 4000, 0.01)
    for name in nab_names():
        yield cut("nab", name, series := load_nab(name), len(series) // 4, 0.05)


def measured(scores: np.ndarray, alarms: np.ndarray, faulty: np.ndarray) -> dict[str, float]:
    both = 0 < faulty.mean() < 1
    return {
        "auroc": roc_auc_score(faulty, np.minimum(scores, 1e300)) if both else np.nan,
        "faulty_rows": faulty.sum(),
        "detected_rows": (alarms & faulty).sum(),
        "normal_rows": (~faulty).sum(),
        "false_alarm_rows": (alarms & ~faulty).sum(),
    }


def ours(task: Task, dynamic: str | bool, seed: int) -> Iterator[dict[str, object]]:
    detector = TunedSVDD(false_alarm_rate=task.rate, dynamic=dynamic, random_state=seed).fit(task.train)
    if task.calibration is not None:
        detector.calibrate(task.calibration)
    promise = detector.promise_
    for name, (X, faulty) in task.tests.items():
        monitor = Monitor(detector)
        scored = monitor.score(X)
        events = [*scored.events, *monitor.finish()]
        found = [event for event in events if event.kind == "anomaly" and faulty[event.first : event.last + 1].any()]
        row = measured(scored.scores, scored.alarms, faulty)
        rate = row["false_alarm_rows"] / row["normal_rows"]
        yield row | {
            "test": name,
            "events": len(events),
            "fault_in_an_event": bool(found) if faulty.any() else np.nan,
            "range_held": promise.low <= rate <= promise.high,
            "range_held_or_doubted": promise.low <= rate <= promise.high or promise.doubt is not None,
            "causes": max(found, key=lambda event: event.rows).causes if found else "",
        }


def baseline(task: Task, name: str) -> Iterator[dict[str, object]]:
    def complete(X: pd.DataFrame) -> np.ndarray:
        return X.ffill().fillna(task.train.mean()).to_numpy()

    model = BASELINES[name]().fit(complete(task.train))
    limit = np.quantile(
        model.score_samples(complete(task.train if task.calibration is None else task.calibration)), task.rate
    )
    for test, (X, faulty) in task.tests.items():
        scores = model.score_samples(complete(X))
        yield measured(-scores, scores < limit, faulty) | {"test": test}


def run(task: Task, method: str, seed: int) -> list[dict[str, object]]:
    with warnings.catch_warnings(action="ignore"):
        rows = ours(task, OURS[method], seed) if method in OURS else baseline(task, method)
        return [{"plant": task.plant, "method": method, "seed": seed, "test": ""} | row for row in rows]


def rates(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = runs.groupby(keys, sort=False)
    totals = groups[["faulty_rows", "detected_rows", "normal_rows", "false_alarm_rows"]].sum()
    faulty, detected, normal, false_alarms = (totals[name] for name in totals)
    table = pd.DataFrame({"auroc": groups["auroc"].mean(), "detected": detected / faulty})
    table["false_alarms"] = false_alarms / normal
    table["f1"] = (2 * detected / (faulty + detected + false_alarms)).where(faulty > 0)
    others = ["events", "fault_in_an_event", "range_held", "range_held_or_doubted"]
    return table.join(runs.astype(dict.fromkeys(others, float)).groupby(keys)[others].mean())


def main() -> None:
    arguments = parser(__doc__, "plants")
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = arguments.parse_args()
    methods = [(name, seed) for name in OURS for seed in options.seeds] + [(name, 0) for name in BASELINES]
    results = Parallel(-1)(delayed(run)(task, *method) for task in list(tasks()) for method in methods)
    runs = pd.DataFrame([row for rows in results for row in rows])
    summary, keys = rates(runs, ["plant", "method"]).reset_index(), ["plant", "method", "test"]
    by_file = rates(runs, keys).join(runs.groupby(keys)["causes"].first()).reset_index()
    keep(by_file.round(4), options.out / "by_file.csv")
    keep(summary.round(4), options.out / "summary.csv")
    show(summary, 4)


if __name__ == "__main__":
    main()
