"""Rows of many readings share their distances between fits."""

import numpy as np
import pytest

from svdd_opt import SVDD, TunedSVDD, load_model, with_preprocessing
from svdd_opt.detection.wide_fits import WideFits
from svdd_opt.features.sample import Sample
from svdd_opt.tuning import ModelObjective, fitting

MIXING = np.random.default_rng(0).normal(size=(8, 600))


def wide_rows(count, seed):
    """A fifth of the columns are nearly always 0, so a row that is held out often has values never seen."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(count, 8)) @ MIXING + generator.normal(size=(count, 600))
    X[:, :120] = generator.random((count, 120)) < 0.004
    return X


@pytest.mark.parametrize("metric", ["roc_auc", "f1", "support_share"])
def test_a_table_changes_no_loss(metric, monkeypatch):
    X, y = wide_rows(150, 1), np.where(np.arange(150) < 30, -1, 1)
    X[40:50], weights = X[50:60], np.random.default_rng(0).integers(0, 3, 150)

    def losses():
        objective = ModelObjective(with_preprocessing(SVDD()), X, y, metric, 3, sample_weight=weights)
        settings = [{"gamma": 1e-3}, {"gamma": "scale"}, {"kernel": "laplacian", "gamma": 0.1}, {"kernel": "linear"}]
        widths = [
            kept.folds[0].X_test.shape[1] for _ in map(objective, settings) for kept in objective._folds._kept.values()
        ]
        return list(map(objective, settings)), min(widths)

    tabulated, width = losses()
    monkeypatch.setattr(fitting, "_TABLE_COST", np.inf)
    assert width == 1 and losses() == (tabulated, 600)


def test_shared_distances_give_the_same_model_and_nearly_the_same_limit(monkeypatch, tmp_path):
    train, fresh = wide_rows(400, 2), wide_rows(1500, 3)
    labels = np.where(np.arange(400) < 5, "fault", "ok")
    train[:5, 300:] += 4
    shared = TunedSVDD(n_trials=3).fit(train, labels)
    shared.save(tmp_path / "model.npz")
    monkeypatch.setattr(WideFits, "suits", lambda *_: False)
    apart = TunedSVDD(n_trials=3).fit(train, labels)
    assert np.array_equal(load_model(tmp_path).score_samples(fresh), apart.score_samples(fresh))
    assert np.corrcoef(shared.held_out_scores_, apart.held_out_scores_)[0, 1] > 0.999
    assert (shared.predict(fresh) == apart.predict(fresh)).mean() > 0.995


@pytest.mark.parametrize("count", [499, 500])
def test_statistics_in_strips_are_numpys(count):
    X = wide_rows(count, 4)
    sample = Sample(X)
    assert np.array_equal(sample.median(), np.median(X, axis=0)) and np.array_equal(sample.variance(), X.var(axis=0))
    np.testing.assert_allclose(sample.deviation(sample.median()), X.std(axis=0))
