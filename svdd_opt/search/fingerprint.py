"""Descriptions of settings, data and code that stay the same from one process to the next."""

import dataclasses
import hashlib
import inspect
import math
import platform
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from functools import cache, partial
from importlib import metadata
from typing import Any, Protocol, runtime_checkable

import numpy as np

from svdd_opt import __version__
from svdd_opt.search import functions

Json = Any  # what the json module reads and writes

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


@runtime_checkable
class Describes(Protocol):
    """An object that says itself what about it decides the trials. A journal binds that, and not its code."""

    def describe(self) -> Json: ...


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


def _is_array(value: object) -> bool:
    return not isinstance(value, type) and (hasattr(value, "__array__") or hasattr(value, "tocsr"))


def _is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _describes_itself(value: object) -> bool:
    return isinstance(value, Describes) and not isinstance(value, type) and not _is_array(value)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


class Reach:
    """The user's functions that an object leads to, and the values that they read but do not change."""

    def __init__(self, root: object) -> None:
        self.functions: list[Any] = []
        self.values: list[tuple[str, object]] = []
        self._seen: dict[int, object] = {}
        self._changed: set[str] = set()
        self._visit("", root)

    def _visit(self, name: str, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | np.generic) or _is_array(value):
            self.values.append((name, value))
            return
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if _describes_itself(value):
            self.values.append((name, value.describe()))
        elif inspect.isfunction(value) and functions.is_users(value):
            self._add([value])
        elif inspect.ismethod(value):
            self._visit_all([(name, value.__self__), (name, value.__func__)])
        elif isinstance(value, partial):
            self._visit_all([(name, value.func), (name, value.args), *value.keywords.items()])
        elif isinstance(value, Mapping):
            self._visit_all((f"{name}[{label(key)!r}]", item) for key, item in value.items())
        elif isinstance(value, list | tuple | set | frozenset):
            items = value if isinstance(value, list | tuple) else sorted(value, key=repr)
            self._visit_all((f"{name}[{number}]", item) for number, item in enumerate(items))
        elif isinstance(value, type):
            self._visit_class(name, value)
        else:
            self._visit_object(name, value)

    def _visit_class(self, name: str, kind: type) -> None:
        self.values.append((name, kind.__qualname__))
        if methods := functions.users_methods(kind):
            self._add(methods)
            self._visit_all((key, item) for key, item in vars(kind).items() if not key.startswith("_"))

    def _visit_object(self, name: str, value: Any) -> None:
        members = dict(getattr(value, "__dict__", {}))
        self._visit(name, type(value))
        if _is_estimator(value):
            self.values.append((name, value))
        elif functions.users_methods(type(value)) or dataclasses.is_dataclass(value):
            self._visit_all(members.items())
        elif callable(value):  # a library's wrapper, such as a scorer or a cache, may hold a user's function
            self.values.append((name, label(value)))
            self._visit_all(
                (key, item) for key, item in members.items() if inspect.isfunction(item) and functions.is_users(item)
            )

    def _add(self, found: list[Any]) -> None:
        fresh = [function for function in found if function not in self.functions]
        self.functions += fresh
        for function in fresh:
            self._changed |= (
                set() if function.__name__ in ("__init__", "__post_init__") else functions.changed_names(function)
            )
        for function in fresh:
            self._visit_all(functions.outside_values(function).items())

    def _visit_all(self, members: Iterable[tuple[str, object]]) -> None:
        # Functions first: they tell which of the other names are state.
        for name, member in sorted(members, key=lambda pair: not inspect.isfunction(pair[1])):
            if name not in self._changed or inspect.isfunction(member):
                self._visit(name, member)

    def describe(self) -> dict[str, Json]:
        trees = [functions.definition(function) for function in self.functions]
        return {
            "python": platform.python_version(),
            "bytecode": _digest([functions.bytecode(function.__code__) for function in self.functions]),
            "source": _digest([functions.syntax(tree[0]) for tree in trees if tree]) if all(trees) else None,
            "values": _digest([(name, _without_releases(describe(value))) for name, value in self.values]),
        }

    def source(self) -> str:
        """The functions as text, after the numbers that they take from outside."""
        numbers = {f"{name} = {value!r}": 0 for name, value in self.values if name and isinstance(value, int | float)}
        texts = [
            found[1]
            if (found := functions.definition(function))
            else f"# Python has no source for {function.__name__}."
            for function in self.functions
        ]
        return "\n\n".join(filter(None, ["\n".join(f"# {line}" for line in numbers), *texts])) + "\n"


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
    return isinstance(description, dict) and description.keys() == {"python", "bytecode", "source", "values"}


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
    if _is_array(value):
        return array_hash(value)
    if _describes_itself(value):
        return value.describe()
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, partial):
        return {"function": describe(value.func), "arguments": describe([*value.args, value.keywords])}
    named: Json = _name(value)
    if _is_estimator(value):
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
        reach = Reach(type(value) if _is_estimator(value) else value)
        return {"name": named, "code": reach.describe()} if reach.functions else named
    finally:
        _UNDER_WAY.reset(token)


def _name(value: object) -> str:
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    return type(value).__qualname__ if " at 0x" in repr(value) else repr(value)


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
        return {"function": _name(value.func), "arguments": _named_parts([*value.args, value.keywords])}
    if _is_estimator(value):
        return {"class": type(value).__qualname__, **_named_parts(value.get_params(deep=False))}
    if isinstance(value, np.generic | str | int | float | None) or _is_array(value) or _describes_itself(value):
        return describe(value)
    return _name(value)


def _code_difference(stored: dict[str, Json], now: dict[str, Json], place: str) -> str | None:
    # Bytecode is what ran, even if the file has changed since its import. Source bridges Python releases.
    comparable = stored["python"] == now["python"] or not (stored["source"] and now["source"])
    if stored["bytecode"] != now["bytecode"] and (comparable or stored["source"] != now["source"]):
        release = "" if stored["python"] == now["python"] else f" (it ran on Python {stored['python']})"
        return f"the code of {place} has been edited{release}"
    return f"a value that the code of {place} reads has changed" if stored["values"] != now["values"] else None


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
