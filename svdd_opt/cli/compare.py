"""svdd-opt compare"""

from argparse import Namespace
from pathlib import Path

from svdd_opt.cli.common import own_optimizers
from svdd_opt.cli.terminal import note, say
from svdd_opt.comparison import compare
from svdd_opt.reporting.comparison_report import write_comparison_report
from svdd_opt.reporting.comparison_words import heading, headline


def run(options: Namespace) -> None:
    folder = options.out or Path("runs") / options.experiment.stem
    results = compare(
        options.experiment,
        folder,
        optimizers=own_optimizers(options),
        workers=options.workers,
        scheduler=options.scheduler,
        note=note,
    )
    say(f"{heading(results)}\n")
    summary = results.summary().dropna(axis="columns", how="all").rename(columns={"false_alarm_rate": "false_alarms"})
    say(summary.to_string(index=False, float_format="{:.4f}".format, na_rep="n/a"))
    say(f"\n{headline(results)}")
    if results.has_test_scores and len(results.optimizers) > 1:
        say(results.verdict("validation").sentence)
    say(f"\nReport: {write_comparison_report(results, folder)}\nTrials: {folder / 'trials.csv'}")
