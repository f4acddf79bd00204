"""Comparing optimizers: experiment files, running them, statistics and reproduction."""

from svdd_opt.comparison.experiment import Experiment, load_experiment
from svdd_opt.comparison.reproduction import reproduce_comparison
from svdd_opt.comparison.results import Results, load_results
from svdd_opt.comparison.running import compare

__all__ = ["Experiment", "Results", "compare", "load_experiment", "load_results", "reproduce_comparison"]
