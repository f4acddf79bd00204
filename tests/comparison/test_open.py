"""Other models, data, metrics and optimizers."""

import numpy as np
import pandas as pd
import pytest
from pyod.models.knn import KNN
from scipy.optimize import differential_evolution
from sklearn import config_context, metrics
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from svdd_opt import with_preprocessing
from svdd_opt.comparison import compare, load_results, reproduce_comparison
from svdd_opt.comparison.datasets import read, with_targets
from svdd_opt.comparison.experiment import DatasetSpec
from svdd_opt.comparison.tables import tables
from svdd_opt.data import make_banana
from svdd_opt.reporting.comparison_words import headline
from svdd_opt.search import Float, Int, Mismatch

ONE = {"budget": 3, "seeds": 1, "optimizers": ["random"]}
X, Y = make_banana(100, 40, noise=0.3)


def test_own_models_arrays_and_a_metric(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.resize(["x", "y"], len(X)))
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    own = {
        "datasets": {"My rows": (frame, np.where(Y == 1, "ok", "leak"))},
        "models": {
            "Forest": (make_pipeline(encode, IsolationForest()), {"n_estimators": Int(3, 9)}),
            "logistic": (make_pipeline(encode, LogisticRegression()), {"C": Float(0.1, 1)}),
        },
        "metrics": {"Caught": lambda y_true, y_pred: y_pred[y_true == 1].mean()},
    }
    results = compare(ONE | {"models": [], "focus": "forest", "objective": {"metric": "f1"}}, tmp_path, **own)
    assert results.models == ["Forest", "logistic"] and results.verdict(of="model").focus == "Forest"
    assert results.scores["caught"].equals(results.scores["detection"]) and "between the models" in headline(results)
    _, X_test, _, y_test = results.split()
    predicted = results.model(model="logistic").predict(X_test)  # its metric takes anomalies as positive, too
    assert results.row(None, "random", model="logistic")["test"] == pytest.approx(
        metrics.f1_score(y_test, predicted, pos_label=-1)
    )
    assert reproduce_comparison(tmp_path, **own) == 6 and "models_focus" in tables(load_results(tmp_path))
    with pytest.raises(ValueError, match=r'models=\{"'):
        load_results(tmp_path).model(model="Forest")
    again = load_results(tmp_path, models=own["models"], datasets=own["datasets"]).model(model="Forest")
    assert (again.score_samples(X_test) == results.model(model="Forest").score_samples(X_test)).all()


def test_classes_and_numbers_as_targets():
    classes = compare(ONE | {"models": ["linear_svm"]}, datasets={"flowers": load_iris(return_X_y=True)})
    assert classes.scores["accuracy"].min() > 0.8 and classes.model().coef_.shape == (3, 4)
    regression = compare(
        ONE | {"models": [], "objective": {"metric": "r2"}},
        datasets={"line": (X, X @ [1, 2])},
        models={"ridge": (Ridge(), {"alpha": Float(0.01, 1)})},
        metrics={"r2": metrics.r2_score},
    )
    assert regression.scores["test"].min() > 0.99


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"models": {"mine": IsolationForest()}}, r"\(estimator, space\)"),
        ({"models": {"mine": (IsolationForest, {})}}, "needs an estimator"),
        ({"models": {"mine": (IsolationForest(), {"n_estimator": Int(1, 2)})}}, "Did you mean 'n_estimators'"),
        ({"datasets": {"mine": (X, None)}}, "label-free"),
        ({"datasets": {"mine": (X, Y[1:])}}, "inconsistent numbers"),
        ({"metrics": {"test": len}}, "another name"),
    ],
)
def test_mistakes_are_named(own, message):
    with pytest.raises(ValueError, match=message):
        compare(ONE | {"datasets": ["banana"]}, **own)


@pytest.mark.parametrize("objective", [{"metric": "mcc"}, {"kind": "label-free"}])
def test_the_baselines(objective):
    forest = {"name": "isolation_forest", "params": {"n_estimators": 10}}
    experiment = ONE | {"models": [forest, "lof", "knn"], "objective": objective}
    scores = compare(experiment, datasets={"few": make_banana(200, 12, noise=0.1)}).scores
    assert scores["roc_auc"].min() > 0.6 and not scores["failed"].any() and scores["support_share"].isna().all()


def test_our_neighbours_are_pyods():
    pyods = {"pyod": (with_preprocessing(KNN(), unit_variance=True), {"n_neighbors": [3]})}
    ours = {"name": "knn", "space": {"n_neighbors": [3]}}
    scores = compare(ONE | {"datasets": ["banana"], "models": [ours]}, models=pyods).scores.query("trials > 0")
    first, second = scores[["validation", "test", "false_alarm_rate", "detection"]].to_numpy()
    assert first == pytest.approx(second) and first[1] > 0.9


def test_each_class_in_turn(tmp_path):
    results = compare(ONE | {"datasets": [{"name": "iris", "each_class": True}]}, tmp_path)
    assert results.datasets == ["iris setosa", "iris versicolor", "iris virginica"]
    X_train, _, y_train, _ = results.split("iris setosa")
    assert (y_train == 1).sum() == 35 and X_train[y_train == 1, 2].max() < 2 and reproduce_comparison(tmp_path) == 9
    own = compare(
        ONE | {"datasets": [{"name": "mine", "each_class": True}]}, datasets={"mine": load_iris(return_X_y=True)}
    )
    assert own.datasets == ["mine 0", "mine 1", "mine 2"]


@pytest.mark.parametrize("kind", ["labelled", "label-free"])
def test_a_fixed_test_file(kind, plant, tmp_path):
    train, test = plant(100, 20) if kind == "labelled" else plant(100).drop(columns="state"), plant(40, 30, seed=1)
    train.to_csv(tmp_path / "train.csv", index=False)
    test[test.columns[::-1]].to_csv(tmp_path / "test.csv", index=False)
    dataset = {"file": str(tmp_path / "train.csv"), "test_file": str(tmp_path / "test.csv"), "label": "state"}
    results = compare(ONE | {"datasets": [dataset], "objective": {"kind": kind}}, tmp_path / "out")
    X_train, X_test, _, y_test = results.split()
    assert len(X_train) == 100 and (X_test.to_numpy() == test[X_test.columns].to_numpy()).all()
    assert (y_test == -1).sum() == 30 and results.scores["test"].min() > 0.95
    test.assign(flow=test["flow"] + 1).to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(Mismatch, match="data have changed"):
        reproduce_comparison(tmp_path / "out")


def test_an_own_optimizer_may_finish_early_is_kept_as_text_and_may_not_be_edited(tmp_path):
    def scipy_de(space, evaluate, seed):
        differential_evolution(
            lambda x: 1 + evaluate([space.decode(x)])[0], [(0, 1)] * 2, popsize=3, polish=False, rng=seed
        )

    experiment = {"datasets": ["banana"], "budget": 500, "seeds": 1, "optimizers": []}
    results = compare(experiment, tmp_path, optimizers={"mine": scipy_de})
    assert len(results.trials) < 100 and "mine finished early by itself in 1 of its 1 studies" in headline(results)
    assert "def scipy_de(space, evaluate, seed):" in (tmp_path / "sources/mine.txt").read_text()
    assert reproduce_comparison(tmp_path, optimizers={"mine": scipy_de}) == len(results.trials)
    with pytest.raises(ValueError, match="--optimizer mine=FILE:FUNCTION"):
        reproduce_comparison(tmp_path)

    def scipy_de(space, evaluate, seed):
        evaluate([space.decode([0.5, 0.5])])

    with pytest.raises(Mismatch, match="code of optimizer has been edited"):
        compare(experiment, tmp_path, optimizers={"mine": scipy_de})
    assert "differential_evolution" in load_results(tmp_path).sources["mine"]


@pytest.mark.parametrize("setting", [{"enable_metadata_routing": True}, {"transform_output": "pandas"}])
@pytest.mark.parametrize("kind", ["labelled", "label-free"])
def test_scikit_learns_global_settings_change_nothing(setting, kind):
    experiment = ONE | {"datasets": ["banana"], "models": ["svdd", "lof"], "objective": {"kind": kind}}
    expected = compare(experiment).scores
    with config_context(**setting):
        pd.testing.assert_frame_equal(compare(experiment).scores, expected)


def test_label_free_ranges_on_real_data(real_data):
    real_data("adbench/cardio.npz")
    experiment = {"datasets": ["cardio"], "budget": 12, "seeds": 1, "optimizers": ["tpe"]}
    assert compare(experiment | {"objective": {"kind": "label-free"}}).scores["test"][0] > 0.87


def fixed_test(folder, train, test):
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    spec = DatasetSpec(file=str(folder / "train.csv"), test_file=str(folder / "test.csv"), label="state")
    return spec, read(spec, {}, labelled=True)


def test_a_test_file_takes_column_order_codes_and_the_normal_label_from_the_training_file(plant, tmp_path):
    train, test = plant(100, 20), plant(8, 6, seed=1)
    train.loc[::10, "flow"], test.loc[0, "flow"] = -200, -200
    train, test = (frame.assign(state=1 * (frame["state"] == "fault")) for frame in (train, test))
    spec, data = fixed_test(tmp_path, train, test[test.columns[::-1]])
    assert data.X[-data.test_rows :].to_numpy().tolist() == test[data.X.columns][1:].to_numpy().tolist()
    assert with_targets(spec, data, for_detectors=True).y[-7:].tolist() == [1] + [-1] * 6


def test_a_test_file_may_spell_its_labels_otherwise(plant, tmp_path):
    train, test = plant(100, 20), plant(10, 3, seed=1)
    flags = train.assign(state=1 * (train["state"] == "fault"))
    spec, data = fixed_test(tmp_path, flags, test)
    assert with_targets(spec, data, for_detectors=True).y[-10:].tolist() == [1] * 7 + [-1] * 3
    spec, data = fixed_test(tmp_path, flags, test.assign(state=["0.00"] * 7 + ["1.00"] * 2 + ["other"]))
    assert with_targets(spec, data, for_detectors=False).y[-10:].tolist() == [0] * 7 + [1, 1, 2]


def test_a_test_file_without_a_whole_row_is_refused(plant, tmp_path):
    with pytest.raises(ValueError, match="no row with all of its readings"):
        fixed_test(tmp_path, plant(100, 20), plant(10, 3).assign(flow="Bad Input"))
