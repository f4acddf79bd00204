"""Pictures and reports. Each `plot_*` takes an optional `ax`, returns it, and needs no screen."""

from svdd_opt.reporting.boundary_plots import plot_boundary, plot_boundary_3d, plot_data, plot_hyperplane
from svdd_opt.reporting.comparison_report import write_comparison_report
from svdd_opt.reporting.score_plots import plot_distances, plot_roc, plot_scores
from svdd_opt.reporting.study_plots import plot_convergence, plot_loss_surface

__all__ = [
    "plot_boundary",
    "plot_boundary_3d",
    "plot_convergence",
    "plot_data",
    "plot_distances",
    "plot_hyperplane",
    "plot_loss_surface",
    "plot_roc",
    "plot_scores",
    "write_comparison_report",
]
