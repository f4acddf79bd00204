"""The limit is never blind, and its promise is honest."""

import re

import numpy as np
import pytest

from svdd_opt import TunedSVDD
from svdd_opt.data import load_skab
from svdd_opt.detection.foreign import judge_rows
from tests.rigs import alarms, rig, shifted

FRESH, IDLE = rig(2000, 99), np.array([-35, -600, -9])
FAULTY = shifted(FRESH, "draw", 5)
ROWS = np.arange(1500)


def strict(train, **settings):
    return TunedSVDD(n_trials=12, false_alarm_rate=0.01, **settings).fit(train)


def assert_sees(detector):
    most = (
        0.05 if detector.dynamic_ else 0.03
    )  # scores over a span leave a tenth as many independent rows for the limit
    assert alarms(detector, FAULTY).mean() >= 0.95 and alarms(detector, FRESH).mean() < most


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_start_up_is_foreign(seed, dynamic):
    detector = strict(shifted(rig(1500, seed), "heat", -np.linspace(60, 0, 60), slice(60)), dynamic=dynamic)
    assert_sees(detector)
    assert set(range(48)) <= set(detector.foreign_rows_) and len(detector.foreign_rows_) < 66


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("share", [0.01, 0.04, 0.08])
def test_hidden_faults_are_foreign(share, dynamic):
    hidden = np.sort(np.random.default_rng(0).choice(1000, int(1000 * share), replace=False))
    detector = strict(shifted(rig(1000, 2), "draw", 5, hidden), dynamic=dynamic)
    assert_sees(detector)
    assert len(set(hidden) ^ set(detector.foreign_rows_)) <= 3
    expected = float(re.search(r"healthy after all, expect ([\d.]+)%", " ".join(detector.notes_))[1])
    assert expected == pytest.approx(100 * (share + 0.01), abs=0.4)


def test_one_short_stay_in_another_mode_is_foreign_unless_all_rows_are_trusted():
    train = rig(1500, 3) + np.outer((ROWS >= 40) & (ROWS < 70), IDLE)
    detector, trusting = strict(train), strict(train, trust_all=True)
    assert_sees(detector)
    assert detector.foreign_rows_.tolist() == list(range(40, 70)) and not len(trusting.foreign_rows_)
    assert alarms(detector, FRESH + IDLE).all() and alarms(trusting, FRESH + IDLE).mean() < 0.5
    assert alarms(trusting, shifted(FRESH, "draw", 10)).mean() > 0.95


@pytest.mark.parametrize(
    "idle",
    [ROWS % 150 < 18, ROWS % 300 < 10, np.random.default_rng(0).random(1500) < 0.15, ROWS >= 1200],
    ids=["returning", "small but returning", "large and scattered", "large and once"],
)
def test_a_mode_is_learnt(idle):
    detector = strict(rig(1500, 4) + np.outer(idle, IDLE))
    assert_sees(detector)
    assert alarms(detector, FRESH + IDLE).mean() < (0.03 if idle.mean() > 0.1 else 0.1)
    assert len(detector.foreign_rows_) <= 3


@pytest.mark.parametrize("width", [1, 2, 3, 20])
@pytest.mark.parametrize("steps", [None, 0.8])
def test_the_tail_of_the_bulk_is_normal_even_in_coarse_steps(width, steps):
    X = np.random.default_rng(width).normal(size=(2000, width))
    assert judge_rows(X if steps is None else (X / steps).round()).foreign.mean() <= 0.002


def test_a_drifting_sensor_blinds_no_other():
    record = rig(2400, 5).assign(room=np.linspace(5, 25, 2400) + np.random.default_rng(0).normal(0, 0.3, 2400))
    later = np.random.default_rng(1).random(2400) < 0.35
    detector = TunedSVDD(n_trials=12).fit(record[~later])
    assert 0.01 <= alarms(detector, record[later]).mean() <= 0.08
    assert alarms(detector, shifted(record[later], "draw", 4)).mean() >= 0.99
    assert alarms(detector, shifted(record[later], "room", 8)).mean() < 0.1  # it drifts on
    assert alarms(detector, shifted(record[later], "room", 300)).all() and detector.promise_.doubt == "drift"


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_exact_relation_survives_rounding(dynamic):
    train, later = (frame.assign(total=frame["heat"] + frame["draw"]) for frame in (rig(1000, 6), rig(1000, 7)))
    assert alarms(strict(train, dynamic=dynamic), later.round(1)).mean() < 0.05


@pytest.mark.parametrize(("memory", "dynamic"), [(0.0, False), (0.9, False), (0.9, True)])
def test_the_promised_range_holds_nine_times_in_ten(memory, dynamic):
    held = []
    for seed in range(10):
        record = rig(6000, 10 + seed, memory)
        detector = TunedSVDD("random", 3, dynamic=dynamic).fit(record[:1000])
        promise = detector.promise_
        held.append(promise.low <= alarms(detector, record[1000:]).mean() <= promise.high < 0.25)
    assert sum(held) >= 8


def test_a_short_slow_record_is_said_to_be_so():
    assert strict(rig(300, 0, 0.9, "2026")).promise_.doubt is not None and strict(rig(1000, 0)).promise_.doubt is None


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_least_shift_makes_half_of_fresh_rows_alarm(dynamic):
    detector = strict(rig(1500, 8), dynamic=dynamic)
    for sensor, shift in detector.sensitivity().items():
        below, at, above = (alarms(detector, shifted(FRESH, sensor, times * shift)).mean() for times in (0.5, 1, 1.7))
        assert below < 0.25 < at < 0.85 < above
    assert (detector.sensitivity() > 1.1 * detector.set_params(false_alarm_rate=0.2).sensitivity()).all()


@pytest.mark.parametrize("dynamic", ["auto", False])
def test_a_real_pump_rig(real_data, dynamic):
    real_data("skab/anomaly-free.csv")
    record = load_skab()
    detector, later = strict(record[:4000], dynamic=dynamic), record[4000:]
    assert alarms(detector, later).mean() <= 0.05
    faults = [
        ("Voltage", 440),
        ("Voltage", 0),
        ("Current", 3 * later["Current"]),
        ("Temperature", later["Temperature"] + 8),
    ]
    for sensor, value in faults:
        for start in (0, 2000):
            faulty = later.assign(**{sensor: later[sensor].mask(np.arange(len(later)) >= start, value)})
            assert alarms(detector, faulty[: start + 10])[start:].any(), (sensor, start)
