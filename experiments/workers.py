"""One Dask worker against two, with one thread each, on three seeds and four optimizers of the flagship."""

from functools import partial
from pathlib import Path

import pandas as pd
from common import keep, parser, show
from workloads import timed

from svdd_opt.comparison import compare, load_experiment


def main() -> None:
    out = parser(__doc__, "workers").parse_args().out
    experiment = load_experiment(Path(__file__).with_name("flagship.toml")).model_dump() | {"seeds": 3}
    experiment["optimizers"] = ["tpe", "pso", "ga", "random"]
    (one, first), (two, second) = (timed(partial(compare, experiment, workers=count)) for count in (1, 2))
    same = first.trials.drop(columns=["seconds", "overhead"]).equals(
        second.trials.drop(columns=["seconds", "overhead"])
    )
    table = pd.DataFrame([{"one_worker_s": one, "two_workers_s": two, "speed_up": one / two, "same_trials": same}])
    keep(table.round(2), out / "summary.csv")
    show(table, 2)


if __name__ == "__main__":
    main()
