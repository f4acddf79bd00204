"""Names and hashes for single values, which stay the same from one process to the next."""

import dataclasses
import hashlib
import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

Json = Any  # what the json module reads and writes


@runtime_checkable
class Describes(Protocol):
    """An object that says itself what about it decides the trials. A journal binds that, and not its code."""

    def describe(self) -> Json: ...


def array_hash(*arrays: object) -> str:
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


def is_array(value: object) -> bool:
    return not isinstance(value, type) and (hasattr(value, "__array__") or hasattr(value, "tocsr"))


def is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def describes_itself(value: object) -> bool:
    return isinstance(value, Describes) and not isinstance(value, type) and not is_array(value)


def name_of(value: object) -> str:
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    return type(value).__qualname__ if " at 0x" in repr(value) else repr(value)


def label(value: Any) -> Json:
    """A JSON number, string, boolean or null that names a value."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if hasattr(value, "get_params") or isinstance(value, list | tuple | Mapping) or dataclasses.is_dataclass(value):
        text = " ".join(repr(value).split())
        return text if " at 0x" not in text else str(_named_parts(value))
    parts = _named_parts(value)
    return str(parts) if isinstance(parts, list | dict) else parts


def _named_parts(value: Any) -> Json:
    """The structure of a value whose repr holds an address. Journals name choices by it, so it must never change."""
    if isinstance(value, Mapping):
        return {str(key): _named_parts(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_named_parts(item) for item in value]
    if isinstance(value, partial):
        return {"function": name_of(value.func), "arguments": _named_parts([*value.args, value.keywords])}
    if is_estimator(value):
        return {"class": type(value).__qualname__, **_named_parts(value.get_params(deep=False))}
    if isinstance(value, np.generic | str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return label(value)
    if is_array(value):
        return array_hash(value)
    return value.describe() if describes_itself(value) else name_of(value)
