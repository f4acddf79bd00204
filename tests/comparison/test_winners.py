import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from svdd_opt import SVDD, CalibratedDetector, LinearSVM, load_model, with_preprocessing
from svdd_opt.comparison import best_model, compare, load_results
from svdd_opt.data import make_banana
from svdd_opt.search import Float, Study
from svdd_opt.tuning import ModelObjective, label_free_objective

ONE = {"budget": 5, "seeds": 1, "optimizers": ["random"]}
ALL_OUTSIDE = {"gamma": {"low": 300, "high": 3000}}  # so narrow that the model's own boundary holds no fresh row


def test_a_winner_has_the_rate_asked_for_and_the_figures_reported():
    banana = {"name": "banana", "options": {"n_normal": 1500}}
    results = compare(ONE | {"datasets": [banana], "models": [{"space": ALL_OUTSIDE}], "false_alarm_rate": "10%"})
    winner, row, (X_train, X, _, y) = results.model("banana", "random"), results.scores.iloc[0], results.split()
    truth, alarm, scores = y == -1, winner.predict(X) == -1, -winner.score_samples(X)
    assert 0.06 < alarm[~truth].mean() < 0.14 < 0.4 < (winner.estimator_.predict(X[~truth]) == -1).mean()
    expected = {
        "test": metrics.roc_auc_score(truth, scores),
        "roc_auc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "false_alarm_rate": alarm[~truth].mean(),
        "detection": metrics.recall_score(truth, alarm),
        "f1": metrics.f1_score(truth, alarm),
        "mcc": metrics.matthews_corrcoef(truth, alarm),
        "support_share": len(winner.estimator_["model"].support_) / 1050,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected) and len(X_train) == 1120


@pytest.mark.parametrize("name", ["pima", "letter"])
def test_winners_on_real_data_and_their_refit_with_the_public_svdd(name, real_data):
    real_data(f"adbench/{name}.npz")
    space = {"gamma": {"low": 30, "high": 100, "log": True}, "nu": {"low": 0.005, "high": 0.9, "log": True}}
    results = compare(ONE | {"datasets": [name], "models": [{"space": space}], "seeds": [8]})
    row, (X, X_test, y, y_test) = results.scores.iloc[0], results.split(seed=8)
    assert 0.01 < (results.model(seed=8).predict(X_test[y_test == 1]) == -1).mean() < 0.11
    refit = with_preprocessing(SVDD(**row["params"]), unit_variance=True).fit(X[y == 1])
    assert metrics.roc_auc_score(y_test, refit.decision_function(X_test)) == pytest.approx(row["test"], abs=1e-6)


def test_the_command_writes_a_winner_and_a_hyperplane_in_the_files_units(plant, tmp_path, cli):
    frame, out = plant(200, 40), tmp_path / "winner.npz"
    frame.to_csv(tmp_path / "plant.csv", index=False)
    dataset = {"file": str(tmp_path / "plant.csv"), "label": "state"}
    compare(ONE | {"datasets": [dataset], "models": ["svdd", "linear_svm", "knn"]}, tmp_path / "run")
    rows = frame[["temperature", "pressure", "flow"]]

    def winner(*more):
        return cli("winner", tmp_path / "run", "--out", out, *more)

    assert "Name one of: svdd, linear_svm, knn" in winner().err and "holds no code" in winner("--model", "knn").err
    assert "false alarms" in winner("--model", "svdd").out
    assert (load_model(out).predict(rows) == load_results(tmp_path / "run").model(model="svdd").predict(rows)).all()
    assert "* flow" in winner("--model", "linear_svm").out
    plane = load_model(out)
    assert (np.sign(rows @ plane.coef_[0] + plane.intercept_[0]) == np.where(frame["state"] == "fault", -1, 1)).all()
    out.write_text("my notes")
    assert "no model file" in winner("--model", "svdd").err and out.read_text() == "my notes"


def test_a_classifier_alone_predicts_the_files_own_labels(plant, tmp_path):
    frame = plant(120, 40)
    frame.to_csv(tmp_path / "plant.csv", index=False)
    dataset = {"file": str(tmp_path / "plant.csv"), "label": "state"}
    winner = compare(ONE | {"datasets": [dataset], "models": ["linear_svm"]}).model()
    assert (winner.predict(frame[winner.feature_names_in_]) == frame["state"]).mean() > 0.95


@pytest.mark.parametrize("labelled", [True, False])
def test_the_best_model_of_a_study(labelled):
    X, y = make_banana(600, 60)
    frame, fresh = pd.DataFrame(X, columns=["a", "b"]), make_banana(2000, 0, seed=1)[0]
    objective = ModelObjective(SVDD(), frame, y) if labelled else label_free_objective(SVDD(), X[y == 1])
    model = best_model(Study(objective, {"gamma": Float(100, 300)}, "random").run(3), false_alarm_rate=0.1)
    assert isinstance(model, CalibratedDetector) and len(model.estimator_.training_scores_) == 600 + 60 * labelled
    assert 0.05 < (model.predict(pd.DataFrame(fresh, columns=["a", "b"]) if labelled else fresh) == -1).mean() < 0.15


def test_a_plane_that_the_scaling_bends_stays_in_its_pipeline():
    X, y = make_banana()
    for scaling, kind in (("whiten", "LinearSVM"), ("asinh", "Pipeline")):
        objective = ModelObjective(with_preprocessing(LinearSVM(), scaling), X, y)
        study = Study(objective, {"C": Float(1, 2)}, "random").run(1)
        model, expected = best_model(study), objective.fit(study.best.params).decision_function(X)
        assert type(model).__name__ == kind and model.decision_function(X) == pytest.approx(expected)
