"""The report of one study."""

from pathlib import Path

import pandas as pd

from svdd_opt.files import write_bytes
from svdd_opt.reporting import style
from svdd_opt.reporting.page import Section, write_page
from svdd_opt.reporting.study_plots import draw_convergence
from svdd_opt.search import Trial


def write_study_report(folder: Path, title: str, lead: str, trials: list[Trial], before: list[Section]) -> Path:
    """Write report.html, with the search as its last section, and convergence.png. Returns the page's path."""
    best, failed = min(trials, key=lambda trial: trial.loss), sum(trial.error is not None for trial in trials)
    search = Section(
        "The search",
        [f"{len(trials):,} trials, {failed:,} failed. The least loss is {best.loss:.4g}, in trial {best.number}."],
        {"convergence": draw_convergence(trials, style.figure().add_subplot()).figure},
        {"chosen": pd.DataFrame(list(best.params.items()), columns=["parameter", "chosen value"], dtype=object)},
    )
    images = write_page(folder / "report.html", title, lead, [*before, search])
    write_bytes(folder / "convergence.png", images["convergence"])
    return folder / "report.html"
