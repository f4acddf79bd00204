"""The report of a comparison: one page, with its figures and tables as files too."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from svdd_opt.comparison.curves import TARGETS, Curves, costs
from svdd_opt.comparison.experiment import with_files
from svdd_opt.comparison.results import Results
from svdd_opt.data.writing import write_csv
from svdd_opt.files import StrPath, write_bytes, write_text
from svdd_opt.reporting import comparison_plots as plots
from svdd_opt.reporting import style
from svdd_opt.reporting.page import Section, latex_table, write_page


def score_table(results: Results, score: str) -> pd.DataFrame:
    """A row per data set and model, a column per optimizer."""
    summary = results.summary()
    wide = summary.set_index(["dataset", "model", "optimizer"])[score].unstack(sort=False)
    return wide[summary["optimizer"].unique()].reset_index(allow_duplicates=True)


def _progress(results: Results) -> list[Section]:
    curves = Curves.of(results)
    calls = np.arange(1, curves.best.shape[2] + 1)
    matching = curves.calls_to_match_baseline()
    regret = "Normalised regret"
    return [
        Section("Convergence", figures={"convergence": plots.convergence(results, curves)}),
        Section(
            "Regret against calls and seconds",
            [
                "Normalised regret is (best so far - best known) / (median random draw - best known), at most 1, "
                "for one data set, model and seed. Seconds count the objective and the optimizer."
            ],
            {
                "regret": plots.mean_curve(curves, calls, curves.regret, "Objective calls", regret, "y"),
                "regret_by_seconds": plots.mean_curve(curves, *curves.regret_by_time(), "Seconds", regret, "xy"),
            },
        ),
        Section(
            "Targets and ranks",
            [f"The targets are regrets of {', '.join(map(str, TARGETS))}."]
            + (
                []
                if matching is None
                else [f"The table gives the calls needed to match random search at {len(calls)}."]
            ),
            {
                "targets": plots.mean_curve(
                    curves, calls, curves.targets_reached(), "Objective calls", "Share of targets reached"
                ),
                "ranks": plots.mean_curve(curves, calls, curves.ranks(), "Objective calls", "Rank (1 is best)"),
            },
            {} if matching is None else {"calls_to_match_random": matching},
        ),
    ]


def _outcomes(results: Results) -> list[Section]:
    sections = []
    for score in ["test", "validation"] if results.has_test_scores else ["validation"]:
        verdict = results.verdict(score)
        tables, figures, paragraphs = {f"{score}_scores": score_table(results, score)}, {}, [verdict.sentence]
        if len(results.optimizers) > 1:
            tables[f"{score}_pairs"] = verdict.pairs
            figures[f"critical_difference_{score}"] = plots.critical_difference(verdict, results.optimizers)
            paragraphs.append(
                "A bar joins optimizers that do not differ significantly. Scores are means over the seeds."
            )
        sections.append(
            Section(f"{score.capitalize()} scores ({results.experiment.objective.metric})", paragraphs, figures, tables)
        )
    if results.has_test_scores:
        text = (
            "Each study chose one setting by validation. That one choice was then scored on rows that no optimizer saw."
        )
        if results.experiment.objective.kind == "label-free":
            text += (
                " Validation ranks against pseudo-anomalies and the test against real ones, so the two differ in kind."
            )
        sections.append(
            Section(
                "Validation against test", [text], {"validation_against_test": plots.validation_against_test(results)}
            )
        )
    return sections


def _bookkeeping(results: Results) -> list[Section]:
    experiment = with_files(results.experiment, lambda name: Path(name).name)  # a shared page should not show folders
    failures = results.trials.groupby(["optimizer", "error"]).size().nlargest(10).reset_index(name="calls")
    tables = {"costs": costs(results)} | ({"failures": failures} if len(failures) else {})
    design = (
        f"{len(experiment.datasets)} data set(s), {len(experiment.models)} model(s), "
        f"{len(experiment.seeds)} paired seed(s), {experiment.budget} calls per study. "
        f"Objective: {experiment.objective.kind}, {experiment.objective.folds} folds; "
        f"{experiment.test_share:.0%} of the rows are kept for the test."
    )
    versions = pd.DataFrame(results.libraries.items(), columns=["library", "version"])
    settings = json.dumps(experiment.model_dump(exclude_none=True), indent=2, ensure_ascii=False)
    return [
        Section("Where each optimizer searched", figures={"searched": plots.where_searched(results)}),
        Section("Failures and overhead", ["Failed and repeated calls count against the budget."], tables=tables),
        Section("Settings and versions", [design], tables={"versions": versions}, code=settings),
    ]


def headline(results: Results) -> str:
    sentence = results.verdict().sentence
    counts = results.trials.groupby(["dataset", "model", "seed", "optimizer"]).size()
    if cut_short := (counts < results.experiment.budget).sum():
        sentence += f" The time limit ended {cut_short} studies early, so their calls are not equal."
    return sentence


def write_comparison_report(results: Results, folder: StrPath) -> Path:
    """Write report.html, convergence.png, trials.csv, scores.csv, figures/ and tables/. Returns the page's path."""
    folder = Path(folder)
    write_csv(results.trials, folder / "trials.csv")
    write_csv(results.scores.assign(params=results.scores["params"].map(json.dumps)), folder / "scores.csv")
    sections = _progress(results) + _outcomes(results) + _bookkeeping(results)
    images = write_page(folder / "report.html", results.experiment.name, headline(results), sections)
    write_bytes(folder / "convergence.png", images["convergence"])
    for section in sections:
        for name, picture in section.figures.items():
            write_bytes(folder / "figures" / f"{name}.png", images[name])
            style.save(picture, folder / "figures" / f"{name}.pdf")
        for name, table in section.tables.items():
            write_csv(table, folder / "tables" / f"{name}.csv")
            write_text(folder / "tables" / f"{name}.tex", latex_table(table))
    return folder / "report.html"
