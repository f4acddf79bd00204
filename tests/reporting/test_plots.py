import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.metrics import roc_auc_score

from svdd_opt import SVDD, LinearSVM, OneClassSVM, TunedSVDD, reporting, with_preprocessing
from svdd_opt.data import make_banana, make_circle
from svdd_opt.reporting import style
from svdd_opt.reporting.trace import Trace
from svdd_opt.search import Float, Int, Study

X, Y = make_banana(100, 40)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def legend(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_roc_states_its_area_and_draws_on_the_axes_given():
    model, ax = SVDD().fit(X[Y == 1]), pyplot.subplots()[1]
    assert reporting.plot_roc(model, X, Y, ax=ax) is ax
    assert f"area {roc_auc_score(Y, model.decision_function(X)):.3f}" in legend(ax)


def test_distances_stand_against_the_radius():
    model = with_preprocessing(SVDD()).fit(X[Y == 1])
    ax = reporting.plot_distances(model, X, Y)
    assert ax.lines[0].get_ydata()[0] == model[-1].radius_
    assert [len(points.get_offsets()) for points in ax.collections] == [100, 40]


@pytest.mark.parametrize("model", [SVDD(), with_preprocessing(OneClassSVM(nu=0.2)), TunedSVDD(n_trials=2)])
def test_the_boundary_is_where_the_decision_is_zero_and_errors_are_counted(model):
    frame = pd.DataFrame(X, columns=["$x_1^{", "_<b>"])
    model.fit(frame[Y == 1])
    ax = reporting.plot_boundary(model, frame[Y == 1], None, frame, Y)
    outline = pd.DataFrame(ax.collections[1].get_paths()[0].vertices, columns=frame.columns)
    assert np.median(np.abs(model.decision_function(outline))) < 0.01 * np.ptp(model.decision_function(frame))
    assert f"new, abnormal: {(model.predict(frame[Y == -1]) == 1).sum()} of 40 inside" in legend(ax)
    assert ("support vectors" in legend(ax)) != isinstance(model, TunedSVDD)


def test_the_surface_of_a_linear_svdd_is_its_sphere():
    rows, labels = make_circle(dim=3)
    model = SVDD("linear").fit(rows[labels == 1])
    ax = reporting.plot_boundary_3d(model, rows[labels == 1], None, rows, labels)
    assert len(legend(ax)) == 3 and len(ax.collections[0].get_paths()) > 500
    with pytest.raises(ValueError, match="needs 2 features"):
        reporting.plot_boundary(model, rows)
    assert reporting.plot_data(rows, labels).name == "3d"


def test_hyperplane_and_margins():
    model = LinearSVM().fit(X, Y)
    lines = reporting.plot_hyperplane(model, X, Y).collections[2].get_paths()
    assert [round(model.decision_function(line.vertices).mean(), 6) for line in lines] == [-1, 0, 1]


@pytest.mark.parametrize("count", [1, 2, 40])
def test_study_pictures_from_a_folder(count, tmp_path):
    space = {"a": Float(0.1, 10, log=True), "b": Int(1, 5)}
    study = Study(lambda params: params["a"] / (params["b"] != 5), space, "random", path=tmp_path).run(count)
    assert reporting.plot_convergence(tmp_path).lines[0].get_ydata()[-1] == study.best.loss
    ax = reporting.plot_loss_surface(study, "a", "b")
    assert ax.get_xscale() == "log" and f"best: {study.best.loss:.3g}" in legend(ax)


def test_a_long_trace_stays_small_and_keeps_every_peak():
    trace, scores = Trace(), np.random.default_rng(0).random(100_000)
    scores[[777, 55_555]] = 9, np.inf
    for part in np.array_split(scores, 37):
        trace.add(part, part > 5)
    assert len(trace.buckets) <= 4000 and trace.buckets[777 // trace.width, 1] == 9
    assert {"alarm", "cannot be judged"} <= set(legend(trace.draw(5)))


def test_the_control_chart_draws_no_line_across_a_pause_in_the_log():
    times = np.r_[np.arange(50.0), 1000 + np.arange(50.0)]
    ax = Trace().add(np.ones(100), np.zeros(100, dtype=bool), times).draw(2.0, style.figure().add_subplot())
    assert np.flatnonzero(np.isnan(ax.lines[0].get_ydata())).tolist() == [50]
