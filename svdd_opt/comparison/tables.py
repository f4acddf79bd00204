"""The tables of a comparison. The report shows them, and `reproduce` checks the stored copies against them."""

import json

import numpy as np
import pandas as pd

from svdd_opt.comparison.curves import Curves
from svdd_opt.comparison.results import Results
from svdd_opt.comparison.scores import LESS_IS_BETTER
from svdd_opt.comparison.statistics import tally
from svdd_opt.comparison.tasks import STUDY_KEYS, UNTUNED

_DIGITS = 4


def score_table(results: Results, score: str) -> pd.DataFrame:
    """A row per data set and model, a column per optimizer."""
    summary = results.summary()
    wide = summary.set_index(["dataset", "model", "optimizer"])[score].unstack(sort=False)
    return wide[summary["optimizer"].unique()].reset_index(allow_duplicates=True)


def paper_table(results: Results, score: str | None = None, of: str = "optimizer") -> pd.DataFrame:
    """Mean ± standard deviation over the seeds, and a last row of mean ranks. `attrs["bold"]` has the best cells.

    With `of="model"` the columns are the models, each seed's score being the mean over the optimizers.
    """
    score = score or results.default_score()
    ranks, rows = results.verdict(score, of).mean_ranks, results.tuned(score)
    keys, names = ["dataset"], results.models
    if of == "optimizer":
        rows = pd.concat([rows, results.scores[results.scores["optimizer"] == UNTUNED]])
        keys, names = ["dataset", "model"][: 1 + (len(results.models) > 1)], [*results.optimizers, UNTUNED]
    by_seed = rows.groupby([*keys, of, "seed"], sort=False)[score].mean().groupby([*keys, of], sort=False)
    means, spreads = (part.unstack(sort=False)[names].round(_DIGITS) for part in (by_seed.mean(), by_seed.std()))
    cells = [
        [*np.atleast_1d(key).tolist(), *map(_mean_and_spread, mean, spreads.loc[key])] for key, mean in means.iterrows()
    ]
    cells.append(
        ["Mean rank", *[""] * (len(keys) - 1), *(f"{ranks[name]:.2f}" if name in ranks else "" for name in names)]
    )
    table = pd.DataFrame(cells, columns=[*keys, *names])
    merit = np.vstack([means * (-1 if score in LESS_IS_BETTER else 1), -ranks.reindex(names)])
    best = np.argwhere(merit == np.fmax.reduce(merit, axis=1, keepdims=True))
    table.attrs = {"bold": [(row, len(keys) + column) for row, column in best.tolist()], "labels": len(keys), "foot": 1}
    return table


def _mean_and_spread(mean: float, spread: float) -> str:
    if np.isnan(mean):
        return "n/a"
    return f"{mean:.{_DIGITS}f}" + ("" if np.isnan(spread) else f" ± {spread:.{_DIGITS}f}")


def focus_table(results: Results, focus: str, of: str) -> pd.DataFrame:
    """The focus's wins, ties and losses against each rival: over the seeds of each data set, and then over the sets."""
    score = results.default_score()
    by_seed = results.tuned(score).groupby(["dataset", "seed", of], sort=False)[score].mean().unstack(sort=False)
    rivals = [name for name in by_seed if name != focus]
    groups = [*by_seed.groupby("dataset", sort=False), ("Data sets", by_seed.groupby("dataset").mean())]
    cells = [
        [name, *(" / ".join(map(str, tally((scores[focus] - scores[rival]).to_numpy()))) for rival in rivals)]
        for name, scores in groups
    ]
    table = pd.DataFrame(cells, columns=["dataset", *rivals])
    table.attrs = {"labels": 1, "foot": 1}
    return table


def winners(results: Results, keys: list[str]) -> pd.DataFrame:
    rows = results.scores if "optimizer" in keys else results.scores[results.scores["optimizer"] != UNTUNED]
    keys = [key for key in keys if key != "model" or len(results.models) > 1]
    return rows.groupby(keys, sort=False)[results.figures].mean().reset_index()


def costs(results: Results) -> pd.DataFrame:
    """Calls, failures, repeats and time per optimizer."""
    trials, scores = results.trials, results.scores
    repeated = trials.duplicated(
        [*STUDY_KEYS, *(name for name in trials if name.startswith("param_") or name == "fidelity")]
    )
    grouped = trials.assign(repeated=repeated, failed=trials["error"].notna()).groupby("optimizer", sort=False)
    table = grouped.agg(calls=("loss", "size"), failed=("failed", "sum"), repeated=("repeated", "sum"))
    if "fidelity" in trials:
        table.insert(1, "cost", grouped["fidelity"].sum().round(2))
    table["studies_ended_early"] = (scores["ended"] != "budget").groupby(scores["optimizer"]).sum()
    table["objective_ms_per_call"] = 1000 * grouped["seconds"].mean()
    table["optimizer_ms_per_call"] = 1000 * grouped["overhead"].mean()
    return table.reset_index()


def tables(results: Results) -> dict[str, pd.DataFrame]:
    """Every table of the report, by its file's name under tables/."""
    found: dict[str, pd.DataFrame] = {}

    def add_tests(prefix: str, score: str, of: str) -> None:
        verdict = results.verdict(score, of)
        found[f"{prefix}_mean_sd"] = paper_table(results, score, of)
        if len(verdict.pairs):
            found[f"{prefix}_pairs"] = verdict.pairs.drop(columns="first_leads")
            if verdict.focus is not None and score == results.default_score():
                found[f"{prefix}_focus"] = focus_table(results, verdict.focus, of)

    for score in ["test", "validation"] if results.has_test_scores else ["validation"]:
        found[f"{score}_scores"] = score_table(results, score)
        add_tests(score, score, "optimizer")
    if len(results.models) > 1:
        add_tests("models", results.default_score(), "model")
    if results.figures:
        found["winners"] = winners(results, ["model", "optimizer"])
        found["winners_by_dataset"] = winners(results, ["dataset", "model"])
    if any(spec.feature_weights for spec in results.experiment.models):
        found["feature_weights"] = results.feature_weights()
    if (matching := Curves.of(results).calls_to_match_baseline()) is not None:
        found["calls_to_match_random"] = matching
    found["costs"] = costs(results)
    failures = results.trials.groupby(["optimizer", "error"]).size().nlargest(10).reset_index(name="calls")
    found |= {"failures": failures} if len(failures) else {}
    return found | {"versions": pd.DataFrame(results.libraries.items(), columns=["library", "version"])}


def csv_files(results: Results) -> dict[str, pd.DataFrame]:
    """Every CSV file of the report, by its path in the folder."""
    scores = results.scores.assign(params=results.scores["params"].map(json.dumps))
    named = {f"tables/{name}.csv": table for name, table in tables(results).items()}
    return {"trials.csv": results.trials, "scores.csv": scores} | named
