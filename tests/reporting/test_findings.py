from svdd_opt.reporting.study_plots import draw_convergence, findings
from svdd_opt.reporting.style import figure
from svdd_opt.search import Float, Study

SPACE = {"weight:flow": Float(0.1, 1), "weight:heat": Float(2, 3)}


def test_a_study_shows_what_it_has():
    study = Study(lambda params: (params["weight:flow"], -params["weight:heat"]), SPACE, "random").run(20)
    figures = findings(study.recorded, study.space)
    assert figures["front"].axes[0].lines[0].get_xydata().tolist() == [list(trial.values) for trial in study.front]
    top = {name: figures[name].axes[0].get_yticklabels()[0].get_text() for name in ("feature_weights", "importances")}
    assert top == {"feature_weights": "heat", "importances": "weight:flow"}
    flat = Study(lambda params: 0.0, {"x": Float(0, 1), "y": Float(0, 1)}, "random").run(3)
    assert findings(flat.recorded, flat.space) == {}


def test_only_full_size_trials_count_as_the_best_so_far():
    study = Study(lambda params, fidelity=1.0: fidelity, SPACE, "halving", candidates=4, rungs=2).run(3)
    costs, best = draw_convergence(study.trials, figure().add_subplot()).lines[0].get_data()
    assert best.min() == 1 and 2 < costs[-1] <= 3
