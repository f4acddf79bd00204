"""Our errors on iris, from tax_duin.toml, beside those in Table 2 of Tax and Duin (Machine Learning 54, 2004)."""

from pathlib import Path

from common import keep, parser, show

from svdd_opt.comparison import compare

# Ten-fold error in percent and its standard deviation, for the classes 1 to 3.
PUBLISHED = {
    "svdd_rbf": [(4.7, 6.3), (8.0, 8.8), (7.3, 3.8)],
    "svdd_poly3": [(33.3, 0.0), (23.3, 8.5), (38.7, 8.2)],
    "svdd_neg_rbf": [(8.0, 6.1), (9.3, 4.7), (9.3, 5.6)],
    "svdd_neg_poly3": [(4.7, 4.5), (10.0, 3.5), (20.0, 4.4)],
}


def main() -> None:
    out = parser(__doc__, "tax_duin").parse_args().out
    results = compare(Path(__file__).with_suffix(".toml"), progress=True)
    means = results.summary()
    tuned, untuned = (means[means["optimizer"] == name].reset_index() for name in ("tpe", "(untuned)"))
    table = tuned[["dataset", "model"]].copy()
    table[["published", "published_sd"]] = [
        PUBLISHED[model][results.datasets.index(dataset)] for dataset, model in table.to_numpy()
    ]
    table = table.assign(
        tuned=100 * (1 - tuned["test"]), tuned_sd=100 * tuned["test_sd"], untuned=100 * (1 - untuned["test"])
    )
    keep(table.round(1), out / "errors.csv")
    show(table, 1)


if __name__ == "__main__":
    main()
