import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import roc_auc_score

from svdd_opt import Preprocessor, TunedSVDD, load_model
from svdd_opt.features.relevance import RankingLoss, learn_weights
from svdd_opt.features.sample import Sample


def rows(normal, anomalies, seed=0):
    """The anomalies leave the first two features' relation, and stand out in neither alone."""
    X = np.random.default_rng(seed).normal(size=(normal + anomalies, 12))
    X[:normal, 1] = 0.98 * X[:normal, 0] + 0.2 * X[:normal, 1]
    return X, np.r_[np.ones(normal), -np.ones(anomalies)]


def test_the_gradient_is_that_of_the_loss():
    X, generator = rows(60, 5)[0] / 3, np.random.default_rng(1)
    loss = RankingLoss(Sample(X[:60], generator.uniform(0.1, 1, 60)), X[60:], X[:60].var(axis=0), 0.01)
    at = generator.normal(size=12)
    assert loss(at)[1] == pytest.approx(approx_fprime(at, lambda point: loss(point)[0], 1e-7), abs=1e-5)


def test_it_finds_features_that_matter_only_together():
    X = rows(400, 30)[0]
    weights = learn_weights(Sample(X[:400]), X[400:])
    assert weights[:2].min() > 3 * weights[2:].max()


@pytest.mark.parametrize("scaling", ["standard", "whiten"])
def test_wild_and_constant_values_give_finite_weights(scaling):
    X, y = rows(50, 3)
    X[:, 4], X[-1, 4], X[-2, 5] = 7.0, 8.0, 1e200
    assert np.isfinite(Preprocessor(scaling, pca=5, relevance=1).fit(X, y).transform(X)).all()


def test_given_weights_are_checked():
    with pytest.raises(ValueError, match="needs 12 finite numbers"):
        Preprocessor(feature_weights=[1, 2]).fit(rows(20, 0)[0])


def test_labels_lift_the_tuned_detector_and_it_is_stored_whole(tmp_path):
    (X, y), (X_test, y_test) = rows(300, 25), rows(300, 100, seed=1)
    learnt, equal = (
        TunedSVDD(n_trials=6, bounds={"scaling": "standard"} | bounds).fit(X, y) for bounds in ({}, {"relevance": 0.0})
    )
    scores = learnt.score_samples(X_test)
    assert roc_auc_score(y_test, scores) > roc_auc_score(y_test, equal.score_samples(X_test)) + 0.1
    learnt.save(tmp_path / "model.npz")
    assert (load_model(tmp_path / "model.npz").score_samples(X_test) == scores).all()
