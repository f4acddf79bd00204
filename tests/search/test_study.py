import json
import time
from tempfile import TemporaryDirectory

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import differential_evolution

from svdd_opt.search import Float, Int, MemoryStore, Mismatch, Study, optuna_sampler
from svdd_opt.search.journal import read_study

SPACE = {"x": Float(-1, 1), "tag": ["a\nb", "ü"]}


def square(params):
    if params["x"] > 0.8:
        raise ValueError("line\nbreak")
    return params["x"] ** 2


def stored(folder, optimizer="pso", count=15):
    Study(square, SPACE, optimizer, path=folder).run(count)
    return folder / "trials.jsonl"


def change(path, line, edit):
    lines = [json.loads(text) for text in path.read_text().splitlines()]
    edit(lines[line])
    path.write_text("".join(json.dumps(fields) + "\n" for fields in lines))


def test_the_journal_is_a_header_and_a_line_per_trial(tmp_path):
    header, *lines = map(json.loads, stored(tmp_path).read_text().splitlines())
    assert (header["version"], header["settings"]["optimizer"], header["settings"]["seed"]) == (2, "pso", 0)
    assert "swarm_size" in header["settings"]["options"] and "pyswarms" in header["libraries"]
    assert [line["number"] for line in lines] == list(range(15))
    assert all({"params", "loss", "error", "seconds"} <= line.keys() for line in lines)


@given(st.floats(0, 1), st.sampled_from(["pso", "ga", "random"]))
def test_a_journal_cut_at_any_byte_resumes_to_the_same_trials(tmp_path, share, optimizer):
    with TemporaryDirectory() as name:
        path = stored(type(tmp_path)(name), optimizer)
        whole, content = Study(square, SPACE, optimizer, path=name).trials, path.read_bytes()
        kept = content[: int(share * len(content))]
        path.write_bytes(kept)
        assert Study(square, SPACE, optimizer, path=name).run(15).trials == whole
        assert path.read_bytes().startswith(kept[: kept.rfind(b"\n") + 1])
        assert Study(square, SPACE, optimizer, path=name).trials == whole


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed is 0 in the record and 1 now"),
        ({"optimizer": "ga"}, "optimizer is 'pso'"),
        ({"swarm_size": 3}, r"options\.swarm_size"),
        ({"space": SPACE | {"x": Float(-1, 2)}}, r"space\.x\.high is 1\.0 in the record and 2\.0 now"),
        ({"space": dict(reversed(SPACE.items()))}, "space order"),
        ({"objective": abs}, "objective is 'square'"),
    ],
)
def test_changed_settings_are_shown_and_nothing_is_written(tmp_path, changes, message):
    before = stored(tmp_path).read_bytes()
    with pytest.raises(Mismatch, match=message):
        Study(**{"objective": square, "space": SPACE, "optimizer": "pso", "path": tmp_path} | changes).run(20)
    assert (tmp_path / "trials.jsonl").read_bytes() == before


@pytest.mark.parametrize("optimizer", ["tpe", "pso"])
def test_reproduce_finds_a_changed_loss_and_a_changed_parameter(tmp_path, optimizer):
    path = stored(tmp_path, optimizer)
    trial = next(trial for trial in Study(square, SPACE, optimizer, path=tmp_path).trials[11:] if not trial.error)
    change(path, trial.number + 1, lambda line: line.update(loss=trial.loss + 1e-3))
    with pytest.raises(Mismatch, match=f"Trial {trial.number}: the loss"):
        Study(square, SPACE, optimizer, path=tmp_path).reproduce()
    other_tag = next(tag for tag in SPACE["tag"] if tag != trial.params["tag"])
    change(path, trial.number + 1, lambda line: line.update(loss=trial.loss, params=trial.params | {"tag": other_tag}))
    with pytest.raises(Mismatch, match=rf"Trial {trial.number}: the optimizer proposes.*params\.tag"):
        Study(square, SPACE, optimizer, path=tmp_path).reproduce()


def test_newer_damaged_and_foreign_journals_are_refused_and_kept(tmp_path):
    path = stored(tmp_path)
    whole = path.read_text()
    for content, message in [
        (whole.replace('"version": 2', '"version": 3'), "format version 3"),
        (whole.replace('"number": 4', '"number": 9'), "Line 6 of .* is damaged"),
        (whole.replace('"settings"', '"other"'), "header of .* is damaged"),
        ("my notes", "not written by svdd_opt"),
        ('{"op_code": 0}\n', "not written by svdd_opt"),
    ]:
        path.write_text(content)
        with pytest.raises(ValueError, match=message):
            stored(tmp_path, count=20)
        assert path.read_text() == content


def test_a_second_writer_is_refused(tmp_path):
    def intrude(_):
        with pytest.raises(ValueError, match="Another run"):
            stored(tmp_path)

    assert len(Study(square, SPACE, "pso", path=tmp_path).run(3, callback=intrude).trials) == 3


def test_a_smaller_budget_shows_the_start_and_keeps_the_rest(tmp_path):
    stored(tmp_path)
    assert Study(square, SPACE, "pso", path=tmp_path).run(4).trials == Study(square, SPACE, "pso").run(4).trials
    assert len(Study(square, SPACE, "pso", path=tmp_path).to_frame()) == 15


def test_a_time_limit_ends_a_study_early():
    assert 1 <= len(Study(lambda params: time.sleep(0.02) or 0, SPACE, "random").run(1000, timeout=0.1).trials) <= 6


def test_an_optimizer_of_your_own_is_held_to_the_rules():
    def line(space, evaluate, seed, steps=5):
        evaluate([space.decode([step / steps, 0]) for step in range(steps)])

    assert Study(square, SPACE, line, steps=4).run(3).best.params["x"] == 0
    with pytest.raises(ValueError, match="returned without a trial"):
        Study(square, SPACE, line, steps=0).run(6)
    with pytest.raises(ValueError, match=r"x must be.*at most 1"):
        Study(square, SPACE, lambda space, evaluate, seed: evaluate([{"x": 2.0}])).run(1)
    with pytest.raises(ValueError, match="from 1 to 100,000"):
        Study(square, SPACE).run(10**9)


def scipy_de(space, evaluate, seed):
    differential_evolution(lambda x: 1 + evaluate([space.decode(x)])[0], [(0, 1)] * len(space), popsize=4, rng=seed)


def test_an_optimizer_may_finish_early(tmp_path):
    study = Study(square, SPACE, scipy_de, path=tmp_path).run(5000)
    again = Study(square, SPACE, scipy_de, path=tmp_path).run(9000)
    assert study.finished_early and again.finished_early and not Study(square, SPACE, scipy_de).run(5).finished_early
    assert again.trials == study.trials and 8 < again.reproduce() < 500


def test_a_difference_is_not_lost_inside_an_optimizers_library():
    trials = Study(square, SPACE, scipy_de).run(5).trials
    with pytest.raises(Mismatch, match="Trial 0"):  # SciPy turns a ValueError into a message of its own
        Study(square, SPACE, scipy_de, seed=1, store=MemoryStore(trials)).run(9)


def test_an_optimizer_that_asks_for_the_budget_is_bound_to_it(tmp_path):
    def sweep(space, evaluate, seed):
        evaluate([space.decode([step / evaluate.budget, 0]) for step in range(evaluate.budget)])

    interrupted = Study(square, SPACE, sweep, path=tmp_path).run(8, timeout=0)
    assert interrupted.reproduce() == 1
    for other in (1, 9):
        with pytest.raises(Mismatch, match="planned for a budget of 8"):
            Study(square, SPACE, sweep, path=tmp_path).run(other)
    resumed = Study(square, SPACE, sweep, path=tmp_path).run(8)
    assert [trial.params["x"] for trial in resumed.trials] == [step / 4 - 1 for step in range(8)]
    assert Study(square, SPACE, sweep, store=MemoryStore(resumed.trials[:3])).reproduce() == 3


@pytest.mark.parametrize("optimizer", ["grid", optuna_sampler(lambda seed: optuna.samplers.BruteForceSampler(seed))])
def test_an_exhaustive_search_of_a_conditional_space_ends(optimizer):
    space = {"kind": ["a", "b", "c"], "n": Int(1, 7, when={"kind": "b"}), "deep": [False, True]}
    study = Study(lambda params: 0, space, optimizer).run(100)
    assert study.finished_early and len(study.trials) == len({str(trial.params) for trial in study.trials}) == 18


def test_a_grid_is_refined_or_has_the_points_asked_for():
    space = {"x": Float(1, 256, log=True)}
    visited = [round(trial.params["x"]) for trial in Study(lambda params: 0, space, "grid").run(9).trials]
    assert sorted(visited[:3]) == [1, 16, 256] and sorted(visited) == [2**power for power in range(9)]
    assert len(Study(lambda params: 0, space | {"y": Float(0, 1)}, "grid", points=4).run(99).trials) == 16


def test_a_trials_values_and_fidelity_are_read(tmp_path):
    change(stored(tmp_path), 1, lambda line: line.update(values=[0.5, 2], fidelity=0.25))
    first, second = read_study(tmp_path).trials[:2]
    assert (first.values, first.fidelity, second.values, second.fidelity) == ((0.5, 2.0), 0.25, None, 1.0)
