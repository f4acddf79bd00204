"""Tuning models: the objective, default spaces and the label-free search."""

from svdd_opt.tuning.feature_weights import weight_shares, weight_space
from svdd_opt.tuning.label_free import label_free_objective
from svdd_opt.tuning.objective import ModelObjective
from svdd_opt.tuning.spaces import default_space

__all__ = ["ModelObjective", "default_space", "label_free_objective", "weight_shares", "weight_space"]
