"""svdd-opt score"""

from argparse import Namespace

from svdd_opt.cli.common import read_options
from svdd_opt.cli.terminal import note
from svdd_opt.workflows.score import load_detector, score


def run(options: Namespace) -> None:
    period = None
    if options.chart is not None or options.report is not None:
        from svdd_opt.reporting import period_report, style  # matplotlib is slow to import

        period_report.check_pictures(options.chart, options.report)
        period = period_report.Period()
    scoring = score(
        load_detector(options.folder, options.false_alarm_rate),
        options.data,
        options.out,
        events=options.events,
        require=options.require,
        label=options.label,
        normal_label=options.normal_label,
        reading=read_options(options),
        observe=None if period is None else period.add,
    )
    note("\n".join(scoring.summary))
    if period is not None and scoring.monitor.rows:
        if options.chart is not None:
            style.save(period.chart(scoring), options.chart)
        if options.report is not None:
            note(f"Report: {period.write_report(scoring, options.report)}")
    if scoring.interrupted:
        raise KeyboardInterrupt
