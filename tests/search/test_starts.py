import numpy as np
import pytest

from svdd_opt.search import Choice, Float, Int, SearchSpace, Study


def bowl(params):
    return (params["x"] - 0.3) ** 2


def test_an_earlier_study_gives_its_best_trials_that_fit_the_new_space(tmp_path):
    earlier = Study(bowl, {"x": Float(0, 1), "gone": Float(0, 1)}, "random", path=tmp_path).run(30)
    best = sorted(trial.params["x"] for trial in earlier.trials if trial.params["x"] >= 0.3)[:3]
    for source in (earlier, tmp_path, str(tmp_path)):
        study = Study(bowl, {"x": Float(0.3, 1), "new": Int(1, 5)}, "pso", start_from=source).run(4)
        assert [trial.params for trial in study.trials[:3]] == [{"x": x, "new": 3} for x in best]
    assert Study(bowl, earlier.space, start_from=[earlier.best]).run(1).best.params == earlier.best.params
    with pytest.raises(ValueError, match="no successful trial that lies in this space"):
        Study(bowl, {"x": Float(2, 3)}, start_from=earlier)


def test_a_front_gives_its_ends_and_its_middle():
    earlier = Study(lambda params: (params["n"], -params["n"]), {"n": Int(1, 9)}, "grid").run(9)
    assert Study(bowl, earlier.space, start_from=earlier).start_from == [{"n": 1}, {"n": 5}, {"n": 9}]


@pytest.mark.parametrize(
    ("start", "message"), [({"xx": 1}, "Unknown parameter 'xx'"), ({"x": 2}, "x must be"), ([0.5], "by name")]
)
def test_a_bad_start_is_named(start, message):
    with pytest.raises(ValueError, match=f"In start_from: .*{message}"):
        Study(bowl, {"x": Float(0, 1)}, start_from=start)


def test_encoding_undoes_decoding():
    space = SearchSpace(
        a=Float(1e-3, 10, log=True), b=Int(1, 50, log=True, when={"c": "long"}), c=Choice({"long": len, "no": None})
    )
    for point in np.random.default_rng(0).random((50, 3)):
        params = space.decode(point)
        assert space.decode(space.encode(params)) == params | {"a": pytest.approx(params["a"])}
