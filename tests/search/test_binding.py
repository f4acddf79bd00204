"""A journal binds what decides the trials: no more, and no less."""

import json
import runpy
from argparse import Namespace
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import make_scorer

from svdd_opt import SVDD, with_preprocessing
from svdd_opt.data import make_banana
from svdd_opt.search import Choice, Float, Mismatch, Study
from svdd_opt.search.fingerprint import describe
from svdd_opt.tuning import ModelObjective

SPACE = {"gamma": Float(0.1, 1)}
X, Y = make_banana(40, 20)
PROGRAM = '''
import functools
import numpy as np

TARGET = 0.5
CONFIG = {"power": 2}
ROWS = np.arange(3)
history, count, tally = [], 0, {"calls": 0}

@functools.cache
def helper(x):
    return abs(x - TARGET) ** CONFIG["power"]

class Scaled:
    def __init__(self, factor):
        self.factor, self.calls, self.seen = factor, 0, []

    def __call__(self, value):
        self.calls += 1
        self.seen.append(value)
        return self.factor * value

scaled = Scaled(3)

def objective(params, floor=0.0):
    """A bowl."""
    global count
    count += 1
    tally["calls"] += 1
    history.append(f"{params!r:>{count}}")
    if params["gamma"] > 0.9:
        floor += 1
        floor *= 2
    return scaled(helper(params["gamma"])) + floor + sum([row for row in np.sum(ROWS, keepdims=True)])

def optimizer(space, evaluate, seed):
    while True:
        evaluate([space.decode([0.25])])
'''


def study_of(text, folder):
    (folder / "mine.py").write_text(text)
    names = runpy.run_path(folder / "mine.py")
    return Study(names["objective"], SPACE, names["optimizer"], path=folder / "study")


def on_another_python(folder):
    path = folder / "study/trials.jsonl"
    header, *lines = path.read_text().splitlines(keepends=True)
    content = json.loads(header)
    for part in ("objective", "optimizer"):
        content["settings"][part]["code"] |= {"python": "3.99.0", "bytecode": "other"}
    path.write_text("".join([json.dumps(content), "\n", *lines]))


@pytest.mark.parametrize("move", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("+ floor", "- floor", "code of objective has been edited"),
        ("        floor *= 2", "    floor *= 2", "code of objective has been edited"),
        ("abs(x", "(x", "code of objective has been edited"),
        ("self.factor * value", "self.factor / value", "code of objective has been edited"),
        ("keepdims=True", "initial=True", "code of objective has been edited"),
        ("[0.25]", "[0.35]", "code of optimizer has been edited"),
        ("TARGET = 0.5", "TARGET = 0.6", "TARGET, which the code of objective reads, has changed"),
        ('"power": 2', '"power": 4', "CONFIG, which"),
        ("arange(3)", "arange(4)", "ROWS, which"),
        ("Scaled(3)", "Scaled(4)", "factor, which"),
        ("floor=0.0", "floor=1.0", "floor, which|edited"),
    ],
)
def test_an_edit_is_noticed(old, new, message, move, tmp_path):
    study_of(PROGRAM, tmp_path).run(2)
    if move:
        on_another_python(tmp_path)
    with pytest.raises(Mismatch, match=message):
        study_of(PROGRAM.replace(old, new), tmp_path)


@pytest.mark.parametrize("move", [False, True])
def test_comments_layout_and_counters_bind_nothing(move, tmp_path):
    first = study_of(PROGRAM, tmp_path).run(2)
    assert len(Study(first.objective, SPACE, first.optimizer, path=tmp_path / "study").run(3).trials) == 3
    if move:
        on_another_python(tmp_path)
    tidied = "# Mine.\n" + PROGRAM.replace("A bowl.", "A cup.").replace("scaled(helper(", "scaled(  # why\n  helper(")
    assert len(study_of(tidied + "\ndef unrelated(): pass\n", tmp_path).run(4).trials) == 4


def test_the_source_has_one_hash_under_every_python(tmp_path):
    code = study_of(PROGRAM, tmp_path).settings["objective"]["code"]
    assert code["source"] == "c09fdfdecf3830a3"


def test_code_that_was_edited_after_its_import_is_bound_as_it_ran(tmp_path):
    stale = study_of(PROGRAM, tmp_path)
    (tmp_path / "mine.py").write_text(edited := PROGRAM.replace("+ floor", "-  floor"))
    stale.run(2)
    with pytest.raises(Mismatch, match="edited"):
        study_of(edited, tmp_path)


def shifted(by):
    return lambda params: params["gamma"] + by


@pytest.mark.parametrize(
    "pair",
    [
        (lambda params: 0, lambda params: 1),
        (eval("lambda params: 0"), eval("lambda params: 1")),  # as at a prompt, where there is no source
        (shifted(1), shifted(2)),
        (partial(lambda params, by: by, by=1), partial(lambda params, by: -by, by=1)),
        [ModelObjective(SVDD(), X, Y, metric) for metric in (lambda t, s: s.min(), lambda t, s: s.max())],
        [ModelObjective(SVDD(), X, Y, make_scorer(f)) for f in (lambda t, p: p.min(), lambda t, p: p.max())],
        [ModelObjective(SVDD(kernel), X, Y) for kernel in (lambda A, B: A @ B.T, lambda A, B: 2 * A @ B.T)],
    ],
)
def test_two_lambdas_cannot_share_a_folder(pair, tmp_path):
    for count in (1, 2):
        Study(pair[0], SPACE, "random", path=tmp_path).run(count)
    with pytest.raises(Mismatch, match="the code of objective"):
        Study(pair[1], SPACE, "random", path=tmp_path)


def test_lambdas_on_one_line_have_their_own_source():
    first, second, again = (lambda x: x + 1), (lambda x: x + 2), (lambda x: x + 1)
    hashes = [describe(function)["code"]["source"] for function in (first, second, again)]
    assert hashes[0] == hashes[2] != hashes[1]


def test_a_function_among_the_choices_is_bound(tmp_path):
    Study(abs, {"f": Choice({"mine": lambda: 1})}, "random", path=tmp_path).run(1)
    with pytest.raises(Mismatch, match=r"code of choices\.f"):
        Study(abs, {"f": Choice({"mine": lambda: 2})}, "random", path=tmp_path)


def test_a_new_parameter_and_another_cache_size_strand_nothing(tmp_path):
    def study(**params):
        return Study(ModelObjective(with_preprocessing(SVDD(**params)), X, Y), SPACE, "random", path=tmp_path)

    before = study().run(2).trials
    path = tmp_path / "trials.jsonl"  # as if an earlier release had lacked two parameters, and had one more
    older = path.read_text().replace('"coef0": 0.0', '"retired": 1').replace('"batch_size": 16', "")
    assert "retired" in older and "batch_size" not in older
    path.write_text(older)
    assert study(cache_size=50).run(4).trials[:2] == before
    for changed in ({"coef0": 1.0}, {"degree": 2}):
        with pytest.raises(Mismatch, match=min(changed)):
            study(**changed)


def test_an_object_that_describes_itself_is_bound_by_that_alone(tmp_path):
    class Noisy:
        def __init__(self):
            self.token = np.random.default_rng().random()

        def __call__(self, params):
            return 0.0

        def describe(self):
            return "version 1"

    assert [len(Study(Noisy(), SPACE, "random", path=tmp_path).run(count).trials) for count in (1, 2)] == [1, 2]


def test_code_that_leads_back_to_itself(tmp_path):
    objective = ModelObjective(SVDD(), X, Y, lambda truth, scores: len(objective.splits) / 10)
    assert Study(objective, SPACE, "random", path=tmp_path).run(1).best.loss == 0.5


@dataclass
class Settings:
    shift: float
    trials: int


@pytest.mark.parametrize("settings", [Namespace, Settings, lambda **given: type("Mine", (), given)])
def test_of_a_settings_object_only_what_the_code_reads_is_bound(settings, tmp_path):
    def run(given):
        return Study(lambda params: given.shift, SPACE, "random", path=tmp_path).run(given.trials)

    run(settings(shift=1, trials=1))
    run(settings(shift=1, trials=2))
    with pytest.raises(Mismatch, match="shift, which"):
        run(settings(shift=2, trials=2))
