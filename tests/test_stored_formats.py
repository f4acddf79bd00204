"""Files written by each format version keep opening."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svdd_opt import load_model
from svdd_opt.comparison import load_results
from svdd_opt.search.journal import read_journal

FIXTURES = Path(__file__).parent / "fixtures"


def release_1(folder):
    return json.loads((folder / "tune.json").read_text())["version"] == 1


@pytest.fixture(params=sorted(path.name for path in FIXTURES.glob("version_*")))
def stored(request, tmp_path):
    return shutil.copytree(FIXTURES / request.param, tmp_path / "copy")


@pytest.mark.parametrize("name", ["tuning/model", "svdd", "one_class_svm", "linear_svm"])
def test_a_stored_model_gives_its_stored_scores(stored, name):
    rows = pd.read_csv(stored / "rows.csv")
    rows = rows if name == "tuning/model" else rows[["a", "b"]]
    expected = pd.read_csv(stored / "decisions.csv")[name]
    np.testing.assert_allclose(load_model(stored / f"{name}.npz").decision_function(rows), expected, atol=1e-9)


def test_a_stored_tuning_redraws_scores_and_reproduces_or_names_its_release(stored, cli):
    folder = stored / "tuning"
    before = read_journal(folder / "trials.jsonl").trials
    assert cli("report", folder).status == cli("score", folder, stored / "rows.csv").status == 0 and len(before) == 12
    extend = ["tune", stored / "rows.csv", "--label", "label", "--out", folder, "--trials", 14]
    for done in (cli("reproduce", folder), cli(*extend)):
        assert "tuned by svdd_opt 0.1.0" in done.err if release_1(folder) else done.status == 0
    assert read_journal(folder / "trials.jsonl").trials[:12] == before
    assert cli("calibrate", folder, stored / "rows.csv").status == 0 and "separate run" in load_model(folder).notes_[-1]


def test_the_committed_comparison_opens_and_reproduces(cli):
    folder = FIXTURES.parents[1] / "results/small"
    assert len(load_results(folder).trials) == 80
    done = cli("reproduce", folder)
    assert done.status == 0, done.err
