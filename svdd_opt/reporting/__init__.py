"""Pictures and reports. Each `plot_*` takes an optional `ax`, returns it, and needs no screen."""

from svdd_opt.reporting.boundary_plots import plot_boundary, plot_boundary_3d, plot_data, plot_hyperplane
from svdd_opt.reporting.comparison_plots import (
    plot_best_losses,
    plot_critical_difference,
    plot_feature_weights,
    plot_fronts,
    plot_ranks,
    plot_regret,
    plot_searched,
    plot_targets,
    plot_validation_gap,
    plot_winners,
)
from svdd_opt.reporting.comparison_report import write_comparison_report
from svdd_opt.reporting.page import latex_table
from svdd_opt.reporting.score_plots import plot_distances, plot_roc, plot_scores
from svdd_opt.reporting.study_plots import plot_convergence, plot_front, plot_importances, plot_loss_surface

__all__ = [
    "latex_table",
    "plot_best_losses",
    "plot_boundary",
    "plot_boundary_3d",
    "plot_convergence",
    "plot_critical_difference",
    "plot_data",
    "plot_distances",
    "plot_feature_weights",
    "plot_front",
    "plot_fronts",
    "plot_hyperplane",
    "plot_importances",
    "plot_loss_surface",
    "plot_ranks",
    "plot_regret",
    "plot_roc",
    "plot_scores",
    "plot_searched",
    "plot_targets",
    "plot_validation_gap",
    "plot_winners",
    "write_comparison_report",
]
