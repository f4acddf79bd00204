"""Tuning models: the objective, default spaces, the label-free search, and the calibrated detector."""

from svdd_opt.tuning.detector import TunedSVDD
from svdd_opt.tuning.evaluation import Evaluation, evaluate
from svdd_opt.tuning.label_free import label_free_objective
from svdd_opt.tuning.objective import ModelObjective
from svdd_opt.tuning.spaces import default_space

__all__ = ["Evaluation", "ModelObjective", "TunedSVDD", "default_space", "evaluate", "label_free_objective"]
