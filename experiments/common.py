"""What the experiment scripts share: where results go, and a record of the machine and versions that made them."""

import json
import os
import platform
import sys
from argparse import ArgumentParser
from importlib import metadata
from pathlib import Path

import pandas as pd

from svdd_opt.data.writing import write_csv
from svdd_opt.files import write_text
from svdd_opt.search.fingerprint import library_versions

RESULTS = Path(__file__).resolve().parent.parent / "results"


def parser(description: str | None, name: str) -> ArgumentParser:
    arguments = ArgumentParser(description=description)
    arguments.add_argument("--out", type=Path, default=RESULTS / name, help=f"default: results/{name}")
    return arguments


def _processor() -> str:
    from llvmlite import binding

    return f"{platform.machine()} {binding.get_host_cpu_name()}, {os.cpu_count()} cores"


def keep(table: pd.DataFrame, path: Path) -> None:
    """Write a table, and beside it the command, the machine and the versions."""
    write_csv(table, path)
    record = {
        "command": f"python experiments/{Path(sys.argv[0]).name}",
        "machine": _processor(),
        "python": platform.python_version(),
        "libraries": library_versions() | {"pandas": metadata.version("pandas")},
    }
    write_text(path.with_name("made_with.json"), json.dumps(record, indent=1) + "\n")


def show(table: pd.DataFrame, digits: int = 3) -> None:
    print(table.to_string(index=False, float_format=f"{{:.{digits}f}}".format), end="\n\n", flush=True)
