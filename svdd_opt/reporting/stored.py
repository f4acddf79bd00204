"""Redrawing the report of any stored result."""

from pathlib import Path

from svdd_opt.comparison import load_results, manifest
from svdd_opt.files import StrPath
from svdd_opt.reporting.comparison_report import write_comparison_report
from svdd_opt.reporting.study_report import write_study_report
from svdd_opt.reporting.tuning_report import write_tuning_report
from svdd_opt.search.fingerprint import names_only
from svdd_opt.search.journal import read_study
from svdd_opt.workflows import tuning_record
from svdd_opt.workflows.summary import Tuning


def write_report(folder: StrPath) -> Path:
    """For a comparison, a tuning or a bare study. It needs no data file. Returns the page's path."""
    folder = Path(folder)
    if (folder / manifest.MANIFEST).exists():
        return write_comparison_report(load_results(folder), folder)
    if (folder / tuning_record.MANIFEST).exists():
        return write_tuning_report(Tuning.load(folder))
    journal = read_study(folder)
    settings = journal.settings or {}
    lead = f"Optimizer {names_only(settings['optimizer'])}, seed {settings['seed']}."
    return write_study_report(folder, f"Study {folder.resolve().name}", lead, journal, [])
