"""What an estimator stores, and the checked reader through which it gets that back."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
from scipy import sparse

Kind = TypeVar("Kind")
Shape = Sequence[int | None]  # None allows any length


class State:
    """The stored parts of one estimator by name. Each getter raises `ValueError` unless the part is as expected."""

    def __init__(self, parts: Mapping[str, Any]) -> None:
        self._parts = parts

    def _get(self, name: str) -> Any:
        if name not in self._parts:
            raise ValueError(f"{name} is absent")
        return self._parts[name]

    def has(self, name: str) -> bool:
        """Whether an optional part has a value. Its name must be there either way."""
        return self._get(name) is not None

    def of(self, name: str, kind: type[Kind]) -> Kind:
        value = self._get(name)
        if not isinstance(value, kind):
            raise ValueError(f"{name} is no {kind.__name__}")
        return value

    def step(self, name: str, kind: type[Kind], features: int | None = None) -> Kind:
        """A fitted estimator that takes so many features."""
        step = self.of(name, kind)
        if getattr(step, "n_features_in_", 0) != (features or getattr(step, "n_features_in_", None)):
            raise ValueError(f"{name} does not fit the other steps")
        return step

    def each(self, name: str, kind: type[Kind]) -> list[Kind]:
        items = self._get(name)
        if not isinstance(items, list | tuple) or not all(isinstance(item, kind) for item in items):
            raise ValueError(f"{name} is no list of {kind.__name__}")
        return list(items)

    def array(self, name: str, *shape: int | None, positive: bool = False, infinite: bool = False) -> np.ndarray:
        """Finite numbers of this shape."""
        value = np.asarray(self._get(name))
        _check_shape(name, value.shape, shape)
        if value.dtype.kind not in "biuf" or (np.isnan(value) if infinite else ~np.isfinite(value)).any():
            raise ValueError(f"{name} holds values that are not finite numbers")
        if positive and (value <= 0).any():
            raise ValueError(f"{name} holds values that are not positive")
        return value

    def matrix(self, name: str, *shape: int | None) -> Any:
        """As `array`, but it may be sparse."""
        value = self._get(name)
        if not sparse.issparse(value):
            return self.array(name, *shape)
        _check_shape(name, value.shape, shape)
        State({name: value.data}).array(name, None)
        return value

    def positions(self, name: str, below: int, length: int | None = None) -> np.ndarray:
        value = self.array(name, length)
        if value.size and (value.dtype.kind not in "iu" or value.min() < 0 or value.max() >= below):
            raise ValueError(f"{name} points outside its rows")
        return value if value.size else value.astype(np.intp)

    def number(self, name: str, positive: bool = False) -> float:
        return float(self.array(name, positive=positive))


def _check_shape(name: str, found: tuple[int, ...], wanted: Shape) -> None:
    if len(found) != len(wanted) or any(size not in (None, length) for length, size in zip(found, wanted, strict=True)):
        raise ValueError(f"{name} has the shape {found}")


@runtime_checkable
class Storable(Protocol):
    """An estimator that a model file can hold. Its parameters and its input columns travel by themselves."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def write_state(self) -> dict[str, object]:
        """What fitting found, by name: numbers, arrays, JSON values and other storable estimators."""

    def read_state(self, state: State) -> None:
        """The reverse, on an instance that has its parameters and `n_features_in_`."""


@runtime_checkable
class TranslatesParams(Protocol):
    """A storable estimator with parameters that a model file cannot hold as they are."""

    def write_params(self) -> dict[str, Any]: ...

    @classmethod
    def read_params(cls, stored: dict[str, Any]) -> dict[str, Any]: ...
