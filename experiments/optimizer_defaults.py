"""How the defaults of PSO and the GA were chosen: on the flagship's space, but on data sets that it does not use."""

from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from common import keep, parser, show

from svdd_opt.comparison import compare, load_experiment
from svdd_opt.comparison.curves import Curves

DATASETS = ["breast_cancer", "digits", "banana", "circle", "yeast", "glass", "cover"]
BUDGETS = [30, 50, 100, 200]


def candidates() -> list[dict[str, Any]]:
    swarms = [
        ("pso", {"swarm_size": size, "inertia": inertia, "cognitive": 1.5, "social": 1.5})
        for size, inertia in product((10, 16, 24), (0.6, 0.8))
    ]
    populations = [
        ("ga", {"population_size": size, "mutation_rate": rate, "mutation_eta": eta, "crossover_eta": eta})
        for size, (rate, eta) in product((8, 16), ((0.2, 15), (0.4, 5), (0.4, 1)))
    ]
    return [
        {
            "name": name,
            "title": " ".join([name, *(f"{key}={value}" for key, value in options.items())]),
            "options": options,
        }
        for name, options in [*swarms, *populations, ("random", {})]
    ]


def main() -> None:
    out = parser(__doc__, "optimizer_defaults").parse_args().out
    experiment = load_experiment(Path(__file__).with_name("flagship.toml")).model_dump() | {
        "datasets": [{"name": name, "max_rows": 1500 if name == "cover" else 500} for name in DATASETS],
        "optimizers": candidates(),
        "budget": max(BUDGETS),
        "seeds": 20,
    }
    curves = Curves.of(compare(experiment, workers=2, progress=True))
    table = pd.DataFrame({f"regret_at_{budget}": curves.regret[:, :, budget - 1].mean(axis=0) for budget in BUDGETS})
    table = table.assign(mean=table.mean(axis=1), optimizer=curves.optimizers).sort_values("mean")
    keep(table.round(4), out / "regret.csv")
    show(table)


if __name__ == "__main__":
    main()
