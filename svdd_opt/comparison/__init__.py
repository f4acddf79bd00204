"""Comparing optimizers and models: experiment files, running them, statistics, winners and reproduction."""

from svdd_opt.comparison.experiment import Experiment, load_experiment
from svdd_opt.comparison.reproduction import reproduce_comparison
from svdd_opt.comparison.results import Results, load_results
from svdd_opt.comparison.running import compare
from svdd_opt.comparison.tables import paper_table
from svdd_opt.comparison.winners import best_model

__all__ = [
    "Experiment",
    "Results",
    "best_model",
    "compare",
    "load_experiment",
    "load_results",
    "paper_table",
    "reproduce_comparison",
]
