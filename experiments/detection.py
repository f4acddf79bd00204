"""TunedSVDD at its defaults beside three common detectors, on the 22 ADBench sets.

Train: a random half of the normal rows, at most 1,500. Test: up to 3,000 other normal rows and up to 1,000 anomalies.
"dirty" moves anomalies (5% of the training size, at most half of them) into training, unlabelled.
"labelled" moves ten (at most half of them) into training, with their labels.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from common import keep, parser, show
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from svdd_opt import TunedSVDD
from svdd_opt.data import load_dataset
from svdd_opt.data.named import public_names

SETTINGS = ("clean", "dirty", "labelled")
DETECTORS = ["tuned_svdd", "one_class_svm", "isolation_forest", "fifth_neighbour"]
# No default was chosen on these: one class of a scikit-learn set against its other classes.
OTHER_SETS = [
    f"{name}:{normal}" for name, count in (("digits", 10), ("iris", 3), ("wine", 3)) for normal in range(count)
]


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    if ":" not in name:
        return load_dataset(name)
    X, classes = getattr(datasets, f"load_{name.split(':')[0]}")(return_X_y=True)
    return X, np.where(classes == int(name.split(":")[1]), 1, -1)


def run(name: str, setting: str, seed: int) -> dict[str, object]:
    X, y = load(name)
    generator = np.random.default_rng(seed)
    normal, anomalies = generator.permutation(np.flatnonzero(y == 1)), generator.permutation(np.flatnonzero(y == -1))
    size = min(len(normal) // 2, 1500)
    moved = min({"clean": 0, "dirty": round(0.05 * size), "labelled": 10}[setting], len(anomalies) // 2)
    train = generator.permutation(np.r_[normal[:size], anomalies[:moved]])
    test = np.r_[normal[size : size + 3000], anomalies[moved : moved + 1000]]
    is_anomaly = y[test] == -1

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Too few rows")
        detector = TunedSVDD(random_state=seed).fit(X[train], y[train] if setting == "labelled" else None)
        alarms = {rate: detector.set_params(false_alarm_rate=rate).predict(X[test]) == -1 for rate in (0.05, 0.01)}
        # The other detectors cannot use labels, so they get the normal rows alone.
        plain = X[train[y[train] == 1] if setting == "labelled" else train]
        scaler = StandardScaler().fit(plain)
        Z, Z_test = scaler.transform(plain), scaler.transform(X[test])
        scores = [
            -detector.score_samples(X[test]),
            -OneClassSVM().fit(Z).decision_function(Z_test),
            -IsolationForest(random_state=seed).fit(Z).score_samples(Z_test),
            NearestNeighbors(n_neighbors=5).fit(Z).kneighbors(Z_test)[0][:, -1],
        ]
    return {
        "dataset": name,
        "setting": setting,
        "training_rows": size,
        **{key: roc_auc_score(is_anomaly, score) for key, score in zip(DETECTORS, scores, strict=True)},
        "false_alarms_at_5": alarms[0.05][~is_anomaly].mean(),
        "false_alarms_at_1": alarms[0.01][~is_anomaly].mean(),
        "detected_at_1": alarms[0.01][is_anomaly].mean(),
        "foreign_share": len(detector.foreign_rows_) / len(train),
        "detected_at_5": alarms[0.05][is_anomaly].mean(),
    }


def main() -> None:
    arguments = parser(__doc__, "detection")
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = arguments.parse_args()
    for name in public_names():
        load_dataset(name)  # download once, before the workers start
    work = product([*public_names(), *OTHER_SETS], SETTINGS, options.seeds)
    runs = pd.DataFrame(Parallel(-1)(delayed(run)(*item) for item in work))
    table = runs.groupby(["dataset", "setting"], sort=False).mean().reset_index()
    table.insert(0, "group", np.where(table["dataset"].isin(OTHER_SETS), "other", "adbench"))
    summary = table.drop(columns=["dataset", "training_rows"]).groupby(["group", "setting"]).mean()
    at_1 = ["false_alarms_at_1", "detected_at_1"]  # so low a rate needs rows to be known
    large = table[table["training_rows"] >= 300].groupby(["group", "setting"])[at_1]
    summary = summary.drop(columns=at_1).join(large.mean().add_suffix("_300_rows")).reset_index()
    keep(table.round(4), options.out / "by_dataset.csv")
    keep(summary.round(4), options.out / "summary.csv")
    show(summary, 4)


if __name__ == "__main__":
    main()
