import re
import tracemalloc

import numpy as np
import pytest

from svdd_opt import SVDD, CalibratedDetector, Monitor, TunedSVDD, with_preprocessing
from svdd_opt.data import load_skab
from tests.rigs import rig, shifted

LATER = rig(900, 1, start="2026-05-01")


@pytest.fixture(scope="module", params=["auto", False])
def detector(request):
    return TunedSVDD(n_trials=8, false_alarm_rate=0.01, dynamic=request.param).fit(rig(2000, 0, start="2026-04-01"))


def events_of(detector, frame):
    monitor = Monitor(detector)
    return monitor.score(frame).events + monitor.finish()


def test_two_faults_are_two_events_with_direction_and_expected_value(detector):
    frame = shifted(shifted(LATER, "heat", 20, slice(100, 150)), "draw", -8, slice(400, 460))
    events = events_of(detector, frame)
    assert [(event.first, event.last, event.kind) for event in events] == [(100, 149, "anomaly"), (400, 459, "anomaly")]
    assert events[0].start == frame.index[100] and events[0].peak_score == -detector.score_samples(frame)[100:180].min()
    for event, words, value, expected in ((events[0], "heat high", 75, 55), (events[1], "draw low", 4, 12)):
        told = re.fullmatch(rf"{words} \((\S+), expected (\S+)\)", event.causes)
        assert [float(told[1]), float(told[2])] == pytest.approx([value, expected], abs=expected / 25)


def test_chance_alarms_are_no_events_but_one_wild_row_is(detector):
    assert len(events_of(detector, rig(10_000, 2, start="2026-06-01"))) <= 1
    assert [(event.first, event.last) for event in events_of(detector, shifted(LATER, "speed", 5000, [33]))] == [
        (33, 33)
    ]


def test_a_fault_that_flickers_is_one_event(detector):
    rows = [row for row in range(200, 500) if row % 15 < 6]
    assert [(event.first, event.last) for event in events_of(detector, shifted(LATER, "draw", 8, rows))] == [
        (200, rows[-1])
    ]


def test_a_slow_ramp_is_drift_and_a_step_is_not(detector):
    def kinds(shift):
        return {event.kind: event.causes for event in events_of(detector, shifted(LATER, "heat", shift))}

    assert kinds(np.linspace(0, 15, 900))["drift"].startswith("heat high")
    assert list(kinds(15 * (np.arange(900) >= 320))) == list(kinds(50)) == ["anomaly"]


def test_frozen_and_noisy_sensors_are_called_so():
    detector = TunedSVDD(n_trials=4, false_alarm_rate=0.01).fit(rig(1500, 0, start="2026-04-01"))
    frozen = LATER.assign(speed=LATER["speed"].mask(np.arange(900) >= 300, 900))
    noisy = shifted(LATER, "heat", np.random.default_rng(0).normal(0, 9, 600), slice(300, None))
    assert events_of(detector, frozen)[-1].causes.startswith("speed frozen (at 900)")
    assert events_of(detector, noisy)[-1].causes.startswith("heat noisy")


def test_a_row_may_come_as_a_mapping_a_series_or_a_frame(detector):
    frame, expected = LATER[:40], -detector.score_samples(LATER[:40])
    forms = [
        frame.reset_index().to_dict("records"),
        [row for _, row in frame.iterrows()],
        [frame[n : n + 1] for n in range(40)],
    ]
    for rows in forms:
        monitor = Monitor(detector)
        assert [monitor.score(row).scores[0] for row in rows] == expected.tolist()
    assert list(Monitor(detector).score(frame).to_frame()) == ["score", "p_value", "alarm", "top_features", "missing"]


def test_memory_stays_flat_even_within_an_endless_event(detector):
    monitor, sizes, stream = Monitor(detector), [], shifted(rig(24_000, 3, start="2026"), "heat", 30)
    tracemalloc.start()
    for start in range(0, 24_000, 1000):
        monitor.score(stream[start : start + 1000])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[3] < 200_000


def test_any_calibrated_detector_can_be_monitored():
    frame = shifted(LATER, "heat", 30, slice(100, 150))
    frame.iloc[300, 0] = np.nan
    detector = CalibratedDetector(with_preprocessing(SVDD(), "whiten"), 0.01).fit(rig(1500, 0))
    assert [(event.kind, event.first // 10) for event in events_of(detector, frame)] == [
        ("anomaly", 10),
        ("missing", 30),
    ]
    with pytest.raises(ValueError, match="no calibrated limit"):
        Monitor(SVDD().fit(rig(50, 0)))


def test_a_real_valve_fault_is_a_few_events(real_data):
    real_data("skab/valve1/9.csv")
    run = load_skab(9)
    readings = run.drop(columns="anomaly")
    events = events_of(TunedSVDD(n_trials=8).fit(readings[:400]), readings[400:])
    assert len(events) <= 3 and max(events, key=lambda event: event.rows).causes.startswith("Volume Flow RateRMS low")
