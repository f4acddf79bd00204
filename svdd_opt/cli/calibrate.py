"""svdd-opt calibrate"""

from argparse import Namespace

from svdd_opt.cli.common import read_options
from svdd_opt.cli.terminal import say
from svdd_opt.reporting.stored import write_report
from svdd_opt.workflows.calibrate import calibrate
from svdd_opt.workflows.tuning_record import MANIFEST


def run(options: Namespace) -> None:
    calibration = calibrate(
        options.folder,
        options.data,
        false_alarm_rate=options.false_alarm_rate,
        reading=read_options(options),
        normal_label=options.normal_label,
    )
    say("\n".join(calibration.summary))
    if (options.folder / MANIFEST).is_file():
        say(f"\nReport: {write_report(options.folder)}")
