"""Real processes, signals and limits."""

import random
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pandas as pd
import pytest

from svdd_opt import load_model
from svdd_opt.search.journal import read_journal

resource = pytest.importorskip("resource")


def start(*arguments, limits=()):
    def set_limits():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job would inherit "ignore"
        for kind, size in limits:
            resource.setrlimit(kind, (size, size))

    command = [sys.executable, "-m", "svdd_opt", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, preexec_fn=set_limits
    )


def recorded(folder):
    return {path.relative_to(folder): read_journal(path).trials for path in folder.rglob("trials.jsonl")}


def wait_for_more(folder, process, count):
    goal = sum(map(len, recorded(folder).values())) + count
    while sum(map(len, recorded(folder).values())) < goal:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.fixture(params=["tune", "compare"])
def command(request, plant, tmp_path):
    plant(300).to_csv(tmp_path / "a.csv")
    (tmp_path / "a.toml").write_text('datasets = ["banana"]\nbudget = 100\nseeds = 1')
    return (
        ["tune", tmp_path / "a.csv", "--trials", 250] if request.param == "tune" else ["compare", tmp_path / "a.toml"]
    )


def test_kills_ctrl_c_and_a_second_run_lose_nothing(command, tmp_path, cli):
    folder, chance = tmp_path / "out", random.Random(0)
    for kind in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        process = start(*command, "--out", folder)
        wait_for_more(folder, process, chance.randint(1, 30))
        process.send_signal(signal.SIGSTOP)
        seen = recorded(folder)
        assert "Another run" in cli(*command, "--out", folder).err
        process.send_signal(kind)
        process.send_signal(signal.SIGCONT)
        printed = process.communicate()[1]
        assert kind == signal.SIGKILL or (process.returncode == 130 and "Traceback" not in printed)
        assert all(recorded(folder)[name][: len(trials)] == trials for name, trials in seen.items())
    assert "has not finished" in cli("report", folder).err
    assert cli(*command, "--out", folder).status == cli(*command, "--out", tmp_path / "whole").status == 0
    assert recorded(folder) == recorded(tmp_path / "whole")


@pytest.mark.parametrize("room", [3000, 6000])  # the journal fills the disk; the model does
def test_a_full_disk_keeps_the_trials_and_the_earlier_model(room, plant, tmp_path, cli):
    plant(400).to_csv(tmp_path / "a.csv")
    folder, command = tmp_path / "out", ["tune", tmp_path / "a.csv", "--out", tmp_path / "out", "--trials"]
    cli(*command, 2)
    model, trials = (folder / "model.npz").read_bytes(), recorded(folder)
    process = start(*command, 20, limits=[(resource.RLIMIT_FSIZE, room)])
    printed = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in printed
    assert ("trials.jsonl" if room == 3000 else "model.npz") in printed.splitlines()[-1]
    assert (folder / "model.npz").read_bytes() == model and not list(folder.glob(".draft*"))
    assert [now[:2] for now in recorded(folder).values()] == list(trials.values())
    cli(*command, 20)
    cli("tune", tmp_path / "a.csv", "--out", tmp_path / "whole", "--trials", 20)
    assert recorded(folder) == recorded(tmp_path / "whole")
    assert load_model(folder).offset_ == load_model(tmp_path / "whole").offset_


def test_a_folder_with_other_work_is_left_alone(command, tmp_path, cli):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.html").write_text("my thesis")
    assert "holds other work" in cli(*command, "--out", tmp_path / "mine").err
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["my thesis"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.empty((0, 2)), "no data rows"),
        (np.ones((1, 2)), "at least 10"),
        (np.ones((30, 2)), "identical"),
        (np.full((30, 2), np.inf), "no column of readings"),
        (np.random.default_rng(0).normal(size=(30, 2)) * 1e300, None),
        (np.random.default_rng(0).normal(size=(30, 2)) * 1e-300, None),
    ],
)
def test_extreme_data_gives_a_detector_or_one_message(rows, message, tmp_path, cli):
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="a,b", comments="")
    done = cli("tune", tmp_path / "a.csv", "--out", tmp_path / "out", "--trials", 12)
    if message:
        assert done.status == 1 and len(done.err.splitlines()) == 1 and message in done.err
    else:
        assert done.status == 0 and "Warning" not in done.err
        assert (
            load_model(tmp_path / "out").predict(pd.DataFrame(rows[:1] * 0 + 30 * rows.max(), columns=["a", "b"])) == -1
        )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize("name", ["wide.csv", "bomb.npz", "bomb.xlsx"])
def test_input_past_a_limit_is_refused_under_a_memory_cap(name, tmp_path):
    if name == "wide.csv":
        (tmp_path / name).write_text("1," * 30_000_000)
    else:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("X.npy", b"")
            archive.filelist[0].file_size = 3 * 2**30
    process = start("tune", tmp_path / name, "--out", tmp_path / "out", limits=[(resource.RLIMIT_DATA, 1500 * 2**20)])
    printed = process.communicate()[1]
    assert process.returncode == 1 and ("the limit is" in printed or "longer than" in printed)


@pytest.mark.parametrize("name", ["report", "reproduce", "score"])
def test_a_folder_without_results_gets_one_message(name, tmp_path, cli):
    done = cli(name, tmp_path, *(["a.csv"] if name == "score" else []))
    assert done.status == 1 and len(done.err.splitlines()) == 1 and str(tmp_path) in done.err
