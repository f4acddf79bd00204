"""Patterns over time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svdd_opt import Monitor, TunedSVDD, load_model
from svdd_opt.data import load_tennessee_eastman
from svdd_opt.search import Mismatch
from svdd_opt.search.optimizers import optimizer_names
from tests.rigs import alarms, rig, shifted

LATER = rig(600, 1, start="2026-05-01")


@pytest.fixture(scope="module")
def detector():
    return TunedSVDD(n_trials=12, false_alarm_rate=0.01).fit(rig(2000, 0, start="2026-04-01"))


def leading_cause(detector, frame):
    return detector.explain(frame)[360:].idxmax(axis=1).mode()[0]


def test_a_frozen_sensor_a_small_shift_and_noise_alarm_and_are_named(detector):
    frozen = LATER.assign(speed=LATER["speed"].mask(np.arange(600) >= 300, 900))
    noisy = shifted(LATER, "heat", np.random.default_rng(0).normal(0, 2.5, 300), slice(300, None))
    for frame, sensor, least in (
        (frozen, "speed", 0.9),
        (shifted(LATER, "draw", 0.6, slice(300, None)), "draw", 0.7),
        (noisy, "heat", 0.7),
    ):
        assert alarms(detector, frame)[360:].mean() >= least and leading_cause(detector, frame) == sensor
    assert alarms(detector, LATER).mean() < 0.04


def test_one_spike_alarms_at_once_and_does_not_linger(detector):
    found = alarms(detector, shifted(LATER, "heat", 1000, [300]))
    assert found[300] and found[301:].sum() - alarms(detector, LATER)[301:].sum() <= 12


def test_a_single_series_that_loses_its_rhythm():
    wave = np.sin(np.arange(3000) / 8) + np.random.default_rng(0).normal(0, 0.05, 3000)
    wave[2500:] = np.random.default_rng(1).permutation(wave[2500:])
    series = pd.DataFrame({"level": wave}, pd.date_range("2026", periods=3000, freq="min"))
    found = [
        alarms(TunedSVDD(n_trials=4, dynamic=dynamic).fit(series[:1500]), series[1500:]) for dynamic in ("auto", False)
    ]
    assert found[0][1010:].mean() > 0.95 and found[0][:1000].mean() < 0.12 and found[1][1000:].mean() < 0.15


def test_a_leap_in_a_drifting_sensor_is_not_forgotten():
    record = rig(3000, 2, start="2026").assign(
        room=np.linspace(5, 25, 3000) + np.random.default_rng(0).normal(0, 0.1, 3000)
    )
    detector = TunedSVDD(n_trials=4, false_alarm_rate=0.01).fit(record[:2000])
    assert alarms(detector, record[2000:]).mean() < 0.05
    assert alarms(detector, shifted(record[2000:], "room", 5, slice(200, None)))[200:].all()


@given(st.lists(st.integers(1, 199), max_size=6), st.integers(0, 5))
def test_scores_and_events_are_the_same_whole_and_in_parts(detector, cuts, seed):
    frame = shifted(LATER[:200], "heat", 9, slice(60, 90)).mask(np.random.default_rng(seed).random((200, 3)) < 0.04)
    frame = frame.drop(frame.index[120:125]).assign(
        speed=lambda f: f["speed"].mask((np.arange(195) > 150) & (np.arange(195) < 170))
    )
    whole, in_parts = Monitor(detector), Monitor(detector)
    expected = whole.score(frame)
    parts = [
        in_parts.score(frame[start:stop]) for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 200], strict=True)
    ]
    assert np.array_equal(np.concatenate([part.scores for part in parts]), expected.scores)
    assert np.array_equal(expected.scores, -detector.score_samples(frame))

    def told(events):
        return sorted((event.first, event.last, event.kind, event.causes) for event in events)

    assert told([e for part in parts for e in part.events] + in_parts.finish()) == told(
        expected.events + whole.finish()
    )


def test_rows_without_a_past_are_judged_alone_at_the_promised_rate(detector):
    fresh = rig(30_000, 3, start="2026-06-01")
    picked = fresh[::3]
    assert 0.002 < alarms(detector, picked).mean() < 0.02 and alarms(detector, shifted(picked, "draw", 5)).mean() > 0.95
    alone = [detector.score_samples(picked[row : row + 1])[0] for row in range(20)]
    assert alone == detector.score_samples(picked[:20]).tolist()
    assert np.array_equal(detector.score_samples(picked), detector.score_samples(picked.reset_index(drop=True)))
    short_runs = fresh[np.arange(30_000) % 20 < 12]
    assert 0.002 < alarms(detector, short_runs).mean() < 0.02


def test_nothing_crosses_a_gap_or_a_step_back_in_time(detector):
    before = shifted(LATER[:100], "heat", 6)
    for after in (LATER[101:200], LATER[50:150]):
        assert np.array_equal(detector.score_samples(pd.concat([before, after]))[100:], detector.score_samples(after))


def test_auto_needs_time_stamps_that_run_forward_in_any_form():
    frame = rig(300, 4, start="2026-03-14")
    forms = [frame, frame.reset_index(), frame.reset_index().astype({"time": str}), frame.tz_localize("Europe/Berlin")]
    fits = [TunedSVDD(n_trials=1).fit(form) for form in forms]
    assert all(fit.dynamic_ for fit in fits) and len({fit.offset_ for fit in fits}) == 1
    for form in (frame.reset_index(drop=True), frame[::-1], frame.sample(frac=1, random_state=0)):
        detector = TunedSVDD(n_trials=1).fit(form)
        assert (
            not detector.dynamic_
            and detector.score_samples(LATER[::-1]).tolist() == detector.score_samples(LATER)[::-1].tolist()
        )
    with pytest.raises(ValueError, match="dynamic must be"):
        TunedSVDD(dynamic="yes").fit(frame)


def test_forced_without_time_stamps_it_joins_only_rows_that_were_neighbours():
    detector, frame = TunedSVDD(n_trials=1, dynamic=True).fit(rig(300, 5)), rig(100, 6)
    assert np.array_equal(detector.score_samples(frame.drop(49))[49:], detector.score_samples(frame[50:]))
    assert not np.array_equal(detector.score_samples(frame)[50:], detector.score_samples(frame[50:]))


def test_halving_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match="--no-dynamic"):
        TunedSVDD("halving").fit(LATER)


@pytest.mark.parametrize("optimizer", [name for name in optimizer_names() if name != "halving"])
def test_any_optimizer_searches_spans_and_the_study_resumes(optimizer, tmp_path):
    frame = shifted(rig(300, 7, start="2026"), "draw", 5, slice(200, 210))
    labels, settings = np.where(np.arange(300) // 10 == 20, "fault", "ok"), {"optimizer": optimizer, "path": tmp_path}
    TunedSVDD(n_trials=2, **settings).fit(frame, labels)
    detector = TunedSVDD(n_trials=4, **settings).fit(frame, labels)
    assert {"span", "smoothing", "scaling"} <= detector.best_params_.keys() and detector.study_.reproduce() == 4
    assert 0 < detector.study_.best.loss < 0.4
    detector.save(tmp_path / "model.npz")
    assert np.array_equal(load_model(tmp_path).score_samples(LATER), detector.score_samples(LATER))
    with pytest.raises(Mismatch):
        TunedSVDD(n_trials=4, **settings).fit(frame * 1.01, labels)


@pytest.mark.parametrize(("rows", "width"), [(12, 2), (150, 230), (30_000, 3)])
def test_short_wide_and_long_records(rows, width):
    X = np.random.default_rng(0).normal(size=(rows + 300, width))
    detector = TunedSVDD(n_trials=1, dynamic=True, false_alarm_rate=0.1, max_rows=2000).fit(X[:rows])
    assert alarms(detector, X[rows:]).mean() < 0.35 and alarms(detector, X[rows:] + 9).all()


@pytest.mark.parametrize(("gaps", "most_false_alarms"), [(0.0, 0.01), (0.05, 0.02)])
def test_tennessee_eastman(real_data, gaps, most_false_alarms):
    real_data("tennessee_eastman/d21_te.dat")

    def run(fault):
        X = load_tennessee_eastman(fault)
        return np.where(np.random.default_rng(fault or 0).random(X.shape) < gaps, np.nan, X)

    detector = TunedSVDD(n_trials=10, false_alarm_rate=0.01, dynamic=True).fit(run(None)).calibrate(run(0))
    found = np.array([alarms(detector, run(fault)) for fault in range(1, 22)])
    assert found[:, 160:].mean() >= 0.82 and found[:, :160].mean() <= most_false_alarms
    assert detector.explain(run(4))[160:].mean(axis=0).argmax() == 50
    monitor = Monitor(detector)
    events = monitor.score(run(1)).events + monitor.finish()
    assert "x1 high" in max(events, key=lambda event: event.rows).causes
