"""The search space: named dimensions, and the map from the unit cube to their values."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from svdd_opt.checks import check_choice, check_count, check_number
from svdd_opt.search.labels import label

Params = dict[str, Any]
Condition = Mapping[str, Any] | None


@dataclass(frozen=True)
class Float:
    """A real number in [low, high], uniform on a linear or a log scale.

    `when={"kernel": ["polynomial", "sigmoid"]}` makes any dimension exist only under those values of a `Choice`.
    """

    low: float
    high: float
    log: bool = False
    when: Condition = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        low = check_number("low (of a log scale)" if self.log else "low", self.low, above=0 if self.log else None)
        object.__setattr__(self, "low", low)
        object.__setattr__(self, "high", check_number("high", self.high, at_least=low))

    def decode(self, unit: float) -> float:
        return min(max(_between(self.low, self.high, unit, self.log), self.low), self.high)

    def encode(self, value: float) -> float:
        return _place(self.low, self.high, value, self.log)


@dataclass(frozen=True)
class Int:
    """A whole number from low to high, both included."""

    low: int
    high: int
    log: bool = False
    when: Condition = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", check_count("low", self.low, 1 if self.log else -(2**53)))
        object.__setattr__(self, "high", check_count("high", self.high, self.low))

    def decode(self, unit: float) -> int:
        # Half a step more at each end gives the end values a full cell.
        return min(max(round(_between(self.low - 0.5, self.high + 0.5, unit, self.log)), self.low), self.high)

    def encode(self, value: float) -> float:
        return _place(self.low - 0.5, self.high + 0.5, value, self.log)


@dataclass(init=False)
class Choice:
    """One of some values, in no order. Any object will do; a mapping names the values for the journal."""

    options: dict[Any, Any]  # the value as the journal writes it -> the value
    when: Condition

    def __init__(self, values: Iterable[Any] | Mapping[str, Any], *, when: Condition = None) -> None:
        if isinstance(values, str | set | frozenset):
            raise ValueError(f"Choice takes a list of values, in a fixed order, got {values!r}.")
        pairs = list(values.items()) if isinstance(values, Mapping) else [(label(value), value) for value in values]
        self.options = {name: value.item() if isinstance(value, np.generic) else value for name, value in pairs}
        self.when = when
        if not pairs or len(self.options) < len(pairs):
            raise ValueError(f"Choice needs one or more values that differ, got {[name for name, _ in pairs]}.")

    @property
    def values(self) -> list[Any]:
        return list(self.options.values())

    def decode(self, unit: float) -> Any:
        return self.values[min(max(int(unit * len(self.options)), 0), len(self.options) - 1)]

    def encode(self, value: Any) -> float:
        return (list(self.options).index(self.name_of(value)) + 0.5) / len(self.options)

    def name_of(self, value: Any) -> Any:
        for same in (lambda option: option is value, lambda option: label(option) == label(value)):
            for name, option in self.options.items():
                if same(option):
                    return name
        raise ValueError(f"{value!r} is not one of {list(self.options)}.")


Dimension = Float | Int | Choice
SpaceLike = Mapping[str, Dimension | list[Any]]


def _between(low: float, high: float, unit: float, log: bool) -> float:
    if log:
        return math.exp(_between(math.log(low), math.log(high), unit, False))
    return float((1 - unit) * low + unit * high)


def _place(low: float, high: float, value: float, log: bool) -> float:
    if log:
        return _place(math.log(low), math.log(high), math.log(value), False)
    return (value - low) / (high - low) if high > low else 0.5


class SearchSpace(dict[str, Dimension]):
    """Dimensions by name: `SearchSpace(gamma=Float(1e-3, 1e3, log=True), degree=Int(1, 7))`. A list is a `Choice`."""

    def __init__(self, dimensions: SpaceLike | None = None, /, **named: Dimension | list[Any]) -> None:
        given = {**(dimensions or {}), **named}
        super().__init__({name: Choice(item) if isinstance(item, list) else item for name, item in given.items()})
        if not self:
            raise ValueError("A search space needs at least one dimension.")
        for name, dimension in self.items():
            if not isinstance(dimension, Dimension):
                raise ValueError(f"Dimension {name!r} must be a Float, an Int or a Choice, got {dimension!r}.")
        self._conditions = {name: self._read_condition(name) for name in self}
        try:
            self._order = list(TopologicalSorter(self._conditions).static_order())
        except CycleError as error:
            raise ValueError(f"These dimensions are conditional on each other: {error.args[1]}.") from None

    def _read_condition(self, name: str) -> dict[str, list[Any]]:
        condition = {}
        for parent, wanted in (self[name].when or {}).items():
            choice = self[check_choice(f"dimension in the condition of {name!r}:", parent, self)]
            if not isinstance(choice, Choice):
                raise ValueError(f"{name!r} can only be conditional on a Choice, and {parent!r} is none.")
            values = wanted if isinstance(wanted, list | tuple) else [wanted]
            condition[parent] = [value if label(value) in choice.options else choice.name_of(value) for value in values]
        return {parent: [label(value) for value in values] for parent, values in condition.items()}

    def build(self, pick: Callable[[str, Dimension], Any]) -> Params:
        """Parameters from `pick(name, dimension)`, which is asked only for the dimensions whose conditions hold."""
        params: Params = {}
        for name in self._order:
            if all(
                parent in params and self._stored(parent, params[parent]) in wanted
                for parent, wanted in self._conditions[name].items()
            ):
                params[name] = pick(name, self[name])
        return {name: params[name] for name in self if name in params}

    def decode(self, point: Sequence[float] | np.ndarray) -> Params:
        """The parameters at a point of the unit cube, which has one axis per dimension."""
        units = dict(zip(self, point, strict=True))
        return self.build(lambda name, dimension: dimension.decode(float(units[name])))

    def encode(self, params: Params) -> np.ndarray:
        """A point that decodes to these parameters. It is in the middle of the axes that are switched off."""
        return np.array(
            [item.encode(params[name] if name in params else item.decode(0.5)) for name, item in self.items()]
        )

    @property
    def switches(self) -> list[str]:
        """The choices on which other dimensions depend."""
        return [name for name in self if any(name in condition for condition in self._conditions.values())]

    def _stored(self, name: str, value: Any) -> Any:
        dimension = self[name]
        if isinstance(dimension, Choice):
            return dimension.name_of(value)
        if isinstance(dimension, Int):
            return check_count(name, value, dimension.low, dimension.high)
        return check_number(name, value, at_least=dimension.low, at_most=dimension.high)

    def to_stored(self, params: Params) -> Params:
        """Parameters as JSON values; an error if they lie outside the space."""
        return {name: self._stored(check_choice("parameter", name, self), value) for name, value in params.items()}

    def from_stored(self, stored: Params) -> Params:
        params = dict(stored)
        for name, dimension in self.items():
            if isinstance(dimension, Choice) and name in stored:
                params[name] = dimension.options.get(stored[name], stored[name])
        return params

    def describe(self) -> dict[str, dict[str, Any]]:
        """The space as JSON, in the form that experiment files use."""
        description: dict[str, dict[str, Any]] = {}
        for name, dimension in self.items():
            if isinstance(dimension, Choice):
                description[name] = {"choices": list(dimension.options)}
            else:
                kind = "int" if isinstance(dimension, Int) else "float"
                description[name] = {"type": kind, "low": dimension.low, "high": dimension.high, "log": dimension.log}
            if dimension.when:
                description[name]["when"] = self._conditions[name]
        return description

    @classmethod
    def from_description(cls, description: Mapping[str, Mapping[str, Any]]) -> "SearchSpace":
        return cls({name: dimension_from(item) for name, item in description.items()})


def dimension_from(item: Mapping[str, Any]) -> Dimension:
    if item.get("choices") is not None:
        return Choice(item["choices"], when=item.get("when"))
    kind = Int if item.get("type") == "int" else Float
    return kind(item["low"], item["high"], item.get("log", False), when=item.get("when"))
