import numpy as np
import pandas as pd
import pytest
from pyod.models.knn import KNN
from sklearn import config_context, svm
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svdd_opt import SVDD, CalibratedDetector, OneClassSVM, evaluate, load_model, with_preprocessing

generator = np.random.default_rng(0)
TRAIN, FRESH = generator.normal(size=(1000, 4)), generator.normal(size=(4000, 4))
DETECTORS = {
    "svdd": SVDD(),
    "narrow svdd": with_preprocessing(SVDD(gamma=300.0, nu=0.01), unit_variance=True),
    "polynomial svdd": SVDD("poly", degree=2),
    "our one-class svm": OneClassSVM(),
    "one-class svm": svm.OneClassSVM(),
    "forest": IsolationForest(n_estimators=40, random_state=0),
    "lof": LocalOutlierFactor(novelty=True),
    "pyod": make_pipeline(StandardScaler(), KNN(n_neighbors=1)),
}
COUNTS_ROWS = "A weight shapes the fit, but each row gives one held-out score, and repeats would share folds."


@pytest.mark.filterwarnings("ignore:Too few rows")
@parametrize_with_checks(
    [CalibratedDetector(SVDD(), 0.2)],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": COUNTS_ROWS},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", DETECTORS)
def test_any_detector_keeps_the_rate_and_detects(name):
    detector = CalibratedDetector(DETECTORS[name]).fit(TRAIN)
    assert 0.03 < (detector.predict(FRESH) == -1).mean() < 0.07
    np.testing.assert_allclose(np.quantile(detector.p_values(FRESH), [0.1, 0.2, 0.4]), [0.1, 0.2, 0.4], atol=0.05)
    assert (detector.predict(FRESH + 4) == -1).mean() > 0.99
    wider = 1.2 * FRESH
    assert 0.035 < (detector.calibrate(wider[:2000]).predict(wider[2000:]) == -1).mean() < 0.065


@pytest.mark.parametrize("name", ["narrow svdd", "forest", "pyod"])
def test_known_anomalies_do_not_set_the_limit(name):
    X, y = np.vstack([TRAIN, FRESH[:200] + 3]), np.r_[np.ones(1000), -np.ones(200)]
    order = generator.permutation(1200)
    detector = CalibratedDetector(DETECTORS[name]).fit(X[order], y[order])
    assert len(detector.calibration_scores_) == 1000 and 0.03 < (detector.predict(FRESH) == -1).mean() < 0.07


def test_one_odd_stretch_of_an_ordered_record_does_not_blind_it():
    X = TRAIN + np.outer(np.arange(1000) < 80, [30, 0, 0, 0])
    detector = CalibratedDetector(SVDD(gamma=0.5), 0.01).fit(X)
    assert (detector.predict(FRESH + np.array([0, 8, 0, 0])) == -1).mean() > 0.95
    assert (detector.predict(FRESH) == -1).mean() < 0.02


@pytest.mark.parametrize("name", ["svdd", "one-class svm", "forest", "pyod"])
def test_evaluate_takes_any_detector(name):
    X, anomalous = np.vstack([FRESH[:300], FRESH[:50] + 2]), np.arange(350) >= 300
    model, pyod = DETECTORS[name].fit(TRAIN), name == "pyod"
    summary = evaluate(model, X, anomalous)
    assert summary.auroc == pytest.approx(roc_auc_score(anomalous == pyod, model.decision_function(X)))
    assert summary.auroc > 0.9 and summary.alarms == (model.predict(X) == (1 if pyod else -1)).sum()
    assert ("Support vectors" in str(summary)) == (name in ("svdd", "one-class svm")) and "nan" not in str(summary)


def test_it_is_saved_with_its_pipeline_under_any_global_settings(tmp_path):
    frame = pd.DataFrame(TRAIN, columns=list("abcd"))
    with config_context(enable_metadata_routing=True, transform_output="pandas"):
        detector = CalibratedDetector(with_preprocessing(SVDD()), cv=4).fit(frame, sample_weight=np.arange(1000) % 3)
        detector.save(tmp_path / "model.npz")
        loaded = load_model(tmp_path / "model.npz")
        assert loaded.cv == 4 and np.array_equal(loaded.p_values(frame), detector.p_values(frame))


def test_a_classifier_is_refused():
    with pytest.raises(ValueError, match="takes an anomaly detector"):
        CalibratedDetector(LogisticRegression()).fit(TRAIN)
