"""One round of `halving`, which costs 10 full trials, against 40 full trials of TPE and against 10.

The sets are the three ADBench sets with over 15,000 rows, cut to 20,000 at most. Times are CPU seconds of the search.
"""

import time
from itertools import product

import pandas as pd
from common import keep, parser, show
from sklearn.model_selection import train_test_split

from svdd_opt import SVDD, with_preprocessing
from svdd_opt.data import load_dataset
from svdd_opt.search import Study
from svdd_opt.tuning import ModelObjective, default_space

SETS = ("cover", "magic-gamma", "shuttle")
SEARCHES = (("tpe", 40), ("tpe", 10), ("halving", 10))
MOST_ROWS = 20_000


def run(name: str, seed: int, optimizer: str, budget: int) -> dict[str, object]:
    X, y = load_dataset(name)
    if len(X) > MOST_ROWS:
        X, _, y, _ = train_test_split(X, y, train_size=MOST_ROWS, stratify=y, random_state=seed)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    model = with_preprocessing(SVDD(), unit_variance=True)
    model.fit(X_train[:100])  # compile before the clock runs
    objective = ModelObjective(model, X_train, y_train, cv=3, negatives=False)
    start = time.process_time()
    best = Study(objective, default_space(scaling=["standard", "minmax", "whiten"]), optimizer, seed).run(budget).best
    seconds = time.process_time() - start
    test = objective.score(objective.fit(best.params), X_test, y_test)
    return {"dataset": name, "search": f"{optimizer} {budget}", "seed": seed, "test": test, "cpu_seconds": seconds}


def main() -> None:
    arguments = parser(__doc__, "halving")
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = arguments.parse_args()
    runs = pd.DataFrame(run(name, seed, *search) for name, seed, search in product(SETS, options.seeds, SEARCHES))
    summary = runs.drop(columns="seed").groupby(["dataset", "search"], sort=False).mean().reset_index()
    summary["share_of_time"] = summary["cpu_seconds"] / summary.groupby("dataset")["cpu_seconds"].transform("first")
    keep(runs.round(4), options.out / "runs.csv")
    keep(summary.round(4), options.out / "summary.csv")
    show(summary, 4)


if __name__ == "__main__":
    main()
