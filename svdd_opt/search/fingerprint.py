"""Descriptions of settings, data and code that stay the same from one process to the next."""

import dataclasses
import hashlib
import inspect
import math
import platform
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache, partial
from importlib import metadata
from typing import Any

import numpy as np

from svdd_opt import __version__
from svdd_opt.search import functions
from svdd_opt.search.labels import Json, array_hash, describes_itself, is_array, is_estimator, label, name_of
from svdd_opt.search.reach import Reach

__all__ = ["Json", "Parameters", "array_hash", "describe", "first_difference", "library_versions", "names_only"]

_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "numba",
    "scikit-learn",
    "qpsolvers",
    "piqp",
    "optuna",
    "pyswarms",
    "pygad",
    "cmaes",
)
# Parameters of an estimator that decide its speed, its memory or its printing, and no loss.
_INCIDENTAL = {"cache_size", "memory", "n_jobs", "verbose", "transform_input"}
_UNDER_WAY: ContextVar[tuple[int, ...]] = ContextVar("described", default=())


class Parameters(dict[str, Json]):
    """Parameters by name. A record may lack those in `at_default`: they were added after it was made."""

    at_default: frozenset[str] = frozenset()

    @classmethod
    def of(cls, function: Any, values: Mapping[str, object]) -> "Parameters":
        described = cls({name: describe(value) for name, value in values.items()})
        defaults = {name: item.default for name, item in inspect.signature(function).parameters.items()}
        described.at_default = frozenset(
            name for name in values if label(values[name]) == label(defaults.get(name, cls))
        )
        return described


@cache
def library_versions() -> dict[str, str]:
    return {"svdd_opt": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _code(reach: Reach) -> dict[str, Json]:
    trees = [functions.definition(function) for function in reach.functions]
    values: dict[str, list[Json]] = {}
    for name, value in reach.values:
        values.setdefault(name.partition("[")[0], []).append([name, _without_releases(describe(value))])
    return {
        "python": platform.python_version(),
        "bytecode": _digest([functions.bytecode(function.__code__) for function in reach.functions]),
        "source": _digest([functions.syntax(tree[0]) for tree in trees if tree]) if all(trees) else None,
        "values": {name: _digest(parts) for name, parts in values.items()},
    }


def _without_releases(description: Json) -> Json:
    """A description without the parts that a new release of Python or of a library changes."""
    if isinstance(description, list):
        return [_without_releases(item) for item in description]
    if not isinstance(description, dict):
        return description
    if _is_code(description):
        return [description["source"] or description["bytecode"], description["values"]]
    skipped = getattr(description, "at_default", ())
    return {key: _without_releases(item) for key, item in description.items() if key not in skipped}


def _is_code(description: Json) -> bool:
    parts = description if isinstance(description, dict) else {}
    return parts.keys() == {"python", "bytecode", "source", "values"} and isinstance(parts["values"], dict)


def describe(value: Any) -> Json:
    """JSON for any setting. An object may describe itself; what a user wrote is known by its name and its code."""
    if isinstance(value, np.generic):
        value = value.item()
    if (
        value is None
        or isinstance(value, str | int | Parameters)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    if is_array(value):
        return array_hash(value)
    if describes_itself(value):
        return value.describe()
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, partial):
        return {"function": describe(value.func), "arguments": describe([*value.args, value.keywords])}
    named: Json = name_of(value)
    if is_estimator(value):
        params = {key: item for key, item in value.get_params(deep=False).items() if key not in _INCIDENTAL}
        named = Parameters.of(type(value), params)
        named["class"] = type(value).__qualname__
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        compared = {} if callable(value) else {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        named = {"class": type(value).__qualname__, **describe(compared)}
    if id(value) in _UNDER_WAY.get():  # a function that reads the object which holds it
        return named
    token = _UNDER_WAY.set((*_UNDER_WAY.get(), id(value)))
    try:
        reach = Reach(type(value) if is_estimator(value) else value)
        return {"name": named, "code": _code(reach)} if reach.functions else named
    finally:
        _UNDER_WAY.reset(token)


def names_only(description: Json) -> Json:
    """A description in which functions are known by name alone."""
    if isinstance(description, list):
        return [names_only(item) for item in description]
    if not isinstance(description, dict):
        return description
    if _is_code(description.get("code")):
        return names_only(description["name"])
    plain = Parameters({key: names_only(item) for key, item in description.items()})
    plain.at_default = getattr(description, "at_default", frozenset())
    return plain if isinstance(description, Parameters) else dict(plain)


def _code_difference(stored: dict[str, Json], now: dict[str, Json], place: str) -> str | None:
    # Bytecode is what ran, even if the file has changed since its import. Source bridges Python releases.
    comparable = stored["python"] == now["python"] or not (stored["source"] and now["source"])
    if stored["bytecode"] != now["bytecode"] and (comparable or stored["source"] != now["source"]):
        release = "" if stored["python"] == now["python"] else f" (it ran on Python {stored['python']})"
        return f"the code of {place} has been edited{release}"
    for name in stored["values"] | now["values"]:
        if stored["values"].get(name) != now["values"].get(name):
            return f"{name or 'a value'}, which the code of {place} reads, has changed"
    return None


def first_difference(
    stored: Json, now: Json, place: str = "", tolerance: float = 1e-9, absolute: float = 0.0
) -> str | None:
    """Where two JSON values first differ, in words; None if they agree. Floats may differ by rounding."""
    if _is_code(stored) and _is_code(now):
        return _code_difference(stored, now, place.removesuffix(".code"))
    if isinstance(stored, dict) and isinstance(now, dict):
        keys = list(stored | now)
        if isinstance(now, Parameters):  # an estimator may also have lost a parameter since
            keys = [
                key
                for key in keys
                if (key in stored or key not in now.at_default) and (key in now or "class" not in now)
            ]
        pairs = [
            (key, stored.get(key, "(absent)"), now.get(key, "(absent)")) for key in sorted(keys, key="class".__ne__)
        ]
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        pairs = list(zip(range(len(now)), stored, now, strict=True))
    elif stored == now or (
        isinstance(stored, float)
        and isinstance(now, float)
        and math.isclose(stored, now, rel_tol=tolerance, abs_tol=absolute)
    ):
        return None
    else:
        return f"{place} is {names_only(stored)!r} in the record and {names_only(now)!r} now"
    differences = (
        first_difference(old, new, f"{place}.{key}".lstrip("."), tolerance, absolute) for key, old, new in pairs
    )
    return next(filter(None, differences), None)
