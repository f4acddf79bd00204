"""From an objective or an optimizer to all of the user's code and values behind it."""

import inspect
from argparse import Namespace
from collections.abc import Iterable, Mapping
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from svdd_opt.search import functions
from svdd_opt.search.labels import describes_itself, is_array, is_estimator, label


class Reach:
    """The user's functions that an object leads to, and the values that they read but do not change."""

    def __init__(self, root: object) -> None:
        self.functions: list[FunctionType] = []
        self.values: list[tuple[str, object]] = []
        self._seen: dict[int, object] = {}
        self._changed: set[str] = set()
        self._read: set[str] = set()
        self._visit("", root)

    def _visit(self, name: str, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | np.generic) or is_array(value):
            self.values.append((name, value))
            return
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if describes_itself(value):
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
        if functions.is_users_class(kind):
            self._add(functions.users_methods(kind))
            self._visit_members(vars(kind))

    def _visit_object(self, name: str, value: Any) -> None:
        members = dict(getattr(value, "__dict__", {}))
        self._visit(name, type(value))
        if is_estimator(value):
            self.values.append((name, value))
        elif functions.is_users_class(type(value)) or isinstance(value, SimpleNamespace | Namespace):
            self._visit_members(members, every=callable(value))
        elif callable(value):  # a library's wrapper, such as a scorer or a cache, may hold a user's function
            self.values.append((name, label(value)))
            self._visit_all(
                (key, item) for key, item in members.items() if inspect.isfunction(item) and functions.is_users(item)
            )

    def _visit_members(self, members: Mapping[str, object], every: bool = False) -> None:
        """Those that the code reads: settings often hold the budget too."""
        self._visit_all(pair for pair in members.items() if every or (pair[0] in self._read and pair[0][:2] != "__"))

    def _add(self, found: list[FunctionType]) -> None:
        fresh = [function for function in found if function not in self.functions]
        self.functions += fresh
        for function in fresh:
            self._read |= functions.read_attributes(function)
            if function.__name__ not in ("__init__", "__post_init__"):
                self._changed |= functions.changed_names(function)
        for function in fresh:
            self._visit_all(functions.outside_values(function).items())

    def _visit_all(self, members: Iterable[tuple[str, object]]) -> None:
        # Functions first: they tell which of the other names are state.
        for name, member in sorted(members, key=lambda pair: not inspect.isfunction(pair[1])):
            if name not in self._changed or inspect.isfunction(member):
                self._visit(name, member)

    def source(self) -> str:
        """The functions as text, after the numbers that they take from outside."""
        numbers = {f"{name} = {value!r}": 0 for name, value in self.values if name and isinstance(value, int | float)}
        texts = [
            found[1]
            if (found := functions.definition(function))
            else f"# Python has no source for {function.__name__}."
            for function in self.functions
        ]
        return "\n\n".join(filter(None, ["\n".join(f"# {line}" for line in list(numbers)[:50]), *texts])) + "\n"
