"""svdd-opt tune"""

import shlex
from argparse import Namespace

from svdd_opt.checks import check_count
from svdd_opt.cli.common import read_options
from svdd_opt.cli.terminal import say
from svdd_opt.data.columns import Roles
from svdd_opt.reporting.tuning_report import write_tuning_report
from svdd_opt.search.study import MAX_TRIALS
from svdd_opt.workflows.tune import tune


def run(options: Namespace) -> None:
    kernels = [name.strip() for name in options.kernel.split(",")]
    tuning = tune(
        options.data,
        options.out,
        calibration=options.calibration,
        test=options.test,
        roles=Roles(options.label, options.weights, options.ignore, options.feature),
        reading=read_options(options),
        bounds=dict(options.bounds),
        workers=options.workers,
        scheduler=options.scheduler,
        optimizer=options.optimizer,
        optimizer_options=dict(options.option),
        n_trials=check_count("--trials", options.trials, 1, MAX_TRIALS),
        random_state=check_count("--seed", options.seed, 0),
        false_alarm_rate=options.false_alarm_rate,
        dynamic="auto" if options.dynamic is None else options.dynamic,
        trust_all=options.trust_all,
        kernel=kernels if len(kernels) > 1 else kernels[0],
        cv=None if options.folds is None else check_count("--folds", options.folds, 2),
        pca=options.pca,
        normal_label=options.normal_label,
        max_rows=options.max_rows,
    )
    say("\n".join(tuning.summary))
    say(f"\nReport: {write_tuning_report(tuning)}")
    say(f"Next:   svdd-opt score {shlex.quote(str(options.out))} NEW_DATA --out scores.csv --report period.html")
