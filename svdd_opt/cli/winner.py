"""svdd-opt winner"""

import shlex
from argparse import Namespace

from svdd_opt.cli.terminal import say
from svdd_opt.comparison import load_results
from svdd_opt.detection.calibrated import CalibratedDetector
from svdd_opt.reporting.comparison_words import about_winner
from svdd_opt.workflows.winner import save_winner


def run(options: Namespace) -> None:
    results = load_results(options.folder, data=options.data)
    seed = results.experiment.seeds[0] if options.seed is None else options.seed
    study = options.dataset, options.optimizer, seed, options.model
    model = results.model(*study)
    save_winner(model, options.out)
    say(about_winner(results, results.row(*study), model))
    say(f"Wrote {options.out}.")
    if isinstance(model, CalibratedDetector):
        say(f"Next: svdd-opt score {shlex.quote(str(options.out))} DATA")
