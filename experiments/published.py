"""Two published ADBench tables: their OCSVM columns again with our solver, and TunedSVDD beside their methods.

table_d4   Han et al. (NeurIPS 2022), Table D4: anomalies stay in training; small sets are resampled.
one_class  github.com/jose-melo/kernel-contraction-matching: training on half of the normal rows.

The published figures are read from the result files themselves, or from the original tables with --tables.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, keep, parser, show
from joblib import Parallel, delayed
from sklearn import svm
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from svdd_opt import OneClassSVM, TunedSVDD
from svdd_opt.data import load_dataset
from svdd_opt.data.named import public_names


def one_class_svms(train: np.ndarray, test: np.ndarray, is_anomaly: np.ndarray) -> dict[str, float]:
    models = {"our_ocsvm": OneClassSVM, "sklearn_ocsvm": svm.OneClassSVM}
    return {
        name: 100 * roc_auc_score(is_anomaly, -model(nu=0.5, gamma="auto").fit(train).score_samples(test))
        for name, model in models.items()
    }


def table_d4(X: np.ndarray, is_anomaly: np.ndarray, seed: int) -> dict[str, float]:
    generator = np.random.RandomState(seed)
    if not 1000 <= len(X) <= 10_000:
        rows = generator.choice(len(X), 1000 if len(X) < 1000 else 10_000, replace=len(X) < 1000)
        X, is_anomaly = X[rows], is_anomaly[rows]
    train, test, _, truth = train_test_split(X, is_anomaly, test_size=0.3, stratify=is_anomaly, random_state=generator)
    scaler = MinMaxScaler().fit(train)
    return one_class_svms(scaler.transform(train), scaler.transform(test), truth)


def one_class(X: np.ndarray, is_anomaly: np.ndarray, seed: int) -> dict[str, float]:
    train, other = train_test_split(X[~is_anomaly], test_size=0.5, random_state=seed, stratify=is_anomaly[~is_anomaly])
    test, truth = np.vstack([other, X[is_anomaly]]), np.arange(len(other) + is_anomaly.sum()) >= len(other)
    scaler = StandardScaler().fit(train)
    Z, Z_test = scaler.transform(train), scaler.transform(test)
    scores = {"our_ocsvm": -OneClassSVM(nu=0.5, gamma="auto").fit(Z).score_samples(Z_test)}
    scores["tuned_svdd"] = -TunedSVDD(random_state=seed).fit(train).score_samples(test)
    return {name: 100 * roc_auc_score(truth, score) for name, score in scores.items()}


def measure(protocol: str, name: str) -> dict[str, object]:
    X, y = load_dataset(name)
    function, seeds = {"table_d4": (table_d4, (1, 2, 3)), "one_class": (one_class, range(5))}[protocol]
    means = pd.DataFrame([function(X, y == -1, seed) for seed in seeds]).mean()
    return {"dataset": name, "rows": len(X), **means}


def published(protocol: str, tables: Path | None) -> pd.DataFrame:
    """AUROC in percent by data set, in columns that start with "published_"."""
    if tables is None:
        return pd.read_csv(RESULTS / "published" / f"{protocol}.csv", index_col="dataset").filter(like="published_")
    table = pd.read_csv(tables / f"adbench_{protocol}.csv", index_col="dataset")
    table = table[["OCSVM"]] if protocol == "table_d4" else 100 * table
    return table.rename(lambda name: name.lower().replace(".", "-")).add_prefix("published_")


def main() -> None:
    arguments = parser(__doc__, "published")
    arguments.add_argument("--tables", type=Path, help="folder with adbench_table_d4.csv and adbench_one_class.csv")
    options = arguments.parse_args()
    for protocol in ("table_d4", "one_class"):
        ours = pd.DataFrame(Parallel(-1)(delayed(measure)(protocol, name) for name in public_names()))
        table = ours.join(published(protocol, options.tables), on="dataset")
        table.insert(3, "difference", table["our_ocsvm"] - table["published_OCSVM"])
        keep(table.round(2), options.out / f"{protocol}.csv")
        show(table, 2)
        show(table.drop(columns=["dataset", "rows"]).mean().to_frame().T, 2)


if __name__ == "__main__":
    main()
