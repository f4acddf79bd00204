import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from svdd_opt import TunedSVDD, load_model
from svdd_opt.cli.main import main
from svdd_opt.data import decoding

NAMES = ["temperature", "pressure", "flow"]


@pytest.fixture(scope="module")
def tuned(plant, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    plant(300).to_csv(folder / "train.csv", index=False)
    assert main(["tune", str(folder / "train.csv"), "--out", str(folder / "out"), "--trials", "8"]) == 0
    return folder / "out"


@pytest.fixture
def new(plant):
    return plant(120, 20, seed=1)


@pytest.fixture
def score(tuned, tmp_path, cli):
    def run(frame, *options, **saving):
        frame.to_csv(tmp_path / "new.csv", **{"index": False} | saving)
        done = cli("score", tuned, tmp_path / "new.csv", *options)
        done.table = (
            pd.read_csv(io.StringIO(done.out), keep_default_na=False, dtype={"part": str}) if done.out else None
        )
        return done

    return run


def test_tune_makes_the_python_detector_and_score_applies_it(tuned, plant, new, score):
    assert {"trials.jsonl", "model.npz", "convergence.png", "report.html"} <= {path.name for path in tuned.iterdir()}
    detector, table = TunedSVDD(n_trials=8).fit(plant(300)[["time", *NAMES]]), score(new).table
    assert list(table) == ["time", "part", "state", "score", "p_value", "alarm", "top_features", "missing"]
    assert table[["time", "part"]].to_numpy().tolist() == new[["time", "part"]].to_numpy().tolist()
    np.testing.assert_allclose(table["score"], -detector.score_samples(new), rtol=1e-8)
    np.testing.assert_allclose(table["p_value"], detector.p_values(new), rtol=1e-8)
    assert np.array_equal(table["alarm"], detector.predict(new) == -1)
    assert table["top_features"][100:].str.startswith("flow (").all()


def test_columns_are_matched_by_name_or_by_place(new, score):
    expected = score(new).table["score"]
    mixed = new[new.columns[::-1]].rename(columns=lambda name: f" {name.upper()}").assign(extra=1.5, Score=0)
    done = score(mixed, sep=";", decimal=",")
    assert done.table["score"].equals(expected) and "input_Score" in done.table
    done = score(new, header=False)
    assert done.table["score"].equals(expected) and "by their order" in done.err
    done = score(new[NAMES], header=False)
    assert done.table["score"].equals(score(new[NAMES]).table["score"]) and "judged alone" in done.err
    done = score(new.drop(columns="flow"))
    assert (done.status, done.out) == (1, "") and "columns: flow" in done.err


def test_absent_readings_are_named_and_carried_text_stays_text(new, score):
    frame = new[:4].assign(
        flow=[np.nan, 30, np.inf, 30], pressure=[np.nan, 1013, 1013, 1013], part=["007", "=1+1", "-5", "@x"]
    )
    table = score(frame, "--require", "3/3").table
    assert table["alarm"].tolist() == [1, 0, 0, 0] and table["missing"].tolist() == ["pressure; flow", "", "flow", ""]
    assert table["top_features"][0] == "pressure (missing); flow (missing)"
    assert table["part"].tolist() == ["007", "'=1+1", "-5", "'@x"]


def test_k_of_n_holds_across_parts(new, score, monkeypatch):
    beyond = score(new, "--false-alarm-rate", "30%").table["alarm"]
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 400)
    alarms = score(new, "--false-alarm-rate", "0.3", "--require", "2/3").table["alarm"]
    assert alarms.tolist() == (beyond.rolling(3, min_periods=1).sum() >= 2).tolist()


def test_detection_comes_with_its_false_alarm_rate(new, score, tmp_path):
    done = score(new, "--label", "state", "--chart", tmp_path / "chart.png")
    false_alarms = done.table["alarm"][:100].sum()
    assert f"Detected 100.0% (20 of 20 anomalies) at a false-alarm rate of {false_alarms}.00%" in done.err
    assert (tmp_path / "chart.png").stat().st_size > 5000
    assert "expected false-alarm rate" in score(new[100:], "--label", "state").err


def test_score_keeps_other_files_and_earlier_scores(tuned, new, score, tmp_path, cli):
    assert "holds the input" in score(new, "--out", tmp_path / "new.csv").err
    assert "something else" in score(new, "--out", tuned / "model.npz").err
    score(new, "--out", tmp_path / "scores.csv")
    before = (tmp_path / "scores.csv").read_bytes()
    with (tmp_path / "new.csv").open("a") as file:
        file.write("1,2,3,4,5,6,7,8\n1,2,3,4,5,6\n")
    done = cli("score", tuned, tmp_path / "new.csv", "--out", tmp_path / "scores.csv")
    assert done.status == 1 and "ow 122" in done.err and (tmp_path / "scores.csv").read_bytes() == before


def test_standard_input(tuned, new, score):
    command = [sys.executable, "-m", "svdd_opt", "score", tuned, "-"]
    assert (
        subprocess.run(command, input=new.to_csv(index=False), capture_output=True, text=True).stdout == score(new).out
    )


def test_labels_weights_calibration_test_file_and_options(plant, new, tmp_path, cli):
    plant(200, 10).assign(w=np.arange(200) % 3 + 1, batch=np.arange(200) % 7).to_excel(tmp_path / "a.xlsx")
    plant(99, seed=2).to_csv(tmp_path / "normal.csv")
    new.to_parquet(tmp_path / "test.parquet")
    done = cli(
        *(
            "tune",
            tmp_path / "a.xlsx",
            "--out",
            tmp_path / "out",
            "--label",
            "STATE",
            "--weights",
            "w",
            "--ignore",
            "batch",
        ),
        *("--calibration", tmp_path / "normal.csv", "--test", tmp_path / "test.parquet", "--pca", 2, "--folds", 4),
        *("--kernel", "gaussian,laplacian", "--bounds", "gamma=1:3", "scaling=standard", "--optimizer", "pso"),
        *("--option", "swarm_size=3", "--trials", 6, "--false-alarm-rate", "2%"),
    )
    for expected in (
        "Label 'normal' is taken as normal",
        "separate run of 99",
        "Test file: Detected",
        " 2% ",
        "Next:",
    ):
        assert expected in done.out
    detector = load_model(tmp_path / "out")
    assert list(detector.feature_names_in_) == NAMES and 1 <= detector.best_params_["gamma"] <= 3
    assert (
        cli("reproduce", shutil.copytree(tmp_path / "out", tmp_path / "moved/far/away"), "--data", tmp_path).status == 0
    )
    model = (tmp_path / "out/model.npz").read_bytes()
    detector.set_params(false_alarm_rate=0.1).save(tmp_path / "out/model.npz")
    assert "stored model differs: limit" in cli("reproduce", tmp_path / "out").err
    (tmp_path / "out/model.npz").write_bytes(model)
    plant(99, seed=3).to_csv(tmp_path / "normal.csv")
    assert "calibration data have changed" in cli("reproduce", tmp_path / "out").err

    page = (tmp_path / "out/report.html").read_bytes()
    (tmp_path / "a.xlsx").unlink()
    assert cli("report", tmp_path / "out").status == 0 and (tmp_path / "out/report.html").read_bytes() == page


def test_a_rerun_extends_and_other_settings_change_nothing(plant, tmp_path, cli):
    X = plant(60)[NAMES].to_numpy()
    dump_svmlight_file(X, np.ones(60), str(tmp_path / "a.svm"), zero_based=False)
    command = ["tune", tmp_path / "a.svm", "--out", tmp_path / "out", "--optimizer", "random"]
    cli(*command, "--trials", 2)
    first = (tmp_path / "out/trials.jsonl").read_text()
    cli(*command, "--trials", 5)
    files = {path: path.read_bytes() for path in (tmp_path / "out").glob("[!.]*")}
    journal = files[tmp_path / "out/trials.jsonl"].decode()
    assert journal.startswith(first) and json.loads(journal.splitlines()[-1])["number"] == 4
    done = cli(*command, "--seed", 1)
    assert done.status == 1 and "other settings" in done.err
    assert files == {path: path.read_bytes() for path in files}

    (tmp_path / "short.svm").write_text("1 1:0.5 2:1013\n")  # an absent feature is 0 in this format
    assert ",1,x3 (" in cli("score", tmp_path / "out", tmp_path / "short.svm").out
    np.save(tmp_path / "a.npy", X)
    assert len(cli("score", tmp_path / "out", tmp_path / "a.npy").out.splitlines()) == 61


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "stat"], "Did you mean 'state'"),
        (["--label", "part"], "Which label is normal"),
        (["--kernel", "gauss"], "Did you mean 'gaussian'"),
        (["--bounds", "gama=1:2"], "Did you mean 'gamma'"),
        (["--bounds", "nu=2:3"], "nu must be"),
        (["--pca", "9"], "at most 3"),
        (["--optimizer", "bayes"], "Unknown optimizer"),
        (["--option", "batch_size=0"], "batch_size must be"),
        (["--trials", "0"], "--trials must be"),
        (["--false-alarm-rate", "5"], "at most 0.5, got 5"),
        (["--test", "absent.csv"], "no data file"),
        (["--workers", "0"], "workers must be"),
    ],
)
def test_a_mistake_writes_nothing(options, message, tuned, tmp_path, cli):
    done = cli("tune", tuned.parent / "train.csv", "--out", tmp_path / "out", *options)
    assert done.status == 1 and message in done.err and not (tmp_path / "out").exists()


def test_control_characters_do_not_reach_the_terminal(new, score):
    assert "\x1b" not in score(new.rename(columns={"part": "\x1b[2Jpart"})).err


def test_help_imports_no_scientific_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "svdd_opt", "tune", "--help"], capture_output=True, text=True
    )
    assert "--false-alarm-rate" in done.stdout and "numpy" not in done.stderr


def test_init_writes_files_that_run_and_keeps_edited_ones(plant, tmp_path, cli):
    cli("init", tmp_path)
    starter = tmp_path / "my_experiment.toml"
    starter.write_text(starter.read_text().replace("budget = 50", "budget = 3").replace("seeds = 10", "seeds = 1"))
    assert "Kept" in cli("init", tmp_path).out
    plant(100, 20).rename(columns={"state": "label"}).to_csv(tmp_path / "my_data.csv")
    (tmp_path / "mine.py").write_text(
        "def go(space, evaluate, seed):\n    while True: evaluate([space.decode([0.5] * 3)])"
    )
    own = ["--optimizer", f"mine={tmp_path / 'mine.py'}:go"]
    done = cli("compare", starter, "--out", tmp_path / "out", *own)
    assert all(word in done.out for word in ("tpe", "mine", "(untuned)", "validation", "No significant difference"))
    assert len(pd.read_csv(tmp_path / "out/trials.csv")) == 15 and (tmp_path / "out/convergence.png").exists()
    assert "--optimizer mine=" in cli("reproduce", tmp_path / "out").err
    assert cli("reproduce", tmp_path / "out", *own).status == 0
    assert "Exported 5" in cli("export", tmp_path / "out", "--optuna", tmp_path / "all.log").out
