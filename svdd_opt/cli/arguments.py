"""The commands and their options."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svdd_opt import __version__
from svdd_opt.cli.study_arguments import add_study_commands, add_workers
from svdd_opt.cli.values import parse_bound, parse_k_of_n, parse_option, parse_separator, parse_share, parse_value

if TYPE_CHECKING:
    from argparse import _ArgumentGroup


def _add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("file format (found from the file unless given)")
    group.add_argument("--sheet", help="sheet of a workbook, or array of an npz or .mat file")
    group.add_argument("--separator", type=parse_separator, help="one character, tab or space")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--encoding", help="such as cp1251")
    group.add_argument("--header-row", type=int, metavar="N", help="row of the column names, from 1; 0 for none")
    group.add_argument(
        "--missing",
        action="extend",
        nargs="+",
        default=[],
        metavar="VALUE",
        help="further values that stand for a missing reading; 'none' stops the search for codes such as -9999",
    )


def _add_labels(group: "ArgumentParser | _ArgumentGroup", purpose: str) -> None:
    group.add_argument("--label", metavar="COLUMN", help=f"column that marks anomalies, {purpose}")
    group.add_argument("--normal-label", metavar="VALUE", help="the label of normal rows, where that is not obvious")


def _add_tune(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    rate = "share of fresh normal rows that may alarm (default 5%%)"
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="files or a pattern with mostly normal rows: text, Excel, npy, npz, .mat, ARFF, LIBSVM or Parquet",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to resume")
    parser.add_argument("--false-alarm-rate", type=parse_share, default=0.05, metavar="RATE", help=rate)
    parser.add_argument("--calibration", metavar="FILE", help="a separate normal run that sets the limit")
    parser.add_argument("--test", metavar="FILE", help="rows to measure the detector on")
    parser.add_argument(
        "--dynamic",
        action=BooleanOptionalAction,
        help="also judge each row by its recent past (default: if the rows have time stamps that run forward)",
    )
    parser.add_argument("--trust-all", action="store_true", help="take every training row as normal, however far out")
    columns = parser.add_argument_group("columns (by name, or by number from 1)")
    _add_labels(columns, "to guide the search")
    columns.add_argument("--ignore", **several, metavar="COLUMN", help="do not learn from these")
    columns.add_argument(
        "--feature", **several, metavar="COLUMN", help="learn from these, even if they look like counters or remarks"
    )
    columns.add_argument("--weights", metavar="COLUMN", help="column of row weights")
    search = parser.add_argument_group("search")
    search.add_argument(
        "--optimizer", type=str.lower, default="tpe", help="tpe (default), pso, ga, cmaes, de, grid, random or halving"
    )
    search.add_argument(
        "--option", type=parse_option, **several, metavar="NAME=VALUE", help="for the optimizer, such as swarm_size=12"
    )
    search.add_argument("--trials", type=int, default=40, metavar="N", help="default 40")
    search.add_argument("--seed", type=int, default=0, metavar="N", help="default 0")
    search.add_argument(
        "--kernel", type=str.lower, default="gaussian", help="a name; a+b for a hybrid; a,b to search among"
    )
    search.add_argument(
        "--bounds", type=parse_bound, **several, metavar="NAME=LOW:HIGH", help="or NAME=A,B for choices"
    )
    search.add_argument("--folds", type=int, metavar="N", help="contiguous folds for the search and the limit")
    search.add_argument(
        "--pca", type=parse_value, metavar="N", help="components to keep, or a share of the variance such as 0.95"
    )
    search.add_argument("--max-rows", type=int, default=10_000, metavar="N", help="most rows to fit on (default 10000)")
    add_workers(parser)
    _add_reading(parser)


def _add_score(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that tune wrote, or a saved detector")
    parser.add_argument("data", metavar="DATA", help="a data file, or - for standard input")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="CSV or TSV, also compressed (default: standard output)"
    )
    parser.add_argument("--events", type=Path, metavar="FILE", help="group the alarms into events, and write those")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write a page (.html) of the events and the chart")
    parser.add_argument("--false-alarm-rate", type=parse_share, metavar="RATE", help="move the limit for this run")
    parser.add_argument(
        "--require",
        type=parse_k_of_n,
        default=(1, 1),
        metavar="K/N",
        help="alarm when K of the last N rows pass the limit",
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the control chart (.png, .pdf or .svg)")
    _add_labels(parser, "to measure detection and false alarms")
    _add_reading(parser)


def _add_calibrate(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that tune wrote, or a saved detector")
    parser.add_argument("data", metavar="NORMAL_DATA", help="a run of normal rows")
    parser.add_argument("--false-alarm-rate", type=parse_share, metavar="RATE", help="default: the detector's own")
    parser.add_argument("--normal-label", metavar="VALUE", help="the label of normal rows, where that is not obvious")
    _add_reading(parser)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="svdd-opt", description="Tune SVDD anomaly detectors, and compare optimizers at it.")
    parser.add_argument("--version", action="version", version=f"svdd-opt {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, folder: str | None = None) -> ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if folder:
            added.add_argument("folder", type=Path, metavar="DIR", help=folder)
        return added

    _add_tune(command("tune", "make a detector from a file of normal rows"))
    _add_score(command("score", "score each row of a file with a detector"))
    _add_calibrate(command("calibrate", "set a detector's limit from a new run of normal rows"))

    add_study_commands(command)
    return parser
