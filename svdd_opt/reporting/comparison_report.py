"""The report of a comparison: one page, with its figures and tables as files too."""

import json
import math
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svdd_opt.comparison.curves import TARGETS, Curves
from svdd_opt.comparison.experiment import with_files
from svdd_opt.comparison.results import Results
from svdd_opt.comparison.tables import csv_files
from svdd_opt.comparison.tasks import Task
from svdd_opt.data.writing import write_csv
from svdd_opt.files import StrPath, write_bytes, write_text
from svdd_opt.progress import stage
from svdd_opt.reporting import comparison_plots as plots
from svdd_opt.reporting import comparison_words as words
from svdd_opt.reporting import style
from svdd_opt.reporting.page import Section, latex_table, write_page
from svdd_opt.reporting.study_plots import draw_shares
from svdd_opt.tuning.feature_weights import is_weight

Tables = dict[str, pd.DataFrame]
_MAX_PANELS = 36
_MOST_OPEN_PAIRS = 12


def _some(tables: Tables, *names: str) -> Tables:
    return {name: tables[name] for name in names if name in tables}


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
    band = "" if crowded else "; band: quartiles"
    return _labelled(picture, axes, f"{curves.axis} (line: median over seeds{band})", curves.quantity)


def _labelled(picture: Figure, axes: list[Axes], xlabel: str, ylabel: str) -> Figure:
    picture.supxlabel(xlabel, fontsize="medium")
    picture.supylabel(ylabel, fontsize="medium")
    handles, names = axes[0].get_legend_handles_labels()
    across = max(1, int(12 * picture.get_figwidth() / (8 + max(map(len, names)))))
    picture.legend(handles, names, loc="outside upper center", ncols=across, frameon=False)
    return picture


def _fronts(results: Results) -> Section:
    seed = results.experiment.seeds[0]
    tasks = [Task(dataset, model, seed) for dataset in results.datasets for model in results.models][:_MAX_PANELS]
    picture, axes = _panels(len(tasks), 3, (3.3, 2.8))
    for ax, task in zip(axes, tasks, strict=True):
        plots.draw_fronts(results, task, ax)
    text = (
        f"The fronts on validation, for seed {seed}; the lower left is best. The hypervolume is the share of the unit "
        "square that lies above and to the right of a front. For the test score, each setting of that front is fitted "
        "again and measured on the test rows. A study's winner is the setting with the least sum of the two losses."
    )
    return Section("The fronts", [text], {"fronts": _labelled(picture, axes, *plots.loss_names(results))})


def _what_mattered(results: Results, tables: Tables) -> list[Section]:
    sections = []
    if len(weights := tables.get("feature_weights", pd.DataFrame())):
        problems = list(weights.groupby(["dataset", "model"], sort=False))[:_MAX_PANELS]
        picture, axes = _panels(len(problems), 3, (3.4, 2.6))
        for ax, ((dataset, model), rows) in zip(axes, problems, strict=True):
            draw_shares(rows.set_index("feature")["share"], "", ax)
            ax.set_title(plots.problem_title(results, str(dataset), str(model)), fontsize="medium")
        text = (
            "Each feature's share of the weights, as a mean over the winners. The dashed line marks equal weights. "
            "tables/feature_weights.csv has every feature."
        )
        sections.append(Section("Feature weights", [text], {"feature_weights": picture}))
    if (shares := results.importances()).shape[1] > 1:
        text = (
            "Each parameter's share in the differences between the validation losses, by a random forest on all "
            "optimizers' trials with the first seed."
        )
        text += f" It is for {results.experiment.objective.metrics[0]}." if results.experiment.objective.several else ""
        table = shares.reset_index(allow_duplicates=True)
        sections.append(Section("What mattered", [text], tables={"importances": table}))
    return sections


def _searched(results: Results) -> dict[str, Figure]:
    every = ((name, model) for model, space in results.spaces.items() for name in space)
    if not (dimensions := [(name, model) for name, model in every if not is_weight(name)][:_MAX_PANELS]):
        return {}
    picture, axes = _panels(len(dimensions), 2, (4.4, 0.9 + 0.22 * max(len(results.optimizers), 4)))
    for ax, dimension in zip(axes, dimensions, strict=True):
        plots.plot_searched(results, *dimension, ax=ax)
    return {"searched": picture}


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
        figures[f"critical_difference_{prefix}"] = style.drawn(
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
    figures = {name: style.drawn(partial(plots.plot_winners, results, name), height) for name in shown}
    return Section(
        "The winners", [text, *words.at_the_limit(results)], figures, _some(tables, "winners", "winners_by_dataset")
    )


def _outcomes(results: Results, tables: Tables) -> list[Section]:
    metric, score = results.experiment.objective.shown, results.default_score()
    sections = [_tests(results, tables, f"{score.capitalize()} scores ({metric})", score, "optimizer")]
    if len(results.models) > 1:
        models = _tests(results, tables, f"The models ({score} {metric})", score, "model")
        sections.insert(len(results.optimizers) > 1, models)
    sections += [_fronts(results)] if results.experiment.objective.several else []
    sections += [_winners(results, tables), *_what_mattered(results, tables)]
    if results.has_test_scores:
        text = (
            "Each study chose one setting by validation. That one choice was then scored on rows that no optimizer saw."
        )
        if results.experiment.objective.several:
            text = "Each study chose its front by validation. It was then scored on rows that no optimizer saw."
        if results.experiment.objective.kind == "label-free":
            text += (
                " Validation ranks against pseudo-anomalies and the test against real ones, so the two differ in kind."
            )
        gap = style.drawn(partial(plots.plot_validation_gap, results), _rows_high(len(results.optimizers) + 1))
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
                "regret": style.drawn(partial(plots.plot_regret, results), height),
                "regret_by_seconds": style.drawn(partial(plots.plot_regret, results, "seconds"), height),
            },
        ),
        Section(
            "Targets and ranks",
            [f"The targets are regrets of {', '.join(map(str, TARGETS))}."]
            + ["The table gives the calls needed to match what random search has at its end."] * len(matching),
            {
                "targets": style.drawn(partial(plots.plot_targets, results), height),
                "ranks": style.drawn(partial(plots.plot_ranks, results), height),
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
            _searched(results),
        ),
        Section("Failures and overhead", calls, tables=_some(tables, "costs", "failures")),
        *(
            Section(f"Your optimizer {name!r}", code=text, code_title="Show its source")
            for name, text in results.sources.items()
        ),
        Section("Settings and versions", [design], tables=_some(tables, "versions"), code=settings),
    ]


@stage("Drawing the report")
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
