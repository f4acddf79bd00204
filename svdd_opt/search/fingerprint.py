"""Descriptions of settings and data that stay the same from one process to the next."""

import dataclasses
import hashlib
import math
from collections.abc import Mapping
from functools import cache, partial
from importlib import metadata
from typing import Any

import numpy as np

from svdd_opt import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "qpsolvers", "piqp", "optuna", "pyswarms", "pygad")


@cache
def library_versions() -> dict[str, str]:
    return {"svdd_opt": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


def array_hash(*arrays: Any) -> str:
    """A hash of the shapes and values. Numbers count as float64, so their storage type does not matter."""
    digest = hashlib.sha256()
    for array in arrays:
        if hasattr(array, "tocsr"):
            matrix = array.tocsr()
            digest.update(array_hash(matrix.data, matrix.indices, matrix.indptr).encode())
            continue
        values = np.asarray(array)
        digest.update(repr(values.shape).encode())
        numeric = values.dtype.kind in "biuf"
        digest.update(np.ascontiguousarray(values, "<f8").data if numeric else repr(values.tolist()).encode())
    return digest.hexdigest()


def describe(value: Any) -> Any:
    """JSON for any setting. An object may describe itself; a function is known by its name alone."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, np.ndarray):
        return array_hash(value)
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, partial):
        return {"function": describe(value.func), "arguments": describe([*value.args, value.keywords])}
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    if hasattr(value, "describe"):
        return value.describe()
    name = type(value).__qualname__
    if hasattr(value, "get_params"):
        return {"class": name, **describe(value.get_params(deep=False))}
    if dataclasses.is_dataclass(value):
        compared = {} if callable(value) else {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        return {"class": name, **describe(compared)}
    return name if " at 0x" in repr(value) else repr(value)


def label(value: Any) -> Any:
    """A JSON number, string, boolean or null that names a value."""
    if hasattr(value, "get_params") or isinstance(value, list | tuple | Mapping) or dataclasses.is_dataclass(value):
        text = " ".join(repr(value).split())
        return text if " at 0x" not in text else str(describe(value))
    description = describe(value)
    return str(description) if isinstance(description, list | dict) else description


def first_difference(stored: Any, now: Any, place: str = "", tolerance: float = 1e-9) -> str | None:
    """Where two JSON values first differ, in words; None if they agree. Floats may differ by rounding."""
    if isinstance(stored, dict) and isinstance(now, dict):
        # A pipeline's other parameters change no loss, and their defaults differ between scikit-learn releases.
        keys = ["class", "steps"] if stored.get("class") == "Pipeline" else stored | now
        pairs = [(key, stored.get(key, "(absent)"), now.get(key, "(absent)")) for key in keys]
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        pairs = list(zip(range(len(now)), stored, now, strict=True))
    elif stored == now or (
        isinstance(stored, float) and isinstance(now, float) and math.isclose(stored, now, rel_tol=tolerance)
    ):
        return None
    else:
        return f"{place} is {stored!r} in the record and {now!r} now"
    differences = (first_difference(old, new, f"{place}.{key}".lstrip("."), tolerance) for key, old, new in pairs)
    return next(filter(None, differences), None)
