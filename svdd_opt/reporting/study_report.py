"""The report of one study."""

from functools import partial
from pathlib import Path

import pandas as pd

from svdd_opt.files import write_bytes
from svdd_opt.reporting import style
from svdd_opt.reporting.page import Section, write_page
from svdd_opt.reporting.study_plots import draw_convergence, findings
from svdd_opt.search import SearchSpace
from svdd_opt.search.journal import Journal
from svdd_opt.search.selection import best_trial
from svdd_opt.tuning.feature_weights import is_weight


def write_study_report(folder: Path, title: str, lead: str, journal: Journal, before: list[Section]) -> Path:
    """Write report.html, with the search as its last section, and convergence.png. Returns the page's path."""
    trials, space = journal.trials, SearchSpace.from_description((journal.settings or {})["space"])
    best, failed = best_trial(trials), sum(trial.error is not None for trial in trials)
    chosen = [(name, value) for name, value in best.params.items() if not is_weight(name)]
    search = Section(
        "The search",
        [f"{len(trials):,} trials, {failed:,} failed. The least loss is {best.loss:.4g}."],
        {"convergence": style.drawn(partial(draw_convergence, trials))} | findings(trials, space),
        {"chosen": pd.DataFrame(chosen, columns=["parameter", "chosen value"], dtype=object)},
    )
    images = write_page(folder / "report.html", title, lead, [*before, search])
    write_bytes(folder / "convergence.png", images["convergence"])
    return folder / "report.html"
