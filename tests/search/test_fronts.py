"""Several losses: the front, its hypervolume, and the optimizers that search for it."""

import math
from itertools import product

import numpy as np
import optuna
import pytest

from svdd_opt.search import Float, Mismatch, Study, hypervolume, optuna_sampler
from svdd_opt.search.export import export_to_optuna

SPACE = {name: Float(0, 1) for name in "xyz"}
ADAPTED = optuna_sampler(lambda seed: optuna.samplers.NSGAIISampler(population_size=8, seed=seed))


def trade(params):
    away = params["y"] + params["z"]
    return params["x"] + away, 1 - math.sqrt(params["x"]) + away


def test_a_front_worked_by_hand():
    losses = [(3, 3), (1, 5), (2, 3), (4, 1), (2, 3), (1, 6), (7, 0), (math.nan, 0)]
    starts = [{"n": n} for n in range(8)]
    study = Study(lambda params: losses[params["n"]], {"n": list(range(8))}, "random", start_from=starts).run(8)
    assert [trial.number for trial in study.front] == [1, 2, 3, 6] and study.best.values == (1, 5)
    # Up to (6, 6): a slab 1 wide and 1 high, one 2 by 3, and one 2 by 5. The point (7, 0) lies outside.
    assert study.hypervolume([6, 6]) == 1 + 6 + 10
    assert study.to_frame()["loss_2"].tolist() == [3, 5, 3, 1, 3, 6, 0, math.inf]
    with pytest.raises(ValueError, match="one finite number for each loss"):
        study.hypervolume([6, 6, 6])


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_the_hypervolume_counts_the_dominated_cells(width):
    cells = np.array(list(product(range(5), repeat=width)))
    for count in range(12):
        points = np.random.default_rng(count).integers(0, 7, (count, width))
        assert hypervolume(points, [5] * width) == (points <= cells[:, None]).all(axis=2).any(axis=1).sum()


@pytest.mark.parametrize("optimizer", ["nsga2", "tpe", "random", "grid", ADAPTED])
@pytest.mark.parametrize("failing", [0, 3])
def test_it_resumes_and_reproduces_even_if_the_first_trials_fail(optimizer, failing, tmp_path):
    def study(path=None):
        starts = [{"z": 1.0, "x": n / 4} for n in range(failing)]
        return Study(lambda p: trade(p) if p["z"] < 0.9 else 1 / 0, SPACE, optimizer, 1, path, start_from=starts)

    for stop in (2, 13):
        study(tmp_path).run(stop)
    resumed = study(tmp_path).run(35)
    assert resumed.trials == study().run(35).trials and resumed.reproduce() == 35
    resumed.objective = lambda p: (trade(p)[0], 9) if p["z"] < 0.9 else 1 / 0
    with pytest.raises(Mismatch, match="the loss is"):
        resumed.reproduce()


@pytest.mark.parametrize("optimizer", ["nsga2", "tpe"])
def test_they_cover_more_than_random_search(optimizer):
    def volume(name):
        return np.mean([Study(trade, SPACE, name, seed).run(120).hypervolume([1.5, 1.5]) for seed in range(3)])

    assert volume(optimizer) > volume("random") + 0.03


@pytest.mark.parametrize("optimizer", ["pso", "ga", "de", "cmaes"])
def test_optimizers_for_one_loss_refuse_before_a_trial_is_kept(optimizer):
    study = Study(trade, SPACE, optimizer)
    with pytest.raises(ValueError, match="Choose nsga2, tpe"):
        study.run(20)
    assert not study.recorded


def test_the_count_of_losses_cannot_change():
    with pytest.raises(ValueError, match=r"loss\(es\) before"):
        Study(lambda params: trade(params) if params["x"] < 0.5 else 1.0, SPACE, "random").run(20)


def test_optuna_finds_the_same_front_in_an_export(tmp_path):
    study, address = Study(trade, SPACE, "nsga2", path=tmp_path / "s").run(30), f"sqlite:///{tmp_path}/s.db"
    [name] = export_to_optuna(tmp_path / "s", address)
    theirs = optuna.load_study(study_name=name, storage=address).best_trials
    assert {tuple(trial.values) for trial in theirs} == {trial.values for trial in study.front}


def test_importances_are_for_the_loss_that_is_asked_for():
    study = Study(lambda params: (params["x"], params["z"]), SPACE, "random").run(30)
    fanova = optuna.importance.FanovaImportanceEvaluator(n_trees=4, seed=0)
    assert study.importances().index[0] == "x" and study.importances(fanova, loss=1).index[0] == "z"
    with pytest.raises(ValueError, match="losses differ"):
        Study(lambda params: 0.0, SPACE, "random").run(5).importances()
