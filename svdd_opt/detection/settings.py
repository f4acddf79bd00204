"""TunedSVDD's parameters in a model file, which holds no code and no path."""

from collections.abc import Mapping
from typing import Any

from svdd_opt.detection import folds
from svdd_opt.search.fingerprint import label
from svdd_opt.search.space import Dimension, SearchSpace, dimension_from


def _plain(value: object) -> object:
    """Numbers, text and collections of them stay as they are; anything else is kept as its name."""
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    return getattr(value, "__name__", None) or label(value)


def _write_dimension(dimension: object) -> object:
    if not isinstance(dimension, Dimension):
        return _plain(dimension)
    bare = type(dimension)(**_fields(dimension))
    return SearchSpace(only=bare).describe()["only"] | {"when": _plain(dimension.when)}


def _fields(dimension: Dimension) -> dict[str, Any]:
    fields = {name: value for name, value in vars(dimension).items() if name != "when"}
    return {"values": list(fields["options"])} if "options" in fields else fields


def write_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    stored = dict(params) | {name: _plain(params[name]) for name in ("optimizer", "optimizer_options", "metric")}
    for name in ("space", "bounds"):
        stored[name] = params[name] and {key: _write_dimension(item) for key, item in params[name].items()}
    return stored | {"cv": folds.storable(params["cv"]), "random_state": _plain(params["random_state"]), "path": None}


def read_settings(stored: dict[str, Any]) -> dict[str, Any]:
    def dimensions(items: dict[str, Any] | None) -> dict[str, Any] | None:
        return items and {
            name: dimension_from(item) if isinstance(item, dict) else item for name, item in items.items()
        }

    return stored | {name: dimensions(stored[name]) for name in ("space", "bounds")}
