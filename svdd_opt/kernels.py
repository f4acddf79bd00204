"""The kernels: each formula once, and the objects that name a kernel or a weighted sum of kernels.

linear      x.y                             gaussian      exp(-gamma |x - y|^2)
polynomial  (gamma x.y + coef0)^degree      laplacian     exp(-gamma |x - y|), with the Euclidean norm
sigmoid     tanh(gamma x.y + coef0)         laplacian_l1  exp(-gamma sum_f |x_f - y_f|)
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from svdd_opt.checks import check_choice, check_number
from svdd_opt.simd import Lanes, decay, exp, fma, if_less, inlined, spread, sqrt

# A formula starts from x.y, or, from SQUARED_DISTANCE on, from |x - y|^2; LAPLACIAN_L1 from the L1 distance.
# The codes serve the compiled loops alone: files hold the names. GAUSSIAN_BY_EXP is GAUSSIAN as 0.1.0 rounded it.
LINEAR, POLYNOMIAL, SIGMOID, SQUARED_DISTANCE, GAUSSIAN, GAUSSIAN_BY_EXP, LAPLACIAN, LAPLACIAN_L1 = range(8)
CODES = {
    "linear": LINEAR,
    "gaussian": GAUSSIAN,
    "polynomial": POLYNOMIAL,
    "sigmoid": SIGMOID,
    "laplacian": LAPLACIAN,
    "laplacian_l1": LAPLACIAN_L1,
}
NAMES = {code: name for name, code in CODES.items()}
ALIASES = {"rbf": "gaussian", "poly": "polynomial"}
PARAMETERS = {
    "linear": (),
    "gaussian": ("gamma",),
    "polynomial": ("gamma", "coef0", "degree"),
    "sigmoid": ("gamma", "coef0"),
    "laplacian": ("gamma",),
    "laplacian_l1": ("gamma",),
}


@inlined
def log_formula(code: int, pair: Lanes, gamma: float) -> Lanes:
    """The logarithm of a kernel that decays with distance."""
    return (sqrt(pair) if code == LAPLACIAN else pair) * -gamma


@inlined
def formula(code: int, pair: Lanes, gamma: float, coef0: float, degree: int) -> Lanes:
    """Kernel values from dot products or squared distances."""
    if code == GAUSSIAN:
        return decay(pair, gamma)
    if code > SQUARED_DISTANCE:
        return exp(log_formula(code, pair, gamma))
    if code == POLYNOMIAL:
        base, power = fma(pair, gamma, coef0), spread(1.0)
        for _ in range(degree):
            power = power * base
        return power
    if code == SIGMOID:
        argument = fma(pair, gamma, coef0)
        sign = if_less(argument, 0.0, -1.0, 1.0)
        small = exp(argument * sign * -2.0)
        return sign * (1.0 - small) / (1.0 + small)
    return pair


def canonical_name(name: object) -> str:
    known = check_choice("kernel", name, [*CODES, *ALIASES])
    return ALIASES.get(known, known)


@dataclass(frozen=True)
class Kernel:
    """One part of a hybrid kernel. A parameter left at None takes the estimator's value.

    Parts combine with `*` and `+`: `0.7 * Kernel("gaussian", gamma=2) + 0.3 * Kernel("polynomial", degree=2)`.
    """

    name: str
    gamma: float | str | None = None
    degree: int | None = None
    coef0: float | None = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", canonical_name(self.name))
        check_number("A kernel's weight", self.weight, at_least=0)

    def __mul__(self, factor: float) -> Kernel:
        return replace(self, weight=self.weight * factor)

    __rmul__ = __mul__

    def __add__(self, other: Kernel | Hybrid) -> Hybrid:
        return Hybrid([self]) + other


@dataclass(frozen=True, init=False)
class Hybrid:
    """K = w1 K1 + ... + wn Kn. An estimator exposes the parts as `kernel__k1__gamma`, `kernel__k2__weight`, ..."""

    parts: tuple[Kernel, ...]

    def __init__(self, parts: Iterable[Kernel | str]) -> None:
        object.__setattr__(self, "parts", tuple(Kernel(part) if isinstance(part, str) else part for part in parts))

    @classmethod
    def of(cls, kernel: object) -> Hybrid:
        """Read a `Hybrid`, a `Kernel`, a name, or names joined by "+"."""
        if isinstance(kernel, Hybrid):
            return kernel
        if isinstance(kernel, Kernel):
            return cls([kernel])
        if not isinstance(kernel, str):
            raise ValueError(f"kernel must be a name, a Kernel, a Hybrid or a callable, got {kernel!r}.")
        return cls(name.strip() for name in kernel.split("+"))

    def __add__(self, other: Kernel | Hybrid) -> Hybrid:
        return Hybrid(self.parts + Hybrid.of(other).parts)

    def __mul__(self, factor: float) -> Hybrid:
        return Hybrid(part * factor for part in self.parts)

    __rmul__ = __mul__

    def settings(self) -> dict[str, Any]:
        return {
            f"k{number}__{field.name}": getattr(part, field.name)
            for number, part in enumerate(self.parts, 1)
            for field in fields(part)
        }

    def with_settings(self, settings: dict[str, Any]) -> Hybrid:
        parts = list(self.parts)
        known = self.settings()
        for key, value in settings.items():
            number, field = check_choice("kernel setting", key, known).removeprefix("k").split("__")
            parts[int(number) - 1] = replace(parts[int(number) - 1], **{field: value})
        return Hybrid(parts)


KernelLike = str | Kernel | Hybrid | Callable[[Any, Any], Any]  # a callable maps two sets of rows to their matrix
