"""Default search spaces."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svdd_opt.kernels import PARAMETERS, Hybrid, KernelLike, canonical_name
from svdd_opt.search.space import Choice, Dimension, Float, Int, SearchSpace

# gamma times the data's total variance; for the Laplacian kernel, times its root
_GAMMA = {
    "gaussian": (1e-2, 1e2),
    "laplacian": (1e-1, 3e1),
    "laplacian_l1": (1e-2, 2e1),
    "polynomial": (1e-1, 1e1),
    "sigmoid": (1e-2, 3.0),
}
_COEF0 = {"polynomial": (0.0, 5.0), "sigmoid": (-2.0, 2.0)}


def _kernel_dimensions(names: Sequence[str], variance: float) -> dict[str, Dimension]:
    """The parameters of one kernel, or of a choice among several, each only under the kernels that have it."""
    dimensions: dict[str, Dimension] = {}
    for parameter in ("gamma", "coef0", "degree"):
        users = [name for name in names if parameter in PARAMETERS[name]]
        when = None if len(users) == len(names) else {"kernel": users}
        if users and parameter == "gamma":
            ends = [
                end / (math.sqrt(variance) if name.startswith("laplacian") else variance)
                for name in users
                for end in _GAMMA[name]
            ]
            dimensions[parameter] = Float(float(f"{min(ends):.3g}"), float(f"{max(ends):.3g}"), log=True, when=when)
        elif users and parameter == "coef0":
            ends = [end for name in users for end in _COEF0[name]]
            dimensions[parameter] = Float(min(ends), max(ends), when=when)
        elif users:
            dimensions[parameter] = Int(1, 7, when=when)
    return dimensions


def kernel_space(kernel: KernelLike | list[str] | tuple[str, ...], variance: float = 1.0) -> dict[str, Dimension]:
    if callable(kernel):
        return {}
    if isinstance(kernel, list | tuple):
        names = [canonical_name(name) for name in kernel]
        return {"kernel": Choice(names), **_kernel_dimensions(names, variance)}
    parts = Hybrid.of(kernel).parts
    if isinstance(kernel, str) and len(parts) == 1:
        return _kernel_dimensions([parts[0].name], variance)
    dimensions: dict[str, Dimension] = {}
    for number, part in enumerate(parts, 1):
        own = _kernel_dimensions([part.name], variance) | {"weight": Float(0.01, 1.0, log=True)}
        dimensions |= {f"kernel__k{number}__{name}": dimension for name, dimension in own.items()}
    return dimensions


def with_bounds(dimensions: Mapping[str, Dimension], bounds: Mapping[str, Any]) -> SearchSpace:
    """Override dimensions by a `(low, high)` tuple, a list of choices, a dimension or one value. None drops one."""
    space = dict(dimensions)
    for name, given in bounds.items():
        old = space.get(name)
        when = None if old is None else old.when
        if given is None:
            space.pop(name, None)
        elif isinstance(given, Dimension):
            space[name] = given
        elif not isinstance(given, tuple):
            space[name] = Choice(given if isinstance(given, list) else [given], when=when)
        elif isinstance(old, Float | Int):
            space[name] = replace(old, low=given[0], high=given[1], log=old.log and given[0] > 0)
        elif name in ("degree", "pca") and all(isinstance(end, int) for end in given):
            space[name] = Int(*given, when=when)
        else:
            space[name] = Float(given[0], given[1], log=given[0] > 0 and given[1] >= 10 * given[0], when=when)
    if "C" in space and "nu" not in bounds:  # C replaces nu
        space.pop("nu", None)
    return SearchSpace(space)


def default_space(
    kernel: KernelLike | list[str] = "gaussian", X: ArrayLike | None = None, **bounds: Any
) -> SearchSpace:
    """A space for SVDD or the one-class SVM: nu, and the kernel's gamma, coef0 and degree.

    `kernel` may be a hybrid, whose weights are then searched too, or a list of names to choose among. X, as the model
    will see it, sets the range of gamma; without it, a total variance of 1 is assumed, as `unit_variance` gives.
    Keywords override dimensions: `gamma=(0.1, 10)`, `degree=[2, 3]`, `C=Float(0.01, 1)`, `nu=None`.
    """
    variance = 1.0 if X is None else float(np.var(np.asarray(X, dtype=np.float64), axis=0).sum()) or 1.0
    return with_bounds({**kernel_space(kernel, variance), "nu": Float(0.005, 0.5, log=True)}, bounds)
