"""Options that several commands share."""

import runpy
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields

from svdd_opt.data.source import ReadOptions


def read_options(options: Namespace) -> ReadOptions:
    return ReadOptions(**{field.name: getattr(options, field.name) for field in fields(ReadOptions)})


def own_optimizers(options: Namespace) -> dict[str, Callable[..., None]]:
    """Load the functions that `--optimizer NAME=FILE:FUNCTION` names. Only the command line can ask for this."""
    functions = {}
    for name, place in options.optimizer:
        file, _, function = place.rpartition(":")
        found = runpy.run_path(file).get(function) if file else None
        if not callable(found):
            raise ValueError(
                f"--optimizer {name}={place}: expected a Python file and a function in it, as in mine.py:optimize."
            )
        functions[name] = found
    return functions
