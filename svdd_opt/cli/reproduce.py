"""svdd-opt reproduce"""

from argparse import Namespace

from svdd_opt.checks import check_number
from svdd_opt.cli.common import own_optimizers
from svdd_opt.cli.terminal import say
from svdd_opt.comparison import reproduce_comparison, results
from svdd_opt.search import MemoryStore, Mismatch, SearchSpace, Study
from svdd_opt.search.journal import read_study
from svdd_opt.workflows import tuning_record


def _check_bare_study(options: Namespace) -> None:
    """A study made in Python: its file names the objective but holds no code, so only the proposals can be checked."""
    journal = read_study(options.folder)
    settings = journal.settings or {}
    optimizer = own_optimizers(options).get(str(settings["optimizer"])) or settings["optimizer"]
    study = Study(
        lambda _: 0.0,
        SearchSpace.from_description(settings["space"]),
        optimizer,
        settings["seed"],
        None,
        settings["options"],
        store=MemoryStore(journal.trials),
    )
    study.check_proposals()
    raise ValueError(
        f"The {len(journal.trials):,} proposals come out again, but the losses need this study's Python objective. "
        "Check them with Study(objective, space, optimizer, seed, path).reproduce()."
    )


def run(options: Namespace) -> None:
    folder, tolerance = options.folder, check_number("--tolerance", options.tolerance, at_least=0)
    within = [folder.resolve(), *folder.resolve().parents[:5]]  # a comparison's studies lie five folders down
    root = next((place for place in within if (place / results.MANIFEST).exists()), None)
    try:
        if (folder / tuning_record.MANIFEST).exists():
            count = tuning_record.reproduce_tuning(folder, tolerance, options.data)
        elif root is not None:
            count = reproduce_comparison(
                root,
                optimizers=own_optimizers(options),
                tolerance=tolerance,
                only=folder,
                workers=options.workers,
                scheduler=options.scheduler,
                progress=True,
            )
        else:
            return _check_bare_study(options)
    except Mismatch as mismatch:
        raise ValueError(f"Not reproduced. {mismatch}") from None
    say(f"Reproduced: the data, {count:,} proposals, their losses (within {tolerance:g}) and the final results.")
