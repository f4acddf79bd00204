"""Loading a saved model."""

from pathlib import Path
from typing import Any

from svdd_opt.detection.blend import Blend
from svdd_opt.detection.calibrated import CalibratedDetector
from svdd_opt.detection.over_time import ViewModels
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.features.categories import Categories
from svdd_opt.features.forecast import Forecast
from svdd_opt.features.gaps import GapFiller
from svdd_opt.features.preprocessing import Preprocessor
from svdd_opt.files import StrPath
from svdd_opt.models.linear_svm import LinearSVM
from svdd_opt.models.one_class_svm import OneClassSVM
from svdd_opt.models.svdd import SVDD
from svdd_opt.storage import read_model

MODEL_FILE = "model.npz"
_PUBLIC = SVDD, OneClassSVM, LinearSVM, Preprocessor, CalibratedDetector, TunedSVDD
_STEPS = Categories, GapFiller, Forecast, ViewModels, Blend


def model_file(path: StrPath) -> Path:
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def load_model(path: StrPath) -> Any:
    """Read what `save` wrote, or the model in a folder that `svdd-opt tune` wrote. No code from the file is run."""
    return read_model(model_file(path), [*_PUBLIC, *_STEPS])
