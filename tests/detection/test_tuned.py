import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from svdd_opt import TunedSVDD, load_model
from svdd_opt.data import load_dataset
from svdd_opt.search import Float
from svdd_opt.search.optimizers import optimizer_names

MIXING = np.random.default_rng(0).normal(size=(5, 5)) * [1, 10, 0.1, 5, 1]


def readings(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 5)) @ MIXING + 50


TRAIN, FRESH = readings(800, 1), readings(4000, 2)


@pytest.fixture(scope="module")
def detector():
    return TunedSVDD(n_trials=12).fit(TRAIN)


def test_p_values_of_fresh_rows_are_uniform_and_agree_with_the_alarms(detector):
    p_values = detector.p_values(FRESH)
    assert stats.kstest(p_values, "uniform").statistic < 0.06
    assert np.array_equal(p_values <= 0.05, detector.predict(FRESH) == -1)


def test_the_false_alarm_rate_holds_on_average():
    rates = [(TunedSVDD(n_trials=6).fit(readings(300, seed)).predict(FRESH) == -1).mean() for seed in range(10, 22)]
    assert 0.035 < np.mean(rates) < 0.06


def test_the_limit_moves_without_refitting():
    detector = TunedSVDD(n_trials=3).fit(TRAIN)
    model = detector.model_
    assert (detector.set_params(false_alarm_rate=0.2).predict(FRESH) == -1).mean() == pytest.approx(0.2, abs=0.04)
    wider = 50 + 1.3 * (FRESH - 50)
    assert (detector.calibrate(wider[:2000]).predict(wider[2000:]) == -1).mean() == pytest.approx(0.2, abs=0.03)
    assert detector.model_ is model and "separate run" in detector.notes_[-1]


def test_too_few_rows_for_the_rate_is_said():
    with pytest.warns(UserWarning, match="that takes 999 normal rows, and there are 49"):
        assert TunedSVDD(n_trials=2, false_alarm_rate=0.001).fit(TRAIN[:49]).expected_false_alarm_rate_ == 0.02


def test_rows_in_time_order_do_not_get_a_limit_that_is_far_too_tight():
    rates = []
    for seed in range(8):
        drift = signal.lfilter([1], [1, -0.97], np.random.default_rng(seed).normal(size=(4000, 6)), axis=0)[200:]
        detector = TunedSVDD(n_trials=8).fit(drift[:800])
        rates.append((detector.predict(drift[800:]) == -1).mean())
    assert "time order" in detector.notes_[-1] and np.mean(rates) < 0.08


def test_units_column_order_constant_columns_and_threads_change_no_alarm(detector):
    def changed(X):
        return np.column_stack([100 * X[:, ::-1], np.zeros(len(X))])

    other = clone(detector).fit(changed(TRAIN))
    assert other.best_params_ == detector.best_params_
    assert np.array_equal(other.predict(changed(FRESH)), detector.predict(FRESH))
    assert other.predict(changed(FRESH[:20]) + np.eye(6)[5] * 100).tolist() == [-1] * 20
    with threadpool_limits(1):
        assert np.array_equal(clone(detector).fit(TRAIN).score_samples(FRESH), detector.score_samples(FRESH))


@pytest.mark.parametrize("scaling", ["standard", "minmax", "whiten", "local", "asinh"])
@pytest.mark.parametrize("sensor", range(5))
def test_a_moved_sensor_ranks_first_and_the_score_keeps_rising(scaling, sensor):
    detector = TunedSVDD(n_trials=1, bounds={"scaling": scaling, "gamma": 16}).fit(TRAIN[:300])
    moves = np.array([8, 30, 1e3, 1e6])[:, None] * TRAIN.std(axis=0) * np.eye(5)[sensor]
    for row in FRESH[:5]:
        shares = detector.explain(row + moves)
        assert (shares.argmax(axis=1) == sensor).all() and np.allclose(shares.sum(axis=1), 1)
        assert (np.diff(detector.score_samples(row + moves)) < 0).all()


def test_data_frames_are_matched_and_explained_by_name():
    frame = pd.DataFrame(TRAIN[:200], columns=list("abcde"))
    detector = TunedSVDD(n_trials=2).fit(frame)
    shuffled = frame[list("edcba")].assign(note="x", c=1e4)
    assert detector.explain(shuffled).idxmax(axis=1).tolist() == ["c"] * 200
    with pytest.raises(ValueError, match=r"lacks columns.*: a"):
        detector.predict(frame.drop(columns="a"))


@pytest.mark.parametrize("value", [1e9, -1e308])
def test_an_absurd_value_is_never_normal(detector, value):
    row = np.where(np.arange(5) == 3, value, 50.0)[None]
    assert detector.predict(row)[0] == -1 and detector.p_values(row)[0] < 0.002 and detector.explain(row).argmax() == 3


def test_empty_training_rows_are_left_out_aloud(detector):
    with pytest.warns(UserWarning, match="Left out 2 row"):
        other = clone(detector).fit(np.vstack([np.full((2, 5), np.nan), TRAIN]))
    assert other.offset_ == detector.offset_


def test_every_spelling_of_the_labels_gives_the_same_detector():
    X, anomalous = np.vstack([TRAIN[:200], FRESH[:10] + 15]), np.arange(210) >= 200
    spellings = {"1": np.where(anomalous, -1, 1), "0": anomalous.astype(int), "ok": np.where(anomalous, "Leak", " OK")}
    fits = {normal: TunedSVDD(n_trials=5).fit(X, y) for normal, y in spellings.items()}
    assert len({fit.offset_ for fit in fits.values()}) == 1
    assert all(f"Label {normal!r} is taken as normal" in fit.notes_[0] for normal, fit in fits.items())
    with pytest.raises(ValueError, match="Which label is normal"):
        TunedSVDD().fit(X, (~anomalous).astype(int))
    assert TunedSVDD(n_trials=5, normal_label=1).fit(X, (~anomalous).astype(int)).offset_ == fits["1"].offset_


def test_anomalies_hidden_in_training_do_not_make_their_like_look_normal():
    generator = np.random.default_rng(0)
    normal, anomalies = generator.normal(size=(1400, 4)), generator.normal(4, 0.3, size=(140, 4))
    detector = TunedSVDD(n_trials=10).fit(generator.permutation(np.vstack([normal[:700], anomalies[:35]])))
    scores = -detector.score_samples(np.vstack([normal[700:], anomalies[35:]]))
    assert roc_auc_score(np.arange(805) >= 700, scores) > 0.98


def test_faults_hidden_in_training_do_not_mislead_explain():
    generator, fault = np.random.default_rng(1), np.array([7.5, 0, 0])
    X = generator.normal(size=(200, 3)) + np.outer(np.arange(200) < 8, fault)
    shares = TunedSVDD().fit(X).explain(generator.normal(size=(300, 3)) + fault)
    assert (shares.argmax(axis=1) == 0).mean() > 0.95


@pytest.mark.parametrize(
    "settings",
    [
        *({"optimizer": name} for name in optimizer_names()),
        {"kernel": "laplacian", "pca": 3},
        {"kernel": ["gaussian", "polynomial", "linear"]},
        {"kernel": "gaussian+laplacian", "metric": "average_precision"},
        {"space": {"nu": Float(0.1, 0.5)}, "cv": 4},
        {"cv": TimeSeriesSplit(3), "random_state": None},
    ],
)
def test_options_give_working_detectors(settings, tmp_path):
    detector = TunedSVDD(n_trials=10, path=tmp_path, **settings).fit(TRAIN[:400])
    assert not any(trial.error for trial in detector.study_.trials)
    assert (detector.predict(FRESH) == -1).mean() < 0.15
    assert (detector.predict(50 + 6 * (FRESH - 50)) == -1).mean() > 0.85
    assert len((tmp_path / "trials.jsonl").read_text().splitlines()) == len(detector.study_.trials) + 1 > 10


def test_a_bootstrap_never_trains_on_its_held_out_rows():
    draws = np.random.default_rng(0).integers(len(TRAIN), size=(4, len(TRAIN)))
    splits = [(drawn, np.setdiff1d(np.arange(len(TRAIN)), drawn)) for drawn in draws]
    repeated, once = (
        TunedSVDD(n_trials=3, cv=cv, trust_all=True).fit(TRAIN)
        for cv in (splits, [(np.unique(train), test) for train, test in splits])
    )
    assert repeated.offset_ == once.offset_ and (repeated.predict(FRESH) < 0).mean() < 0.07


def test_large_data_is_fitted_on_some_rows_and_calibrated_on_others():
    detector = TunedSVDD(n_trials=3, max_rows=500).fit(readings(30_000, 3))
    assert len(detector.model_.training_scores_) == 500 and "10,000 other rows" in detector.notes_[-1]
    assert (detector.predict(FRESH) == -1).mean() == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize(("X", "message"), [(TRAIN[:1], "at least 10"), (np.ones((50, 3)), "identical")])
def test_hopeless_data_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        TunedSVDD().fit(X)


@pytest.mark.parametrize("shape", [(25, 1), (25, 60), (25, 700)])
def test_one_column_and_more_columns_than_rows(shape):
    X = np.random.default_rng(0).normal(size=shape)
    assert (TunedSVDD(n_trials=10).fit(X).predict(X + 9) == -1).all()


def test_cardio(real_data):
    real_data("adbench/cardio.npz")
    X, y = load_dataset("cardio")
    train = np.random.default_rng(0).permutation(np.flatnonzero(y == 1))[:800]
    assert roc_auc_score(np.delete(y, train), TunedSVDD().fit(X[train]).score_samples(np.delete(X, train, 0))) > 0.93


class IgnoringLabels(TunedSVDD):
    """The checks pass arbitrary classes as y, and TunedSVDD rightly refuses to guess which of those is normal."""

    def fit(self, X, y=None, sample_weight=None):
        return super().fit(X, None, sample_weight)


EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": "Each row gives one held-out score; repeats would share folds.",
}


@pytest.mark.filterwarnings("ignore:Too few rows")
@parametrize_with_checks([IgnoringLabels(n_trials=1, false_alarm_rate=0.2)], expected_failed_checks=lambda _: EXEMPT)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("error")
def test_scikit_learns_global_settings_change_nothing(detector):
    with config_context(enable_metadata_routing=True, transform_output="pandas"):
        other = clone(detector).fit(TRAIN)
        assert np.array_equal(other.score_samples(FRESH), detector.score_samples(FRESH))
        assert other.explain(FRESH[:3]).shape == (3, 5) and len(other.sensitivity()) == 5


def test_a_loaded_detector_reports_the_settings_that_made_it(tmp_path):
    settings = {
        "optimizer": "pso",
        "random_state": 7,
        "optimizer_options": {"swarm_size": 3},
        "bounds": {"gamma": (1, 8), "scaling": ["standard", "whiten"], "nu": Float(0.5, 0.9), "emphasis": None},
        "metric": "average_precision",
        "cv": 4,
    }
    made = TunedSVDD(n_trials=3, path=tmp_path / "study", **settings).fit(TRAIN[:200])
    made.save(tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").get_params() == made.get_params() | {"path": None}
    assert str(tmp_path).encode("utf-32-le") not in (tmp_path / "model.npz").read_bytes()
