"""Live pipes, events, calibration and the pages, through the commands."""

import io
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from svdd_opt import SVDD, CalibratedDetector, load_model
from svdd_opt.cli.main import main
from svdd_opt.workflows.score import score
from svdd_opt.workflows.tune import tune
from tests.rigs import alarms, rig, shifted

FAULTY = shifted(rig(300, 1, start="2026-05-01"), "heat", 20, slice(100, 150))
LABELLED = FAULTY.assign(state=np.where(np.arange(300) // 50 == 2, "fault", "normal"))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    shifted(rig(800, 0, start="2026-04-01"), "heat", -np.linspace(60, 0, 30), slice(30)).to_csv(folder / "train.csv")
    arguments = ["tune", folder / "train.csv", "--out", folder / "out", "--trials", 4, "--false-alarm-rate", "1%"]
    assert main(list(map(str, arguments))) == 0
    return folder / "out"


@pytest.fixture
def run(tmp_path, cli, monkeypatch):
    """`run("tune a.csv ...", a=frame)` writes the frames and runs the command beside them."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more, **frames):
        for name, frame in frames.items():
            frame.to_csv(f"{name}.csv", index=frame.index.name is not None)
        done = cli(*line.split(), *more)
        done.table = (
            pd.read_csv(io.StringIO(done.out), keep_default_na=False) if line.startswith("score") and done.out else None
        )
        return done

    return command


def test_each_row_of_a_pipe_is_answered_before_the_next_comes(tuned, tmp_path):
    header, *lines = FAULTY.to_csv().splitlines(keepends=True)
    command = [sys.executable, "-m", "svdd_opt", "score", tuned, "-", "--events", tmp_path / "events.csv"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(
        command, **pipes, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )

    def ask(line):
        process.stdin.write(line)
        process.stdin.flush()
        return process.stdout.readline()

    answers = [ask(line) for line in [header, *lines[:130]]]
    assert "unreadable line" in ask("2026-05-01 00:21:35,1,2,3,4,5\n") and ",1,heat (" in ask(lines[130])
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and "132 rows" in process.stderr.read()
    scores = pd.read_csv(io.StringIO("".join(answers)))["score"]
    np.testing.assert_allclose(scores, -load_model(tuned).score_samples(FAULTY[:130]), rtol=1e-8)
    assert "heat high" in (tmp_path / "events.csv").read_text()  # it was still open


def test_events_are_dated_by_time_stamps_or_else_by_row(tuned, run):
    for frame, start, end in (
        (FAULTY, "2026-05-01 00:16:40", "2026-05-01 00:24:50"),
        (FAULTY.reset_index(drop=True), 102, 151),
    ):
        assert run(f"score {tuned} new.csv --events events.csv", new=frame).status == 0
        events = pd.read_csv("events.csv")
        assert list(events) == ["start", "end", "rows", "kind", "peak_score", "top_features"]
        assert events.iloc[:, :4].to_numpy().tolist() == [[start, end, 50, "anomaly"]]
    for option in (
        "--events new.csv",
        "--events a.csv --out a.csv",
        "--report new.csv",
        f"--report {tuned}/report.html",
    ):
        assert run(f"score {tuned} new.csv {option}").status == 1


def test_labels_count_the_alarms_after_a_fault_as_false_and_the_summary_says_so(tuned, run):
    done = run("score", tuned, "b.csv", "--label", "state", b=LABELLED)
    lingering = load_model(tuned).lingering_rows
    assert f"Alarms can go on for {lingering} rows after a fault" in done.err
    healthy = run("score", tuned, "c.csv", c=rig(300, 1, start="2026-05-01")).table
    moved = np.flatnonzero(np.abs(done.table["score"] - healthy["score"]) > 1e-6)
    assert moved[0] == 100 and 150 < moved[-1] < 150 + lingering


def test_foreign_rows_and_least_shifts_are_told(run):
    train = shifted(rig(600, 0), "heat", -np.linspace(60, 20, 30), slice(30))
    done = run("tune a.csv --out out --trials 2", a=train)
    assert "30 with heat low" in done.out and "rows 2 to 31" in done.out and "own units: heat " in done.out
    assert pd.read_csv("out/foreign_rows.csv")["row"].tolist() == list(range(2, 32))
    assert "foreign" not in run("tune a.csv --out trusting --trials 2 --trust-all").out
    assert "trust_all is False in the record and True now" in run("tune a.csv --out out --trials 2 --trust-all").err


@pytest.mark.parametrize(
    ("test", "finding"),
    [
        (shifted(LABELLED, "draw", 3), "of the 250 normal rows alarm"),
        (LABELLED.assign(heat=rig(300, 1)["heat"].to_numpy()), "of 50 anomalies"),
    ],
)
def test_a_test_file_that_contradicts_the_promise_comes_first(test, finding, run, tmp_path):
    done = run(
        "tune a.csv --out out --trials 2 --test b.csv --label state --false-alarm-rate 1% --no-dynamic",
        a=rig(600, 0),
        b=test,
    )
    first = done.out.splitlines()[0]
    assert first.startswith("The test file contradicts") and finding in first
    assert '<p class="lead">The test file contradicts' in (tmp_path / "out/report.html").read_text()
    assert (
        "contradicts"
        not in run("tune a.csv --out out --trials 2 --test b.csv --label state --no-dynamic", b=LABELLED).out
    )


def test_calibrate_needs_no_training_file_and_keeps_the_model_on_an_error(tuned, run, tmp_path):
    folder, moved = shutil.copytree(tuned, tmp_path / "out"), shifted(rig(3000, 2, start="2026-06-01"), "draw", 1.0)
    before = (folder / "model.npz").read_bytes()
    assert alarms(load_model(folder), moved).mean() > 0.3
    assert (
        run("calibrate out a.csv", a=moved.drop(columns="draw")).status == 1
        and (folder / "model.npz").read_bytes() == before
    )
    done = run("calibrate out a.csv --false-alarm-rate 5%", a=moved[:1500])
    assert (
        "alarmed under the earlier limit" in done.out
        and "separate run of 1,500" in (folder / "report.html").read_text()
    )
    assert 0.01 < alarms(load_model(folder), moved[1500:]).mean() < 0.12
    shutil.copy(tuned.parent / "train.csv", tmp_path)
    assert run("reproduce out").status == 0


def test_a_run_from_another_operating_point_is_told_as_such(tuned, run, tmp_path):
    folder, moved = shutil.copytree(tuned, tmp_path / "out"), shifted(rig(300, 2, start="2026-06-01"), "draw", 60)
    assert run("score out a.csv --report page.html", a=moved).status == 0
    assert "It fills the whole period. If the plant now runs at" in (tmp_path / "page.html").read_text()
    assert "another operating point" in run("score out b.csv --label state", b=moved.assign(state="ok")).err
    done = run("calibrate out a.csv")
    assert done.out.startswith("Do not rely on this detector") and "times as large to alarm" in done.out
    assert '<p class="lead">Do not rely on this detector' in (folder / "report.html").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_thaws_again_is_called_frozen(seed, tuned, run):
    frame = rig(300, seed, start="2026-05-01")
    frame.iloc[100:160, 0] = 55.0
    run(f"score {tuned} a.csv --events events.csv", a=frame)
    assert pd.read_csv("events.csv")["top_features"][0].startswith("heat frozen")


def test_a_tuning_without_foreign_rows_leaves_no_earlier_list_of_them(run, tmp_path):
    run("tune a.csv --out out --trials 1 --trust-all", a=rig(60, 0))
    (tmp_path / "out/foreign_rows.csv").write_text("file,row,time,cause\na.csv,2,,heat low\n")
    assert run("tune a.csv --out out --trials 2 --trust-all").status == 0
    assert not (tmp_path / "out/foreign_rows.csv").exists()


def test_a_folder_reused_with_other_data_says_so_in_words_and_holds_no_absolute_path(run, tmp_path):
    run("tune a.csv --out out --trials 2", a=rig(100, 0))
    done = run("tune b.csv --out out", b=rig(120, 1))
    assert "other data: a.csv (100 rows of heat, speed, draw), and now these are b.csv (120 rows" in done.err
    assert "some values or labels differ" in run("tune a.csv --out out", a=rig(100, 1)).err
    assert (
        run("tune", tmp_path / "a.csv", "--out", tmp_path / "full", "--trials", 2, "--test", tmp_path / "b.csv").status
        == 0
    )
    for file in (tmp_path / "full").iterdir():
        assert not any(str(tmp_path).encode(form) in file.read_bytes() for form in ("utf-8", "utf-32-le")), file


def test_codes_status_words_grades_and_machine_numbers_reach_the_detector(run):
    def exported(rows, seed, first_unit):
        frame = rig(rows, seed).round(2).assign(unit=first_unit + np.arange(rows) // 50)
        frame["grade"] = np.random.default_rng(seed).choice(["thin", "thick"], rows)
        return shifted(frame, "draw", 8 * (frame["grade"] == "thick"))

    train, later = exported(600, 0, 1), shifted(exported(400, 1, 61), "speed", 300, slice(300, None)).astype(object)
    train.loc[::12, "heat"], later.loc[5, "heat"], later.loc[6, "draw"], later.loc[7, "grade"] = (
        -9999,
        -9999,
        "Bad Input",
        "foil",
    )
    assert "-9999" in run("tune a.csv --out out --trials 6", a=train).out
    done = run("score out b.csv", b=later)
    table = done.table
    assert "Carried along, not scored: unit." in done.err
    assert len(table) == 400 and table["alarm"][:300].mean() < 0.12 and table["alarm"][300:].mean() >= 0.95
    assert table["missing"][5:7].tolist() == ["heat", "draw"] and table["top_features"][7] == "grade (never seen: foil)"
    done = run("calibrate out/model.npz c.csv", c=later[:300])
    assert "Left out 1 calibration row(s) that cannot be judged" in done.out


def test_several_files_are_separate_runs_from_python_too(run, tmp_path):
    for name, seed in (("a1", 0), ("a2", 1)):
        rig(200, seed, 0.9, start="2026-04-01").to_csv(f"{name}.csv")
    tuning = tune("a?.csv", "out", n_trials=2, trust_all=True)
    assert tuning.detector.dynamic_ and tuning.detector.facts_.rows == 400 and "a2.csv" in " ".join(tuning.summary)
    assert score("out", "a1.csv", "scores.csv").monitor.rows == len(pd.read_csv("scores.csv")) == 200
    with pytest.raises(ValueError, match="numbers and names alone"):
        tune("a1.csv", "other", metric=max)


def test_score_and_calibrate_take_any_saved_calibrated_detector(run):
    CalibratedDetector(SVDD(gamma=1e-3)).fit(rig(300, 0)).save("model.npz")
    assert run("calibrate model.npz a.csv", a=rig(400, 2)).status == 0
    table = run("score model.npz b.csv --report page.html", b=FAULTY).table
    assert np.array_equal(table["alarm"], alarms(load_model("model.npz"), FAULTY))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_both_pages_in_a_browser_wide_and_narrow(run, tmp_path):
    names = {"heat": "<b>heat</b>", "speed": "$x_1^{"}
    train = shifted(rig(400, 0, start="2026-04-01"), "heat", -50, slice(15)).rename(columns=names)
    run("tune a.csv --out out --trials 3 --test b.csv --label state", a=train, b=LABELLED.rename(columns=names))
    assert run("score out b.csv --out scores.csv --report period.html --label state").status == 0
    tuning = ["What it can and cannot see", "The test file", "False alarms: the backtest", "Foreign rows"]
    pages = {
        "out/report.html": [*tuning, "The data and the columns' roles", "Boundary", "The search"],
        "period.html": ["Events", "Control chart", "Event 1: anomaly, from 2026-05-01 00:16:40", "The data"],
    }
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        for name, headings in pages.items():
            for width in (1400, 360):
                page.set_viewport_size({"width": width, "height": 800})
                page.goto((tmp_path / name).as_uri())
                assert page.locator("h2").all_inner_texts() == headings and "<b>heat</b>" in page.inner_text("body")
                assert page.locator("b, script").count() == 0
                assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                if name == "period.html":  # no cause and no part of a chart hides behind a sideways scroll
                    boxes = [part.bounding_box() for part in page.locator("img, td").all()]
                    assert max(box["x"] + box["width"] for box in boxes) <= width
