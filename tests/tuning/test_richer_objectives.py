"""Feature weights, shares of the rows and several metrics, each against a computation by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from svdd_opt import SVDD, with_preprocessing
from svdd_opt.search import Study
from svdd_opt.tuning import ModelObjective, default_space, label_free_objective, weight_shares, weight_space
from svdd_opt.tuning.splits import thinned

X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=["flow", "heat", "noise", "hum"])
y = np.where(np.arange(300) % 5, 1, -1)
X.loc[y == -1, "heat"] += 2.5
SPLIT = np.arange(200), np.arange(200, 300)
NORMAL, TEST, TRUTH = X[:200][y[:200] == 1].to_numpy(), X[200:].to_numpy(), y[200:] == -1


def test_weights_multiply_squared_distances_by_column_name():
    objective = ModelObjective(with_preprocessing(SVDD(gamma=0.5)), X, y, cv=[SPLIT], negatives=False)
    stretch = np.sqrt(np.array([1, 6, 1, 0.4]) / 2.1) / NORMAL.std(axis=0)
    scores = SVDD(gamma=0.5).fit(NORMAL * stretch).score_samples(TEST * stretch)
    assert objective({"weight:hum": 0.4, "weight:heat": 6}) == pytest.approx(1 - roc_auc_score(TRUTH, -scores))


def test_a_search_finds_the_feature_that_moves():
    objective = ModelObjective(with_preprocessing(SVDD(), unit_variance=True), X, y, cv=3, negatives=False)
    shares = weight_shares(Study(objective, default_space() | weight_space(X), "cmaes").run(50).best.params)
    assert next(iter(shares)) == "heat" and sum(shares.values()) == pytest.approx(1)
    assert 0 < label_free_objective(with_preprocessing(SVDD()), X)({"weight:heat": 3}) < 1


def test_weights_that_cannot_apply_are_refused():
    with pytest.raises(ValueError, match="pipeline with a Preprocessor"):
        Study(ModelObjective(SVDD(), X, y), weight_space(X))
    with pytest.raises(ValueError, match="Unknown feature weight 'weight:x1'"):
        Study(ModelObjective(with_preprocessing(SVDD()), X, y), weight_space(X.to_numpy()))
    with pytest.raises(ValueError, match="1 to 1,000 columns"):
        weight_space(np.zeros((3, 1001)))


def test_thinned_folds_are_nested_and_keep_rare_classes():
    classes = np.tile(np.r_[np.ones(9000), -np.ones(30)], 2)
    splits = [tuple(np.arange(len(classes)).reshape(2, -1))]
    [(few, few_tests)], [(more, _)] = thinned(splits, classes, 1 / 9), thinned(splits, classes, 1 / 3)
    assert np.unique(classes[few], return_counts=True)[1].tolist() == [20, 1000]
    assert np.unique(classes[few_tests], return_counts=True)[1].tolist() == [30, 1000]
    assert set(few) < set(more) < set(splits[0][0]) and (np.diff(few) > 0).all()


def test_a_fidelity_fits_on_that_share():
    def rows_seen(model, X, y):
        return len(model.training_scores_)

    objective = ModelObjective(SVDD(), X, y, rows_seen, [SPLIT], negatives=False)
    assert [1 - objective({}, fidelity=share) for share in (0.25, 1, 0.5)] == [40, 160, 80]


def test_several_metrics():
    metrics = ["roc_auc", "support_share", "miss_rate", "false_alarm_rate"]
    model = SVDD(nu=0.2).fit(NORMAL)
    alarms = model.predict(TEST) == -1
    expected = 1 - roc_auc_score(TRUTH, -model.score_samples(TEST)), len(model.support_) / 160
    losses = ModelObjective(SVDD(), X, y, metrics, [SPLIT], negatives=False)({"nu": 0.2})
    assert losses == pytest.approx((*expected, 1 - alarms[TRUTH].mean(), alarms[~TRUTH].mean()))
    with pytest.raises(ValueError, match="needs an SVDD"):
        ModelObjective(IsolationForest(n_estimators=3), X, y, metrics, [SPLIT])({})
