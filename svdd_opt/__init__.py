"""Exact, fast Support Vector Data Description, with the tools to tune it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Names load on first use, so that `svdd-opt --help` imports no scientific library.
_HOMES = {
    "SVDD": "models.svdd",
    "OneClassSVM": "models.one_class_svm",
    "LinearSVM": "models.linear_svm",
    "Preprocessor": "features.preprocessing",
    "with_preprocessing": "features.preprocessing",
    "Kernel": "kernels",
    "Hybrid": "kernels",
    "CalibratedDetector": "detection.calibrated",
    "Monitor": "detection.monitoring",
    "TunedSVDD": "detection.tuned",
    "load_model": "detection.loading",
    "save_model": "storage",
    "best_model": "comparison.winners",
    "evaluate": "detection.evaluation",
}
__all__ = [
    "SVDD",
    "CalibratedDetector",
    "Hybrid",
    "Kernel",
    "LinearSVM",
    "Monitor",
    "OneClassSVM",
    "Preprocessor",
    "TunedSVDD",
    "best_model",
    "evaluate",
    "load_model",
    "save_model",
    "with_preprocessing",
]

if TYPE_CHECKING:
    from svdd_opt.comparison.winners import best_model
    from svdd_opt.detection.calibrated import CalibratedDetector
    from svdd_opt.detection.evaluation import evaluate
    from svdd_opt.detection.loading import load_model
    from svdd_opt.detection.monitoring import Monitor
    from svdd_opt.detection.tuned import TunedSVDD
    from svdd_opt.features.preprocessing import Preprocessor, with_preprocessing
    from svdd_opt.kernels import Hybrid, Kernel
    from svdd_opt.models.linear_svm import LinearSVM
    from svdd_opt.models.one_class_svm import OneClassSVM
    from svdd_opt.models.svdd import SVDD
    from svdd_opt.storage import save_model


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'svdd_opt' has no attribute {name!r}")
    return getattr(import_module(f"svdd_opt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
