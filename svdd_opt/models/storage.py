"""The model file: an npz archive of plain arrays and one JSON header. No pickle is written or read."""

import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svdd_opt import __version__
from svdd_opt.files import StrPath, check_unpacked_size, check_version, replacing
from svdd_opt.kernels import Hybrid, Kernel
from svdd_opt.solvers.gram import Term

FORMAT = "svdd_opt model"
FORMAT_VERSION = 1


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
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
    if sparse.issparse(value):
        parts = [_encode(getattr(value, part), f"{name}/{part}", arrays) for part in ("data", "indices", "indptr")]
        return {"sparse": [*parts, list(value.shape)]}
    if isinstance(value, Term):
        return {"term": value._asdict()}
    if isinstance(value, Kernel | Hybrid):
        return {"kernel": [_encode(asdict(part), name, arrays) for part in Hybrid.of(value).parts]}
    if isinstance(value, list | tuple):
        items = [_encode(item, f"{name}/{number}", arrays) for number, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, f"{name}/{key}", arrays) for key, item in value.items()}}
    if isinstance(value, Pipeline):
        return {"pipeline": [[step, _encode(item, step, arrays)] for step, item in value.steps]}
    if type(value).__module__.startswith("svdd_opt.") and hasattr(value, "get_params"):
        return {"estimator": _encode_estimator(value, f"{name}/" if name else "", arrays)}
    raise ValueError(
        f"Cannot save {name or 'the model'}: a model file holds no code, only our estimators with built-in kernels. "
        f"Got {value!r}."
    )


def _encode_estimator(estimator: Any, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    skipped = getattr(estimator, "_not_saved", ())
    params = {key: value for key, value in estimator.get_params(deep=False).items() if key not in skipped}
    fitted = {key: value for key, value in vars(estimator).items() if _is_fitted_name(key) and key not in skipped}
    for key, value in fitted.items():
        if isinstance(value, float | bool):  # as an array too, so that NumPy alone can score
            arrays[prefix + key[:-1]] = np.array(value)
    return {
        "class": type(estimator).__name__,
        "params": {key: _encode(value, f"{prefix}params/{key}", arrays) for key, value in params.items()},
        "fitted": {key: _encode(value, prefix + key[:-1], arrays) for key, value in fitted.items()},
    }


def save_model(model: Any, path: StrPath) -> None:
    """Write a fitted estimator, or a pipeline of them, to one file. An older file stays until the new one is whole."""
    check_is_fitted(model)
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": FORMAT_VERSION, "svdd_opt": __version__, "model": _encode(model, "", arrays)}
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, header=np.array(json.dumps(header)), **arrays)


def _decode(node: Any, arrays: Any, classes: dict[str, type]) -> Any:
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
        case {"term": fields}:
            return Term.checked(**fields)
        case {"kernel": parts}:
            return Hybrid(Kernel(**decode(part)) for part in parts)
        case {"tuple": items}:
            return tuple(decode(items))
        case {"dict": items}:
            return {key: decode(item) for key, item in items.items()}
        case {"pipeline": steps}:
            return Pipeline([(name, decode(step)) for name, step in steps])
        case {"estimator": {"class": name, "params": params, "fitted": fitted}}:
            estimator = classes[name](**decode({"dict": params}))
            vars(estimator).update({key: decode(item) for key, item in fitted.items() if _is_fitted_name(key)})
            return estimator
    return node


def read_model(path: Path, classes: Iterable[type]) -> Any:
    """Rebuild a saved model from the given estimator classes and nothing else."""
    damage = (KeyError, TypeError, ValueError, AttributeError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error)
    problem = f"{path} is not an svdd_opt model, or it is damaged. Copy it again, or save the model again."
    check_unpacked_size(path)
    with path.open("rb") as stream:
        try:
            arrays = np.load(stream, allow_pickle=False)
            header = json.loads(arrays["header"].item())
            version = header["version"] if header["format"] == FORMAT else None
        except (*damage, IndexError) as error:
            raise ValueError(problem) from error
        check_version(path, version, FORMAT_VERSION)
        try:
            model = _decode(header["model"], arrays, {kind.__name__: kind for kind in classes})
            check_is_fitted(model)
        except damage as error:
            raise ValueError(problem) from error
    return model
