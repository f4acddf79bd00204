"""Calling an objective, and what comes of it."""

import inspect
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from svdd_opt.search.space import Params

# From parameters, and perhaps the keyword `fidelity`, to one loss or several.
Objective = Callable[..., float | Sequence[float]]


@runtime_checkable
class RefusesFidelity(Protocol):
    """An objective that can tell its user why it takes no `fidelity`."""

    why_no_fidelity: str


class Outcome(NamedTuple):
    loss: float  # the first, if there are several
    error: str | None
    seconds: float
    values: tuple[float, ...] | None = None


def call_objective(objective: Objective, params: Params, fidelity: float = 1.0) -> Outcome:
    start = time.perf_counter()
    try:
        given = objective(dict(params)) if fidelity == 1 else objective(dict(params), fidelity=fidelity)
        losses = tuple(map(float, given if np.ndim(given) else [given]))  # type: ignore[arg-type]
        finite = losses and all(map(math.isfinite, losses))
        error = None if finite else f"The loss is {losses[0] if len(losses) == 1 else losses}."
    except MemoryError:  # says nothing about the parameters, so it must not enter the record
        raise
    except Exception as failure:
        error = f"{type(failure).__name__}: {failure}"
    seconds = round(time.perf_counter() - start, 5)
    return (
        Outcome(math.inf, error, seconds)
        if error
        else Outcome(losses[0], None, seconds, losses if losses[1:] else None)
    )


def check_takes_fidelity(objective: Objective) -> None:
    if "fidelity" not in inspect.signature(objective).parameters:
        remedy = "A function of your own can take the share: objective(params, fidelity=1.0)."
        raise ValueError(
            "This optimizer tries settings on a share of the rows, which this objective cannot do. Choose another, "
            f"such as tpe. {objective.why_no_fidelity if isinstance(objective, RefusesFidelity) else remedy}"
        )
