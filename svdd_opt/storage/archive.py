"""An npz archive of plain arrays and one JSON header. No pickle is written or read."""

import json
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svdd_opt import __version__
from svdd_opt.files import StrPath, check_unpacked_size, check_version, replacing
from svdd_opt.kernels import Hybrid, Kernel
from svdd_opt.storage.migration import from_version_1
from svdd_opt.storage.state import State, Storable, TranslatesParams

FORMAT = "svdd_opt model"
FORMAT_VERSION = 2


def _encode(value: object, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for `value`, with its arrays moved to `arrays`. Every JSON object has one key that says what it is."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _encode(list(value), name, arrays)}
        arrays[name] = value
        return {"array": name}
    if isinstance(value, sparse.csr_matrix | sparse.csr_array):
        parts = [_encode(getattr(value, part), f"{name}/{part}", arrays) for part in ("data", "indices", "indptr")]
        return {"sparse": [*parts, list(value.shape)]}
    if isinstance(value, Kernel | Hybrid):
        return {"kernel": [_encode(asdict(part), name, arrays) for part in Hybrid.of(value).parts]}
    if isinstance(value, list | tuple):
        items = [_encode(item, f"{name}/{number}", arrays) for number, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"dict": {key: _encode(item, f"{name}/{key}", arrays) for key, item in value.items()}}
    prefix = f"{name}/" if name else ""
    if isinstance(value, Pipeline):
        return {"pipeline": [[step, _encode(item, prefix + step, arrays)] for step, item in value.steps]}
    if isinstance(value, Storable):
        return {"estimator": _encode_estimator(value, prefix, arrays)}
    raise ValueError(
        f"Cannot save {name or 'the model'}: a model file holds no code, only our estimators with built-in kernels. "
        f"Got {value!r}."
    )


def _encode_estimator(estimator: Storable, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    params = estimator.write_params() if isinstance(estimator, TranslatesParams) else estimator.get_params(deep=False)
    node = {
        "class": type(estimator).__name__,
        "params": {key: _encode(value, f"{prefix}params/{key}", arrays) for key, value in params.items()},
        "state": None,  # as for the unfitted estimator that a wrapper holds as a parameter
    }
    if (count := getattr(estimator, "n_features_in_", None)) is not None:
        state = {"n_features_in": count, "feature_names_in": getattr(estimator, "feature_names_in_", None)}
        state |= estimator.write_state()
        # Single numbers are arrays too, so that NumPy alone can score.
        arrays |= {prefix + key: np.array(value) for key, value in state.items() if isinstance(value, float | bool)}
        node["state"] = {key: _encode(value, prefix + key, arrays) for key, value in state.items()}
    return node


def save_model(model: BaseEstimator, path: StrPath) -> None:
    """Write a fitted estimator, or a pipeline of them, to one file. An older file stays until the new one is whole."""
    check_is_fitted(model)
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": FORMAT_VERSION, "svdd_opt": __version__, "model": _encode(model, "", arrays)}
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, header=np.array(json.dumps(header)), **arrays)


def _decode(node: Any, arrays: Mapping[str, np.ndarray], classes: Mapping[str, type]) -> Any:
    def decode(inner: Any) -> Any:
        return _decode(inner, arrays, classes)

    match node:
        case list():
            return [decode(item) for item in node]
        case {"array": name}:
            return np.array(arrays[name], order="C")
        case {"objects": items}:
            return np.array(decode(items), dtype=object)
        case {"sparse": [data, indices, pointers, shape]}:
            matrix = sparse.csr_matrix((decode(data), decode(indices), decode(pointers)), shape=shape)
            matrix.check_format()
            return matrix
        case {"kernel": parts}:
            return Hybrid(Kernel(**decode(part)) for part in parts)
        case {"tuple": items}:
            return tuple(decode(items))
        case {"dict": items}:
            return {key: decode(item) for key, item in items.items()}
        case {"pipeline": steps}:
            return Pipeline([(name, decode(step)) for name, step in steps])
        case {"estimator": {"class": name, "params": params, "state": state}}:
            return _build(classes[name], decode({"dict": params}), None if state is None else decode({"dict": state}))
        case dict():
            raise ValueError("a part of it is incomplete")
    return node


def _build(kind: Any, params: dict[str, Any], parts: dict[str, Any] | None) -> Storable:
    if lacking := set(kind._get_param_names()) - params.keys():
        raise ValueError(f"{min(lacking)} is absent")
    estimator = kind(**(kind.read_params(params) if issubclass(kind, TranslatesParams) else params))
    if parts is not None:
        state = State(parts)
        estimator.n_features_in_ = state.of("n_features_in", int)
        if state.has("feature_names_in"):
            estimator.feature_names_in_ = state.of("feature_names_in", np.ndarray).reshape(estimator.n_features_in_)
        estimator.read_state(state)
    return estimator


def _read_arrays(stream: BinaryIO) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(stream) as archive:
        if member := archive.testzip():  # NumPy may stop reading before the checksum
            raise ValueError(f"the checksum of {member} is wrong")
    stream.seek(0)
    return dict(np.load(stream, allow_pickle=False))


def read_model(path: Path, classes: Iterable[type]) -> Any:
    """Rebuild a saved model from the given estimator classes and nothing else."""
    problem = ValueError(f"{path} is not an svdd_opt model, or it is damaged. Copy it again, or save the model again.")
    with suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError):  # damage is reported below
        check_unpacked_size(path)
    with path.open("rb") as stream:
        try:
            arrays = _read_arrays(stream)
            header = json.loads(arrays["header"].item())
            version = header["version"] if header["format"] == FORMAT else None
        except Exception as error:  # zipfile and NumPy have a class for each kind of damage
            raise problem from error
    check_version(path, version, FORMAT_VERSION)
    try:
        node = from_version_1(header["model"]) if version == 1 else header["model"]
        model = _decode(node, arrays, {kind.__name__: kind for kind in classes})
        for step in model if isinstance(model, Pipeline) else [model]:
            if isinstance(step, BaseEstimator) or step is model:
                check_is_fitted(step)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise problem from error
    return model
