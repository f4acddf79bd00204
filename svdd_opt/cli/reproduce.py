"""svdd-opt reproduce"""

from argparse import Namespace

from svdd_opt.checks import check_number
from svdd_opt.cli.common import own_optimizers
from svdd_opt.cli.terminal import say
from svdd_opt.search import Mismatch
from svdd_opt.workflows.reproduce import reproduce


def run(options: Namespace) -> None:
    tolerance = check_number("--tolerance", options.tolerance, at_least=0)
    try:
        count = reproduce(
            options.folder,
            tolerance=tolerance,
            data=options.data,
            optimizers=own_optimizers(options),
            workers=options.workers,
            scheduler=options.scheduler,
        )
    except Mismatch as mismatch:
        raise ValueError(f"Not reproduced. {mismatch}") from None
    say(f"Reproduced: the data, {count:,} proposals, their losses (within {tolerance:g}) and the final results.")
