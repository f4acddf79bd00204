"""svdd-opt report"""

from argparse import Namespace
from pathlib import Path

from svdd_opt.cli.terminal import say
from svdd_opt.detection.loading import load_model
from svdd_opt.reporting.page import Section
from svdd_opt.reporting.study_report import Evidence, detector_sections, write_study_report
from svdd_opt.search.journal import read_study
from svdd_opt.workflows import tuning_record


def draw_tuning(folder: Path) -> Path:
    record = tuning_record.Record.read(folder)
    request, summary = record.request, record.summary or []
    sections = [Section("What was done", summary[:-1]), *detector_sections(load_model(folder), Evidence.load(folder))]
    trials = read_study(folder).trials[: request.settings["n_trials"]]
    return write_study_report(folder, f"Detector for {Path(request.data).name}", summary[-1], trials, sections)


def run(options: Namespace) -> None:
    from svdd_opt.comparison import results
    from svdd_opt.reporting.comparison_report import write_comparison_report

    folder = options.folder
    if (folder / results.MANIFEST).exists():
        page = write_comparison_report(results.load_results(folder), folder)
    elif (folder / tuning_record.MANIFEST).exists():
        page = draw_tuning(folder)
    else:
        journal = read_study(folder)
        lead = "Optimizer {optimizer}, seed {seed}.".format_map(journal.settings or {})
        page = write_study_report(folder, f"Study {folder.resolve().name}", lead, journal.trials, [])
    say(f"Report: {page}")
