"""The report of a comparison: one page, with its figures and tables as files too."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svdd_opt.comparison.curves import TARGETS, Curves
from svdd_opt.comparison.experiment import with_files
from svdd_opt.comparison.results import Results
from svdd_opt.comparison.tables import csv_files
from svdd_opt.data.writing import write_csv
from svdd_opt.files import StrPath, write_bytes, write_text
from svdd_opt.reporting import comparison_plots as plots
from svdd_opt.reporting import comparison_words as words
from svdd_opt.reporting import style
from svdd_opt.reporting.page import Section, latex_table, write_page

Tables = dict[str, pd.DataFrame]
_MAX_PANELS = 36
_MOST_OPEN_PAIRS = 12


def _some(tables: Tables, *names: str) -> Tables:
    return {name: tables[name] for name in names if name in tables}


def _single(draw: Callable[..., Axes], height: float = style.SIZE[1]) -> Figure:
    picture = style.figure((style.SIZE[0], height))
    draw(ax=picture.add_subplot())
    return picture


def _rows_high(count: int) -> float:
    return max(2.9, 2.0 + 0.25 * count)


def _panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    picture = style.figure((max(6.4, size[0] * columns), 1.0 + size[1] * rows))
    return picture, [picture.add_subplot(rows, columns, number + 1) for number in range(count)]


def _convergence(results: Results) -> Figure:
    curves, crowded = Curves.of(results), len(results.optimizers) > 5
    problems = [(dataset, model) for dataset in results.datasets for model in results.models][:_MAX_PANELS]
    columns = (
        2 if len(problems) == 4 or (crowded and len(problems) <= 8) else 4 if len(problems) > 9 and not crowded else 3
    )
    picture, axes = _panels(
        len(problems), columns, (10 / max(columns, 2), 3.0) if crowded or len(problems) == 1 else (3.0, 2.3)
    )
    for ax, problem in zip(axes, problems, strict=True):
        plots.draw_best_losses(results, curves, *problem, ax)
    picture.supxlabel(
        f"Objective calls (line: median over seeds{'' if crowded else '; band: quartiles'})", fontsize="medium"
    )
    picture.supylabel("Best validation loss so far", fontsize="medium")
    handles, names = axes[0].get_legend_handles_labels()
    across = max(1, int(12 * picture.get_figwidth() / (8 + max(map(len, names)))))
    picture.legend(handles, names, loc="outside upper center", ncols=across, frameon=False)
    return picture


def _searched(results: Results) -> Figure:
    dimensions = [(name, model) for model, space in results.spaces.items() for name in space][:_MAX_PANELS]
    picture, axes = _panels(len(dimensions), 2, (4.4, 0.9 + 0.22 * max(len(results.optimizers), 4)))
    for ax, dimension in zip(axes, dimensions, strict=True):
        plots.plot_searched(results, *dimension, ax=ax)
    return picture


def _tests(results: Results, tables: Tables, title: str, score: str, of: str) -> Section:
    verdict, prefix = results.verdict(score, of), score if of == "optimizer" else "models"
    averaged = "" if of == "optimizer" else ", each averaged over the optimizers"
    paragraphs = [
        verdict.sentence,
        f"The table has the mean ± standard deviation over the seeds{averaged}; the best is bold.",
    ]
    figures = {}
    if len(verdict.pairs):
        draw = partial(plots.plot_critical_difference, results, score, of)
        count = len(verdict.mean_ranks)
        figures[f"critical_difference_{prefix}"] = _single(
            draw, _rows_high(count) if verdict.focus else 1.6 + 0.2 * count
        )
        if verdict.focus is None and verdict.mean_ranks.nunique() > 1:
            paragraphs.append(f"A bar joins {of}s that do not differ significantly.")
    if len(verdict.pairs) > _MOST_OPEN_PAIRS:
        tables[f"{prefix}_pairs"].attrs["folded"] = f"Show the tests of all {len(verdict.pairs)} pairs"
    if f"{prefix}_focus" in tables:
        paragraphs.append(
            f"The last table counts the wins / ties / losses of {verdict.focus}: over the seeds of each data set, "
            "and then over the data sets' means."
        )
    return Section(
        title, paragraphs, figures, _some(tables, *(f"{prefix}_{kind}" for kind in ("mean_sd", "pairs", "focus")))
    )


def _winners(results: Results, tables: Tables) -> Section:
    if not results.figures:
        return Section("The winners", ["These scores hold no figures of the winners. Running compare again adds them."])
    text = (
        f"Each detector that won has a limit for {100 * results.experiment.false_alarm_rate:g}% false alarms, set from "
        "held-out training rows; a classifier keeps its own boundary. The figures are means on the test rows, with "
        "anomalies as the positive class."
    )
    height = _rows_high(len(results.optimizers if len(results.models) == 1 else results.models))
    shown: list[str] = [name for name in ("false_alarm_rate", "detection") if name in results.figures]
    figures = {name: _single(partial(plots.plot_winners, results, name), height) for name in shown}
    return Section(
        "The winners", [text, *words.at_the_limit(results)], figures, _some(tables, "winners", "winners_by_dataset")
    )


def _outcomes(results: Results, tables: Tables) -> list[Section]:
    metric, score = results.experiment.objective.metric, results.default_score()
    sections = [_tests(results, tables, f"{score.capitalize()} scores ({metric})", score, "optimizer")]
    if len(results.models) > 1:
        models = _tests(results, tables, f"The models ({score} {metric})", score, "model")
        sections.insert(len(results.optimizers) > 1, models)
    sections.append(_winners(results, tables))
    if results.has_test_scores:
        text = (
            "Each study chose one setting by validation. That one choice was then scored on rows that no optimizer saw."
        )
        if results.experiment.objective.kind == "label-free":
            text += (
                " Validation ranks against pseudo-anomalies and the test against real ones, so the two differ in kind."
            )
        gap = _single(partial(plots.plot_validation_gap, results), _rows_high(len(results.optimizers) + 1))
        sections.append(_tests(results, tables, f"Validation scores ({metric})", "validation", "optimizer"))
        sections.append(Section("Validation against test", [text], {"validation_against_test": gap}))
    return sections


def _progress(results: Results, tables: Tables) -> list[Section]:
    height = max(style.SIZE[1], _rows_high(len(results.optimizers)))
    matching = _some(tables, "calls_to_match_random")
    return [
        Section("Convergence", figures={"convergence": _convergence(results)}),
        Section(
            "Regret against calls and seconds",
            [
                "Normalised regret is (best so far - best known) / (median random draw - best known), at most 1, "
                "for one data set, model and seed. Seconds count the objective and the optimizer."
            ],
            {
                "regret": _single(partial(plots.plot_regret, results), height),
                "regret_by_seconds": _single(partial(plots.plot_regret, results, "seconds"), height),
            },
        ),
        Section(
            "Targets and ranks",
            [f"The targets are regrets of {', '.join(map(str, TARGETS))}."]
            + ["The table gives the calls needed to match what random search has at its end."] * len(matching),
            {
                "targets": _single(partial(plots.plot_targets, results), height),
                "ranks": _single(partial(plots.plot_ranks, results), height),
            },
            matching,
        ),
    ]


def _bookkeeping(results: Results, tables: Tables) -> list[Section]:
    experiment = with_files(results.experiment, lambda name: Path(name).name)  # a shared page should not show folders
    tested = f"{experiment.test_share:.0%} of the rows are kept for the test"
    if any(spec.test_file for spec in experiment.datasets):
        tested += ", where a data set has no test file"
    design = (
        f"{len(experiment.datasets)} data set(s), {len(experiment.models)} model(s), "
        f"{len(experiment.seeds)} paired seed(s), {words.calls(results)} per study. "
        f"Objective: {experiment.objective.kind}, {experiment.objective.folds} folds; {tested}."
    )
    settings = json.dumps(experiment.model_dump(exclude_none=True), indent=2, ensure_ascii=False)
    calls = [
        "Failed and repeated calls count against the budget; a repeat is not computed again.",
        *words.endings(results),
    ]
    return [
        Section(
            "Where each optimizer searched",
            ["The share of its calls in each part of a range."],
            {"searched": _searched(results)},
        ),
        Section("Failures and overhead", calls, tables=_some(tables, "costs", "failures")),
        *(
            Section(f"Your optimizer {name!r}", code=text, code_title="Show its source")
            for name, text in results.sources.items()
        ),
        Section("Settings and versions", [design], tables=_some(tables, "versions"), code=settings),
    ]


def write_comparison_report(results: Results, folder: StrPath) -> Path:
    """Write report.html, convergence.png, trials.csv, scores.csv, figures/ and tables/. Returns the page's path."""
    folder, tables = Path(folder), {}
    for name, table in csv_files(results).items():
        write_csv(table, folder / name)
        if name.startswith("tables/"):
            tables[Path(name).stem] = table
            write_text((folder / name).with_suffix(".tex"), latex_table(table))
    sections = _outcomes(results, tables) + _progress(results, tables) + _bookkeeping(results, tables)
    images = write_page(folder / "report.html", results.experiment.name, words.headline(results), sections)
    write_bytes(folder / "convergence.png", images["convergence"])
    for section in sections:
        for name, picture in section.figures.items():
            write_bytes(folder / "figures" / f"{name}.png", images[name])
            style.save(picture, folder / "figures" / f"{name}.pdf")
    return folder / "report.html"
