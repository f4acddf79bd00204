"""svdd-opt report"""

from argparse import Namespace

from svdd_opt.cli.terminal import say
from svdd_opt.reporting.stored import write_report


def run(options: Namespace) -> None:
    say(f"Report: {write_report(options.folder)}")
