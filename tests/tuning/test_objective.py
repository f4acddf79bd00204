import numpy as np
import pandas as pd
import pytest
from pyod.models.knn import KNN
from sklearn import config_context, metrics
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, LeaveOneOut, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from svdd_opt import SVDD, LinearSVM, OneClassSVM, evaluate, with_preprocessing
from svdd_opt.data import load_dataset, make_banana
from svdd_opt.search import Choice, Float, Int, Mismatch, Study
from svdd_opt.search.optimizers import optimizer_names
from svdd_opt.tuning import ModelObjective, default_space, label_free_objective

X, Y = make_banana(150, 60, noise=0.4)
FOLDS = list(StratifiedKFold(3).split(X, Y))
NAMED = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
    "g_mean": lambda y_true, y_pred: metrics.recall_score(y_true, y_pred, average=None).prod() ** 0.5,
}


@pytest.mark.parametrize("name", NAMED)
def test_a_detector_is_measured_with_anomalies_positive_and_gets_negatives_and_weights(name):
    weights, values, rows = np.linspace(0.5, 2, len(Y)), [], X
    for train, test in FOLDS:
        scaler = StandardScaler().fit(rows[train], sample_weight=weights[train] * (Y[train] == 1))
        model = SVDD(gamma=2.0).fit(scaler.transform(rows[train]), Y[train], weights[train])
        scores = -model.decision_function(scaler.transform(rows[test]))
        values.append(NAMED[name](Y[test] == -1, scores if name in ("roc_auc", "average_precision") else scores > 0))
    for labels in (Y, (Y == -1).astype(int), np.where(Y == 1, "Normal", "leak")):
        for metric in (name, NAMED[name]):
            objective = ModelObjective(with_preprocessing(SVDD()), rows, labels, metric, 3, sample_weight=weights)
            assert objective({"gamma": 2.0}) == pytest.approx(1 - np.mean(values))


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize(
    "model",
    [
        LinearSVM(),
        DecisionTreeClassifier(max_depth=2, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_a_classifier_gets_cross_val_score(name, model):
    scorer = metrics.make_scorer(NAMED[name]) if name in ("mcc", "g_mean") else name
    assert ModelObjective(model, X, Y, name)({}) == pytest.approx(
        1 - cross_val_score(model, X, Y, scoring=scorer).mean()
    )


@pytest.mark.parametrize(
    ("name", "scorer"),
    [("f1", "f1_macro"), ("roc_auc", "roc_auc_ovr"), ("accuracy", "accuracy"), ("mcc", "matthews_corrcoef")],
)
def test_several_classes(name, scorer):
    rows, classes = load_iris(return_X_y=True)
    expected = cross_val_score(GaussianNB(), rows, classes, scoring=scorer).mean()
    assert ModelObjective(GaussianNB(), rows, classes, name)({}) == pytest.approx(1 - expected)


@pytest.mark.parametrize("model", [OneClassSVM(), IsolationForest(n_estimators=20, random_state=0)])
def test_other_detectors_never_train_on_labelled_anomalies(model):
    clean = [(train[Y[train] == 1], test) for train, test in FOLDS]
    expected = cross_val_score(model, X, Y, cv=clean, scoring="roc_auc").mean()
    assert ModelObjective(model, X, Y, cv=3)({}) == pytest.approx(1 - expected)


def test_leave_one_out_pools_and_holdout_and_groups_split():
    scores = [SVDD().fit(X[a], Y[a]).decision_function(X[b])[0] for a, b in LeaveOneOut().split(X[:50])]
    assert ModelObjective(SVDD(), X[:50], Y[:50], cv="loo")({}) == pytest.approx(
        1 - metrics.roc_auc_score(Y[:50], scores)
    )
    assert [len(test) for _, test in ModelObjective(SVDD(), X, Y, cv=0.2).splits] == [42]
    groups = np.arange(len(Y)) % 4
    splits = ModelObjective(SVDD(), X, Y, cv=GroupKFold(4), groups=groups).splits
    assert all(len(set(groups[test])) == 1 for _, test in splits)


def test_scorers_see_whole_pipelines_and_data_frames():
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(note="text")
    model = make_pipeline(make_column_transformer((StandardScaler(), ["a"])), Ridge())
    objective = ModelObjective(model, frame, X[:, 1], metrics.get_scorer("r2"))
    assert objective({"alpha": 1.0}) == pytest.approx(1 - cross_val_score(model, frame, X[:, 1]).mean())


def test_a_loss_does_not_depend_on_earlier_trials():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVDD())])
    space = {"scale": Choice([StandardScaler(), MinMaxScaler(), "passthrough"]), "gamma": Float(0.1, 5)}
    trials = Study(ModelObjective(pipeline, X, Y), space, "random").run(12).trials
    assert [trial.loss for trial in trials] == [ModelObjective(pipeline, X, Y)(trial.params) for trial in trials]
    assert not hasattr(space["scale"].values[0], "mean_") and np.isfinite([trial.loss for trial in trials]).all()


@pytest.mark.parametrize("optimizer", optimizer_names())
def test_every_optimizer_tunes_hybrids_degrees_and_preprocessing(optimizer):
    space = default_space("gaussian+polynomial", pca=Int(1, 2), scaling=["standard", "whiten"])
    objective = ModelObjective(with_preprocessing(SVDD("gaussian+polynomial"), unit_variance=True), X, Y, cv=3)
    study = Study(objective, space, optimizer).run(24)
    assert not any(trial.error for trial in study.trials) and study.best.loss < 0.25
    hybrid = objective.fit(study.best.params)["model"].terms_
    assert (hybrid[0].weight, hybrid[1].degree) == tuple(
        study.best.params[f"kernel__{k}"] for k in ("k1__weight", "k2__degree")
    )


def test_default_spaces_follow_the_data_and_the_user():
    assert default_space("gaussian", 100 * X)["gamma"].low == pytest.approx(default_space("rbf", X)["gamma"].low / 1e4)
    assert list(default_space("linear")) == ["nu"] and list(default_space("poly")) == ["gamma", "coef0", "degree", "nu"]
    assert default_space(["linear", "sigmoid"])["coef0"].when == {"kernel": ["sigmoid"]}
    assert dict(default_space(gamma=(1, 2), C=(0.01, 1))) == {"gamma": Float(1, 2, True), "C": Float(0.01, 1, True)}


def test_mistakes_show_before_any_trial(tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'gamma'"):
        Study(ModelObjective(SVDD(), X, Y), {"gama": Float(0, 1)})
    with pytest.raises(ValueError, match="label_free_objective"):
        ModelObjective(SVDD(), X, np.ones(len(X)))
    with pytest.raises(ValueError, match="Which label is normal"):
        ModelObjective(SVDD(), X, (Y == 1).astype(int))
    Study(ModelObjective(SVDD(), X, Y), default_space(), "random", path=tmp_path).run(1)
    with pytest.raises(Mismatch, match=r"objective\.data"):
        Study(ModelObjective(SVDD(), X + 1e-9, Y), default_space(), "random", path=tmp_path)


def test_the_label_free_objective_prefers_a_kernel_that_follows_the_data():
    objective = label_free_objective(SVDD(), make_banana(400, 0, noise=0.05)[0])
    assert objective({"gamma": 10.0}) < objective({"gamma": 0.01}) - 0.1


def test_the_evaluation_summary():
    model = SVDD().fit(X[Y == 1])
    summary, truth, alarm = evaluate(model, X, np.where(Y == 1, "ok", "bad")), Y == -1, model.predict(X) == -1
    assert summary.auroc == pytest.approx(metrics.roc_auc_score(Y, model.decision_function(X)))
    assert (summary.precision, summary.recall) == metrics.precision_recall_fscore_support(
        truth, alarm, average="binary"
    )[:2]
    assert summary.specificity == pytest.approx(metrics.recall_score(~truth, ~alarm)) == 1 - summary.false_alarm_rate
    assert (summary.accuracy, summary.alarms) == (metrics.accuracy_score(truth, alarm), alarm.sum())
    assert summary.support_share == len(model.support_) / 150 and summary.fit_seconds > 0
    assert "anomaly (every label but 'ok')" in str(summary)


@pytest.mark.parametrize("name", ["roc_auc", "f1"])
def test_a_pyod_detector_is_scored_the_right_way_up(name):
    fits = [(KNN().fit(X[train][Y[train] == 1]), test) for train, test in FOLDS]
    method = "predict" if name == "f1" else "decision_function"
    expected = np.mean([NAMED[name](Y[test] == -1, getattr(fit, method)(X[test])) for fit, test in fits])
    for model in (KNN(), with_preprocessing(KNN(), "none")):
        assert expected > 0.5 and ModelObjective(model, X, Y, name, 3)({}) == pytest.approx(1 - expected)


def test_pyod_on_ionosphere(real_data):
    real_data("adbench/ionosphere.npz")
    assert 1 - ModelObjective(KNN(), *load_dataset("ionosphere"))({}) > 0.87


@pytest.mark.parametrize("setting", [{"enable_metadata_routing": True}, {"transform_output": "pandas"}])
@pytest.mark.parametrize("model", [SVDD(), OneClassSVM(), LogisticRegression()])
@pytest.mark.filterwarnings("error")
def test_scikit_learns_global_settings_change_nothing(setting, model):
    def figures():
        objective = ModelObjective(with_preprocessing(model), X, Y, sample_weight=np.linspace(1, 2, len(Y)))
        return objective({}), objective.score(objective.fit({}), X, Y)

    expected = figures()
    with config_context(**setting):
        assert figures() == pytest.approx(expected)


def test_a_subclass_with_its_own_fit_is_fitted_by_it():
    class Narrow(SVDD):
        def fit(self, X, y=None):
            self.gamma = 30.0
            return super().fit(X, y)

    assert ModelObjective(Narrow(), X, Y)({}) == ModelObjective(SVDD(gamma=30.0), X, Y)({})


@pytest.mark.parametrize(("model", "more"), [(SVDD(C=0.1), {}), (SVDD(), {"C": Float(0.1, 1)})])
def test_searching_nu_while_c_is_set_is_refused(model, more):
    with pytest.raises(ValueError, match="C replaces nu"):
        Study(ModelObjective(with_preprocessing(model), X, Y), {"nu": Float(0.1, 0.5)} | more)
    Study(ModelObjective(model, X, Y), {"nu": Float(0.1, 0.5), "C": [None, 0.1]})
