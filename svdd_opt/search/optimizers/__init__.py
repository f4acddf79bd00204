"""The optimizers. Each is one file here with a function `optimize(space, evaluate, seed, **options)`.

The function calls `evaluate(batch of params) -> losses` until the study stops it, or returns when it has nothing left
to try. It must propose the same parameters whenever it gets the same seed and the same losses. None here reads
`evaluate.budget`, so that a short run is the start of a long one.
"""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from svdd_opt.checks import check_choice

Optimizer = Callable[..., None]
MAX_BATCH = 10_000


@cache
def optimizer_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def find_optimizer(optimizer: str | Optimizer) -> Optimizer:
    if callable(optimizer):
        return optimizer
    return import_module(f"{__name__}.{check_choice('optimizer', optimizer, optimizer_names())}").optimize


def full_options(optimizer: Optimizer, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with the defaults filled in, so that the journal records every one."""
    parameters = list(inspect.signature(optimizer).parameters.values())[3:]
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        for name in options:
            check_choice("optimizer option", name, [parameter.name for parameter in parameters])
    defaults = {
        parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty
    }
    return defaults | dict(options)
