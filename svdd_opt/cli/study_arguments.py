"""The commands for comparisons and stored studies, and their options."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from svdd_opt.cli.values import parse_setting


def add_workers(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--workers", type=int, metavar="N", help="start N Dask workers on this machine")
    group.add_argument("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")


def _add_own_optimizer(parser: ArgumentParser) -> None:
    help_text = "an optimizer of your own, from a Python file"
    parser.add_argument(
        "--optimizer", type=parse_setting, action="append", default=[], metavar="NAME=FILE:FUNCTION", help=help_text
    )


def add_study_commands(command: Callable[..., ArgumentParser]) -> None:
    compare = command("compare", "compare optimizers and models as an experiment file says")
    compare.add_argument("experiment", type=Path, metavar="EXPERIMENT.toml")
    compare.add_argument("--out", type=Path, metavar="DIR", help="default: runs/ and the file's name")
    add_workers(compare)
    _add_own_optimizer(compare)

    stored = "a folder that tune or compare wrote"
    reproduce = command("reproduce", "check that stored results come out again", stored)
    reproduce.add_argument("--tolerance", type=float, default=1e-6, help="for a loss (default 1e-6)")
    moved = "where the data are now: the one file, or the folder of a comparison's files"
    reproduce.add_argument("--data", metavar="PATH", help=moved)
    add_workers(reproduce)
    _add_own_optimizer(reproduce)

    winner = command("winner", "write out the best model of a study, for score", "a folder that compare wrote")
    winner.add_argument("--out", type=Path, required=True, metavar="FILE.npz")
    winner.add_argument("--dataset", metavar="TITLE", help="needed if there are several")
    winner.add_argument("--model", metavar="TITLE", help="needed if there are several")
    winner.add_argument("--optimizer", metavar="TITLE", help="default: the one with the best validation score")
    winner.add_argument("--seed", type=int, help="default: the first")
    winner.add_argument("--data", metavar="PATH", help=moved)

    command("report", "redraw the report from stored trials", stored)
    export = command("export", "copy stored studies into Optuna storage", "a folder with studies")
    export.add_argument("--optuna", required=True, metavar="URL", help="such as sqlite:///studies.db, or a .log file")
    init = command("init", "write the quickstart and a starter experiment file")
    init.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR", help="default: here")
