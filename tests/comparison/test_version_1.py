"""Studies and comparisons that 0.1.0 stored open, resume, reproduce and redraw."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from svdd_opt import SVDD, with_preprocessing
from svdd_opt.comparison import compare, load_results, reproduce_comparison
from svdd_opt.comparison.own import Own
from svdd_opt.comparison.plan import Plan
from svdd_opt.comparison.tasks import Task
from svdd_opt.data import make_banana
from svdd_opt.search import Float, Mismatch, Study
from svdd_opt.search.journal import read_study
from svdd_opt.tuning import ModelObjective


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures/studies_of_version_1", tmp_path / "copy")


def square(params):
    return params["x"] ** 2


def test_a_function_is_known_by_name_until_its_study_goes_on(stored):
    space, folder = {"x": Float(-1, 1)}, stored / "function"
    assert Study(square, space, path=folder).run(12).reproduce() == 12 and read_study(folder).version == 1
    with pytest.raises(Mismatch, match="objective is 'square'"):
        Study(lambda params: 0, space, path=folder)
    assert Study(square, space, path=folder).run(14).trials == Study(square, space).run(14).trials
    assert "code" in read_study(folder).settings["objective"]


def test_a_study_of_the_plain_svdd_keeps_its_ties_and_its_weights(stored):
    X, y = make_banana(90, 40, noise=0.35)
    weights = np.random.default_rng(0).choice([0.05, 1, 3], len(y))
    objective = ModelObjective(with_preprocessing(SVDD(cache_size=50)), X, y, cv=3, sample_weight=weights)
    for count in (8, 10, 12):
        study = Study(objective, {"gamma": Float(1, 3000, log=True)}, "random", path=stored / "svdd")
        assert study.run(count).reproduce() == count
    assert max(abs(objective(trial.params) - trial.loss) for trial in study.trials) > 0.01  # today's losses differ


@pytest.mark.parametrize(("name", "count"), [("small", 80), ("labelled", 20)])
def test_a_comparison_reproduces_to_the_bit_and_redraws(name, count, stored, cli):
    assert reproduce_comparison(stored / name, tolerance=1e-12) == count
    assert cli("report", stored / name).status == 0 and reproduce_comparison(stored / name) == count


def test_a_comparison_resumes_under_its_own_conventions(stored):
    folder = stored / "labelled"
    before = load_results(folder)
    experiment = before.experiment.model_dump() | {"budget": 7}
    again = {"name": "random", "title": "again"}
    results = compare(experiment | {"optimizers": [*experiment["optimizers"], again]}, folder)
    losses = results.trials.pivot(index=["model", "number"], columns="optimizer", values="loss")
    assert losses["again"].equals(losses["random"]) and set(before.trials["loss"]) <= set(results.trials["loss"])
    assert before.scores["detection"].isna().all() and results.scores["detection"].notna().all()
    assert "made_in" not in (folder / "comparison.json").read_text()
    for path in folder.rglob("*.csv"):
        path.unlink()
    assert reproduce_comparison(folder) == 42


def test_the_data_are_found_where_the_folder_was_made(stored, tmp_path):
    moved = shutil.move(stored / "labelled", tmp_path / "moved")
    content = json.loads((moved / "comparison.json").read_text())
    (moved / "comparison.json").write_text(json.dumps(content | {"made_in": str(stored / "labelled")}))
    assert reproduce_comparison(moved) == 20


def test_a_label_free_comparison_redraws_and_names_its_release(stored, cli):
    assert cli("report", stored / "label_free").status == 0
    assert "svdd_opt 0.1.0 made this" in cli("reproduce", stored / "label_free").err


def test_a_tie_that_only_rounding_made_is_kept(real_data):
    real_data("adbench/breastw.npz")
    own = Own()
    plan = Plan(own.added_to({"datasets": ["breastw"]}), own, began_in_version_1=True)
    params = {"gamma": 65.02734763285686, "nu": 0.6643605836324575, "scaling": "none"}
    assert plan.problem(Task("breastw", "svdd", 9)).objective(params) == pytest.approx(0.009285864822879297, abs=1e-12)
