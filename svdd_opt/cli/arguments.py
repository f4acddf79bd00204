"""The commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from svdd_opt import __version__

_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _value(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text.strip())


def _share(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name.strip(), value


def _option(text: str) -> tuple[str, Any]:
    name, value = _setting(text)
    return name, _value(value)


def _bound(text: str) -> tuple[str, dict[str, list[Any]]]:
    name, value = _setting(text)
    if ":" not in value:
        return name, {"choices": [_value(part) for part in value.split(",")]}
    ends = [_value(part) for part in value.split(":")]
    if len(ends) != 2 or any(isinstance(end, str) for end in ends):
        raise ArgumentTypeError(f"expected NAME=LOW:HIGH with two numbers, got {text!r}")
    return name, {"range": ends}


def _k_of_n(text: str) -> tuple[int, int]:
    counts = text.split("/")
    if len(counts) > 2 or not all(map(str.isdecimal, counts)) or not 1 <= int(counts[0]) <= int(counts[-1]) <= 10**6:
        raise ArgumentTypeError(f"expected K/N with 1 <= K <= N <= 1000000, such as 3/5, got {text!r}")
    return int(counts[0]), int(counts[-1])


def _separator(text: str) -> str:
    separator = _SEPARATOR_WORDS.get(text.lower(), text)
    if len(separator) != 1:
        raise ArgumentTypeError(f"expected one character, tab or space, got {text!r}")
    return separator


def _add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("file format (found from the file unless given)")
    group.add_argument("--sheet", help="sheet of a workbook, or array of an npz or .mat file")
    group.add_argument("--separator", type=_separator, help="one character, tab or space")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--encoding", help="such as cp1251")
    group.add_argument("--header-row", type=int, metavar="N", help="row of the column names, from 1; 0 for none")


def _add_labels(group: Any, purpose: str) -> None:
    group.add_argument("--label", metavar="COLUMN", help=f"column that marks anomalies, {purpose}")
    group.add_argument("--normal-label", metavar="VALUE", help="the label of normal rows, where that is not obvious")


def _add_workers(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--workers", type=int, metavar="N", help="start N Dask workers on this machine")
    group.add_argument("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")


def _add_own_optimizer(parser: ArgumentParser) -> None:
    help_text = "an optimizer of your own, from a Python file"
    parser.add_argument(
        "--optimizer", type=_setting, action="append", default=[], metavar="NAME=FILE:FUNCTION", help=help_text
    )


def _add_tune(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    rate = "share of fresh normal rows that may alarm (default 5%%)"
    parser.add_argument(
        "data", metavar="DATA", help="mostly normal rows: text, Excel, npy, npz, .mat, LIBSVM or Parquet"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to resume")
    parser.add_argument("--false-alarm-rate", type=_share, default=0.05, metavar="RATE", help=rate)
    parser.add_argument("--calibration", metavar="FILE", help="a separate normal run that sets the limit")
    parser.add_argument("--test", metavar="FILE", help="rows to measure the detector on")
    columns = parser.add_argument_group("columns (by name, or by number from 1)")
    _add_labels(columns, "to guide the search")
    columns.add_argument("--ignore", **several, metavar="COLUMN", help="do not learn from these")
    columns.add_argument(
        "--feature", **several, metavar="COLUMN", help="learn from these, even if they look like counters"
    )
    columns.add_argument("--weights", metavar="COLUMN", help="column of row weights")
    search = parser.add_argument_group("search")
    search.add_argument("--optimizer", type=str.lower, default="tpe", help="tpe (default), pso, ga or random")
    search.add_argument(
        "--option", type=_option, **several, metavar="NAME=VALUE", help="for the optimizer, such as swarm_size=12"
    )
    search.add_argument("--trials", type=int, default=40, metavar="N", help="default 40")
    search.add_argument("--seed", type=int, default=0, metavar="N", help="default 0")
    search.add_argument(
        "--kernel", type=str.lower, default="gaussian", help="a name; a+b for a hybrid; a,b to search among"
    )
    search.add_argument("--bounds", type=_bound, **several, metavar="NAME=LOW:HIGH", help="or NAME=A,B for choices")
    search.add_argument("--folds", type=int, metavar="N", help="contiguous folds for the search and the limit")
    search.add_argument(
        "--pca", type=_value, metavar="N", help="components to keep, or a share of the variance such as 0.95"
    )
    search.add_argument("--max-rows", type=int, default=10_000, metavar="N", help="most rows to fit on (default 10000)")
    _add_workers(parser)
    _add_reading(parser)


def _add_score(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that tune wrote, or a saved TunedSVDD")
    parser.add_argument("data", metavar="DATA", help="a data file, or - for standard input")
    parser.add_argument("--out", type=Path, metavar="FILE", help="CSV to write (default: standard output)")
    parser.add_argument("--false-alarm-rate", type=_share, metavar="RATE", help="move the limit for this run")
    parser.add_argument(
        "--require", type=_k_of_n, default=(1, 1), metavar="K/N", help="alarm when K of the last N rows pass the limit"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the control chart (.png, .pdf or .svg)")
    _add_labels(parser, "to measure detection and false alarms")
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

    compare = command("compare", "compare optimizers as an experiment file says")
    compare.add_argument("experiment", type=Path, metavar="EXPERIMENT.toml")
    compare.add_argument("--out", type=Path, metavar="DIR", help="default: runs/ and the file's name")
    _add_workers(compare)
    _add_own_optimizer(compare)

    stored = "a folder that tune or compare wrote"
    reproduce = command("reproduce", "check that stored results come out again", stored)
    reproduce.add_argument("--tolerance", type=float, default=1e-6, help="for a loss (default 1e-6)")
    reproduce.add_argument("--data", metavar="FILE", help="where the training file of a tune folder is now")
    _add_workers(reproduce)
    _add_own_optimizer(reproduce)

    command("report", "redraw the report from stored trials", stored)
    export = command("export", "copy stored studies into Optuna storage", "a folder with studies")
    export.add_argument("--optuna", required=True, metavar="URL", help="such as sqlite:///studies.db, or a .log file")
    init = command("init", "write the quickstart and a starter experiment file")
    init.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR", help="default: here")
    return parser
