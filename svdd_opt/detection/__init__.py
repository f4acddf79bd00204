"""Detectors with a known false-alarm rate: the limit, foreign rows, explanation and monitoring."""

from svdd_opt.detection.calibrated import CalibratedDetector
from svdd_opt.detection.evaluation import Evaluation, evaluate
from svdd_opt.detection.tuned import TunedSVDD

__all__ = ["CalibratedDetector", "Evaluation", "TunedSVDD", "evaluate"]
