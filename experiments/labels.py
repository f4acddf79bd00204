"""What more labelled anomalies give TunedSVDD, and when boosted trees on the same rows overtake it.

The rows are as in detection.py. The sets are those of ADBench with at least 100 anomalies, of which up to 250 (at most
half) are kept out of the test. So every count of labels is tested on the same rows.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import keep, parser, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from svdd_opt import TunedSVDD
from svdd_opt.data import load_dataset
from svdd_opt.data.named import public_names

COUNTS = (10, 50, 250)


def runs(name: str, seed: int) -> Iterator[dict[str, object]]:
    X, y = load_dataset(name)
    generator = np.random.default_rng(seed)
    normal, anomalies = generator.permutation(np.flatnonzero(y == 1)), generator.permutation(np.flatnonzero(y == -1))
    counts, size = [count for count in COUNTS if count <= len(anomalies) // 2], min(len(normal) // 2, 1500)
    if len(counts) < 2:
        return
    test = np.r_[normal[size : size + 3000], anomalies[counts[-1] :][:1000]]
    for count in counts:
        train = generator.permutation(np.r_[normal[:size], anomalies[:count]])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Too few rows")
            detector = TunedSVDD(random_state=seed).fit(X[train], y[train])
        trees = HistGradientBoostingClassifier(class_weight="balanced", random_state=seed).fit(X[train], y[train])
        alarms = detector.predict(X[test]) == -1
        yield {
            "dataset": name,
            "most_labels": counts[-1],
            "labels": count,
            "tuned_svdd": roc_auc_score(y[test], detector.score_samples(X[test])),
            "boosted_trees": roc_auc_score(y[test], trees.decision_function(X[test])),
            "false_alarms_at_5": alarms[y[test] == 1].mean(),
            "detected_at_5": alarms[y[test] == -1].mean(),
        }


def main() -> None:
    arguments = parser(__doc__, "labels")
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = arguments.parse_args()
    found = pd.DataFrame(row for name in public_names() for seed in options.seeds for row in runs(name, seed))
    table = found.groupby(["dataset", "most_labels", "labels"], sort=False).mean().reset_index()
    parts = []
    for most in COUNTS[1:]:
        rows = table[(table["most_labels"] >= most) & (table["labels"] <= most)]
        means = rows.drop(columns=["dataset", "most_labels"]).groupby("labels").mean().reset_index()
        parts.append(means.assign(sets=rows["dataset"].nunique())[["sets", *means]])
    keep(table.round(4), options.out / "by_dataset.csv")
    keep(pd.concat(parts).round(4), options.out / "summary.csv")
    show(pd.concat(parts), 4)


if __name__ == "__main__":
    main()
