"""One suite for every optimizer."""

import math
import subprocess
import sys

import numpy as np
import optuna
import pytest

from svdd_opt.search import Choice, Float, Int, Mismatch, SearchSpace, Study, optuna_sampler
from svdd_opt.search.optimizers import optimizer_names

ADAPTED = optuna_sampler(lambda seed: optuna.samplers.NSGAIISampler(population_size=8, seed=seed))
AT_FULL_SIZE = [name for name in optimizer_names() if name != "halving"]  # test_fidelity.py has that one
pytestmark = pytest.mark.parametrize("optimizer", [*AT_FULL_SIZE, pytest.param(ADAPTED, id="optuna_sampler")])
BLIND = ("random", "grid")
SPACE = SearchSpace(
    gamma=Float(1e-3, 1e3, log=True),
    kernel=Choice(["gaussian", "polynomial", None]),
    degree=Int(1, 7, when={"kernel": "polynomial"}),
    shift=Float(-1, 1),
)
BATCH_OPTION = {"pso": "swarm_size"} | dict.fromkeys(["ga", "cmaes", "de", "nsga2"], "population_size")


def bowl(params):
    return math.log10(params["gamma"]) ** 2 + params["shift"] ** 2 + abs(params.get("degree", 9) - 3) / 6


def distinct(study):
    return len({str(trial.params) for trial in study.trials})


def test_proposals_cover_the_space_and_respect_it(optimizer):
    trials = [trial for seed in range(4) for trial in Study(bowl, SPACE, optimizer, seed).run(60).trials]
    for params in (trial.params for trial in trials):
        assert 1e-3 <= params["gamma"] <= 1e3 and -1 <= params["shift"] <= 1
        assert ("degree" in params) == (params["kernel"] == "polynomial")
    assert {trial.params["kernel"] for trial in trials} == {"gaussian", "polynomial", None}
    degrees = {trial.params["degree"] for trial in trials if "degree" in trial.params}
    assert len(degrees) > 3 and degrees <= set(range(1, 8)) and all(type(degree) is int for degree in degrees)


@pytest.mark.parametrize("space", [{"x": Choice([len])}, {"x": Int(2, 2)}, {"x": Float(1, 1)}, {"x": [(1, 2), [3]]}])
def test_degenerate_spaces_use_the_whole_budget(optimizer, space):
    study = Study(lambda params: 0.0, space, optimizer).run(40)
    assert [trial.error for trial in study.trials] == [None] * (distinct(study) if optimizer == "grid" else 40)


def test_no_repeat_is_computed_and_a_grid_has_none(optimizer):
    calls, space = [], {"a": Int(1, 6), "b": list("uvwxyz")}
    study = Study(lambda params: calls.append(params) or params["a"], space, optimizer).run(36)
    assert len(study.trials) == 36 and all(trial.loss == trial.params["a"] for trial in study.trials)
    assert len(calls) == distinct(study) and (len(calls) == 36) == (optimizer == "grid")


def test_three_hundred_dimensions(optimizer):
    space = {f"w{number}": Float(0.01, 10, log=True) for number in range(300)}
    assert distinct(Study(lambda params: sum(params.values()), space, optimizer).run(11)) > 8


@pytest.mark.parametrize("batch", [None, 6])
@pytest.mark.parametrize("stop", [5, 23])
def test_a_resumed_study_equals_an_uninterrupted_one(optimizer, batch, stop, tmp_path):
    calls = []

    def counted(params):
        calls.append(params)
        return bowl(params)

    options = {BATCH_OPTION.get(optimizer, "batch_size"): batch} if batch else {}
    Study(counted, SPACE, optimizer, 3, tmp_path, options).run(stop)
    resumed = Study(counted, SPACE, optimizer, 3, tmp_path, options).run(2 * stop)
    assert len(resumed.trials) == 2 * stop and len(calls) == distinct(resumed)
    assert resumed.trials == Study(bowl, SPACE, optimizer, 3, options=options).run(2 * stop).trials
    assert resumed.trials == Study(bowl, SPACE, optimizer, 3, options=options).run(stop).run(2 * stop).trials
    assert resumed.trials != Study(bowl, SPACE, optimizer, 4, options=options).run(2 * stop).trials
    assert resumed.reproduce() == 2 * stop


def test_the_budget_is_exact_inside_a_generation(optimizer):
    seen = []
    options = {BATCH_OPTION.get(optimizer, "batch_size"): 12}
    study = Study(lambda params: seen.append(bowl(params)) or seen[-1], SPACE, optimizer, **options).run(50)
    assert [trial.number for trial in study.trials] == list(range(50)) and len(seen) == distinct(study)
    assert study.best.loss == min(seen)


def test_failures_are_recorded_and_avoided(optimizer):
    def fragile(params):
        if params["shift"] > 0.5:
            raise ArithmeticError("too far right")
        return math.nan if params["shift"] > 0 else (params["shift"] + 0.6) ** 2

    trials = [trial for seed in range(3) for trial in Study(fragile, SPACE, optimizer, seed).run(80).trials]
    assert all((trial.error is not None) == (trial.params["shift"] > 0) == (trial.loss == math.inf) for trial in trials)
    assert {trial.error for trial in trials} == {None, "ArithmeticError: too far right", "The loss is nan."}
    late_failures = np.mean([trial.error is not None for trial in trials if trial.number >= 40])
    assert late_failures < (0.7 if optimizer in BLIND else 0.25)


def test_a_study_of_failures_alone_ends_and_says_why(optimizer):
    study = Study(lambda params: 1 / 0, SPACE, optimizer).run(25)
    with pytest.raises(ValueError, match=r"Every trial failed.*division by zero"):
        _ = study.best


def test_it_finds_the_bottom_of_a_bowl(optimizer):
    best = np.median([Study(bowl, SPACE, optimizer, seed).run(120).best.loss for seed in range(5)])
    assert best < (0.8 if optimizer in BLIND else 0.2)


def test_starting_points_come_first_and_the_study_still_resumes(optimizer, tmp_path):
    starts = [{"gamma": 2.0, "kernel": "polynomial", "degree": 3, "shift": 0.1}, {"kernel": None}]
    Study(bowl, SPACE, optimizer, path=tmp_path, start_from=starts).run(1).run(17)
    study = Study(bowl, SPACE, optimizer, path=tmp_path, start_from=starts).run(40)
    assert study.trials[0].params == starts[0]
    assert study.trials[1].params == {"gamma": pytest.approx(1), "kernel": None, "shift": 0}
    assert study.trials == Study(bowl, SPACE, optimizer, start_from=starts).run(40).trials
    assert study.reproduce() == 40
    with pytest.raises(Mismatch, match="start_from"):
        Study(bowl, SPACE, optimizer, path=tmp_path)


def test_the_search_goes_on_near_a_good_start(optimizer):
    space = {name: Float(0, 1) for name in "abcdef"}

    def later_losses(**start):
        studies = (
            Study(lambda params: sum((x - 0.9) ** 2 for x in params.values()), space, optimizer, seed, **start).run(45)
            for seed in range(4)
        )
        return np.mean([trial.loss for study in studies for trial in study.trials[20:]])

    gain = later_losses() / later_losses(start_from=dict.fromkeys(space, 0.88))
    assert 0.85 < gain < 1.15 if optimizer in BLIND else gain > 1.15


def test_importances_find_the_parameter_that_matters(optimizer):
    space = {"idle": Float(0, 1), "vital": Float(0, 1), "kind": ["a", "b"], "n": Int(1, 9, when={"kind": "b"})}
    study = Study(lambda params: (params["vital"] - 0.3) ** 2 + 0.001 * params["idle"], space, optimizer).run(50)
    shares = study.importances()
    assert set(shares.index) == set(space) and shares.sum() == pytest.approx(1)
    assert shares.index[0] == "vital" and shares["vital"] > 0.6


def test_a_misspelt_option_is_named(optimizer):
    with pytest.raises(ValueError, match="Unknown optimizer option 'swam'"):
        Study(bowl, SPACE, optimizer, swam=3)


def test_the_host_is_left_alone(optimizer, tmp_path):
    chosen = "optuna_sampler(lambda seed: __import__('optuna').samplers.RandomSampler(seed))"
    program = f"""
import logging, random, sys, numpy
handler = logging.FileHandler(sys.argv[1], mode="w")
logging.basicConfig(handlers=[handler], level=logging.ERROR)
states = lambda: (random.getstate(), numpy.random.get_state()[1].tolist(), numpy.random.get_state()[2])
before = states()
from svdd_opt.search import Float, Study, optuna_sampler
Study(lambda params: params["x"], {{"x": Float(0, 1)}}, {chosen if optimizer is ADAPTED else repr(optimizer)}).run(30)
logging.error("still logging")
assert states() == before and logging.root.handlers == [handler] and logging.root.level == logging.ERROR
"""
    done = subprocess.run([sys.executable, "-c", program, "host.log"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"host.log": "ERROR:root:still logging\n"}
