"""Trials on a share of the rows, and the optimizer that spends its budget on them."""

from collections import Counter

import numpy as np
import pytest

from svdd_opt.search import Float, Mismatch, Study, connect
from svdd_opt.search.journal import read_study

SPACE = {"x": Float(-1, 1), "y": Float(-1, 1)}


def flattering(params, fidelity=1.0):
    """Small trials have the lowest losses, so that one would win if it could."""
    return (params["x"] - 0.4) ** 2 + params["y"] ** 2 + fidelity


def test_a_round_costs_ten_and_promotes_the_best():
    study = Study(flattering, SPACE, "halving").run(10)
    assert Counter(round(1 / trial.fidelity) for trial in study.trials) == {9: 45, 3: 9, 1: 2}
    ranked = [trial.params for trial in sorted(study.trials[:45], key=lambda trial: trial.loss)]
    assert [trial.params for trial in study.trials[45:]] == ranked[:9] + ranked[:2]
    assert study.best.fidelity == 1 and study.best.loss < 1.05 and study.front == [study.best]
    assert study.to_frame()["fidelity"].sum() == pytest.approx(10)


@pytest.mark.parametrize("options", [{}, {"candidates": 7, "least_share": 0.3, "rungs": 2, "batch_size": 4}])
def test_it_resumes_reproduces_and_never_overspends(options, tmp_path):
    def study(path=None):
        return Study(flattering, SPACE, "halving", 2, path, options, start_from={"x": 0.0})

    study(tmp_path).run(13).run(23, timeout=0)
    resumed = study(tmp_path).run(23)
    assert resumed.trials == study().run(23).trials and resumed.reproduce() == len(resumed.trials)
    assert 22 < sum(trial.fidelity for trial in read_study(tmp_path).trials) <= 23 + 1e-6
    assert resumed.exhausted and not resumed.finished_early
    assert study(tmp_path).run(13).trials == study().run(13).trials
    full = [str(trial.params) for trial in resumed.trials if trial.fidelity == 1]
    assert len(set(full)) == len(full) > 4


def test_workers_give_the_same_trials():
    def objective(params, fidelity=1.0):
        return params["x"] ** 2 / fidelity

    options = {"candidates": 8, "batch_size": 4}
    with connect(workers=1) as client:
        spread = Study(objective, SPACE, "halving", **options).run(5, client=client)
    assert spread.trials == Study(objective, SPACE, "halving", **options).run(5).trials


def test_an_own_optimizer_pays_for_each_share_and_a_repeat_is_one_at_the_same_share():
    calls = []

    def objective(params, fidelity=1.0):
        calls.append(fidelity)
        return fidelity

    def mine(space, evaluate, seed):
        for share in (0.5, 1, 0.5, 0.25, 1):
            evaluate([space.decode(np.zeros(2))], share)

    study = Study(objective, SPACE, mine).run(3)
    assert [trial.loss for trial in study.trials] == [0.5, 1, 0.5, 0.25] and calls == [0.5, 1, 0.25]
    assert not study.finished_early and study.reproduce() == 4
    study.objective = lambda params, fidelity=1.0: 1.0
    with pytest.raises(Mismatch, match="Trial 0"):
        study.reproduce()


def test_what_cannot_work_is_refused(tmp_path):
    with pytest.raises(ValueError, match="budget of at least 9"):
        Study(flattering, SPACE, "halving").run(8)
    with pytest.raises(ValueError, match=r"objective\(params, fidelity=1.0\)"):
        Study(lambda params: 0.0, SPACE, "halving", path=tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="share of the rows"):
        Study(lambda params: 0.0, SPACE, lambda space, evaluate, seed: evaluate([{"x": 0}], 0.5)).run(1)
    with pytest.raises(ValueError, match="minimises one loss"):
        Study(lambda params, fidelity=1.0: (0, 1), SPACE, "halving").run(10)


def test_a_tiny_space_and_failures_end():
    study = Study(lambda params, fidelity=1.0: 1 / params["n"], {"n": [0, 1, 2]}, "halving").run(25)
    assert study.best.params == {"n": 2} and study.best.fidelity == 1
