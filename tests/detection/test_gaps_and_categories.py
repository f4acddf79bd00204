import numpy as np
import pandas as pd
import pytest

from svdd_opt import Monitor, TunedSVDD, load_model
from svdd_opt.features.gaps import GapFiller
from tests.rigs import alarms, rig, shifted

MIXING = np.random.default_rng(0).normal(size=(4, 30))


def wide(rows, seed, gaps=0.0):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, 4)) @ MIXING + generator.normal(0, 0.3, (rows, 30))).add_prefix(
        "s"
    )
    return frame.mask(generator.random(frame.shape) < gaps)


def graded(rows, seed, run=1):
    frame = rig(rows, seed)
    frame["grade"] = np.random.default_rng(seed + 100).choice(["Thin", "Thick"], rows // run).repeat(run)
    return shifted(frame, "draw", 8 * (frame["grade"] == "Thick"))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("training_gaps", [0.0, 0.08])
def test_gaps_keep_the_rate_and_a_dead_sensor_leaves_the_others_watched(training_gaps, dynamic):
    detector = TunedSVDD(n_trials=8, dynamic=dynamic).fit(wide(800, 1, training_gaps))
    assert len(detector.calibration_scores_) > 780
    for later in (wide(3000, 2), wide(3000, 2, 0.08), wide(3000, 2).assign(s9=np.nan)):
        assert 0.01 < alarms(detector, later).mean() < 0.1
    faulty = shifted(later, "s5", 10)
    shares = detector.explain(faulty)
    assert alarms(detector, faulty).mean() > 0.9 and shares.mean().idxmax() == "s5" and not shares["s9"].any()


def test_a_gap_is_filled_from_the_rows_own_mode():
    modes = rig(600, 0).to_numpy() + np.outer(np.arange(600) % 2, [40, 500, -6])
    rows = modes[:100].copy()
    rows[:, 0] = np.nan
    assert np.abs(GapFiller().fit(modes[100:]).fill(rows)[:, 0] - modes[:100, 0]).max() < 10


def test_a_row_with_under_half_of_its_readings_alarms_and_a_lost_sensor_is_an_event():
    detector, later = TunedSVDD(n_trials=2).fit(rig(300, 0)), rig(100, 1)
    later.loc[20:59, "speed"] = np.nan
    later.loc[70, ["heat", "draw"]] = np.nan
    later.loc[80:82, "draw"] = np.nan
    scored = Monitor(detector).score(later)
    assert scored.missing[20] == "speed" and scored.missing[70] == "heat; draw" and scored.missing[0] == ""
    assert scored.alarms[70] and scored.p_values[70] == 0 and scored.alarms[20:60].mean() < 0.2
    assert [(event.first, event.last, event.kind, event.causes) for event in scored.events] == [
        (20, 59, "missing", "speed missing"),
        (70, 70, "missing", "heat missing; draw missing"),
    ]
    with pytest.raises(ValueError, match="no reading in any normal row: speed"):
        TunedSVDD().fit(rig(50, 0).assign(speed=np.nan))


@pytest.mark.parametrize(("run", "dynamic"), [(1, False), (100, False), (100, True)])
def test_a_reading_that_fits_another_grade_alarms(run, dynamic, tmp_path):
    TunedSVDD(n_trials=6, dynamic=dynamic).fit(graded(1000, 0, run)).save(tmp_path / "model.npz")
    detector, later = load_model(tmp_path), graded(1000, 1, run)
    assert alarms(detector, later.assign(grade=later["grade"].str.upper())).mean() < 0.1
    assert alarms(detector, later.assign(grade=None)).mean() < 0.1
    swapped = later.assign(grade=np.where(later["grade"] == "Thin", "Thick", "Thin"))
    assert alarms(detector, swapped).mean() > 0.95 and detector.explain(swapped).mean().idxmax() == "draw"
    scored = Monitor(detector).score(later[:3].assign(grade="Foil"))
    assert scored.alarms.all() and scored.top_features[0] == "grade (never seen: foil)"


def test_a_mode_that_changes_only_once_is_learnt():
    frame = shifted(rig(600, 0), "draw", -9, slice(400, None)).assign(pump=np.where(np.arange(600) < 400, "ON", "OFF"))
    assert TunedSVDD(n_trials=1).fit(frame).category_names == ["pump"]


@pytest.mark.parametrize("seed", range(4))
def test_shifts_lots_remarks_and_identifiers_raise_no_false_alarms(seed):
    def labelled(frame, lots):
        rows = np.arange(len(frame))
        shift, remark = np.array(list("ABC"))[rows // 80 % 3], np.where(rows % 97, "fine", "see log")
        return frame.assign(
            shift=shift, lot=np.array(list(lots))[rows * 5 // len(frame)], remark=remark, part=rows.astype(str) + "P"
        )

    drifting = shifted(rig(1000, seed, 0.9), "heat", np.linspace(0, 15, 1000))
    detector = TunedSVDD(n_trials=1).fit(labelled(drifting, "abcde"))
    assert detector.category_names == []
    assert np.array_equal(detector.predict(labelled(drifting, "vwxyz").assign(shift="D")), detector.predict(drifting))
    forced = TunedSVDD(n_trials=1, categories=["shift"]).fit(labelled(drifting, "abcde"))
    assert alarms(forced, drifting.assign(shift="D")).all()


def test_labels_among_the_features_and_words_among_numbers_are_refused():
    with pytest.raises(ValueError, match="'state' looks like labels"):
        TunedSVDD().fit(rig(50, 0).assign(state=["normal"] * 45 + ["fault"] * 5))
    with pytest.raises(ValueError, match="'heat' holds 'Bad Input'"):
        TunedSVDD().fit(rig(50, 0).assign(heat=[*range(49), "Bad Input"]))
