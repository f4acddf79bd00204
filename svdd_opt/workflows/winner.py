"""Writing a comparison's winner to a model file."""

from pathlib import Path

from sklearn.base import BaseEstimator

from svdd_opt.detection.loading import load_model
from svdd_opt.files import StrPath
from svdd_opt.models.detectors import innermost
from svdd_opt.storage import Storable, save_model


def save_winner(model: BaseEstimator, path: StrPath) -> None:
    """Write what `Results.model` returned. It replaces another model file, and nothing else."""
    path = Path(path)
    if not isinstance(innermost(model), Storable):
        raise ValueError(
            f"A model file holds no code, so it cannot hold {type(innermost(model)).__name__}: only svdd, "
            "one_class_svm and linear_svm. In Python, load_results(folder).model(...) returns any winner."
        )
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give a file name, such as {path / 'winner.npz'}.")
    if path.exists():
        try:
            load_model(path)
        except ValueError:
            raise ValueError(
                f"{path} exists and is no model file, so nothing was written. Choose a new name."
            ) from None
    save_model(model, path)
