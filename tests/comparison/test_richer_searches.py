"""Experiments with feature weights, starting points, fewer rows first and two metrics."""

import numpy as np
import pandas as pd
import pytest

from svdd_opt import load_model
from svdd_opt.comparison import compare, reproduce_comparison
from svdd_opt.comparison.curves import Curves
from svdd_opt.reporting import plot_feature_weights, plot_fronts, write_comparison_report
from svdd_opt.reporting.comparison_words import about_winner, heading
from svdd_opt.reporting.style import figure

SMALL = {"datasets": ["banana"], "seeds": 1}
PAIR = {"metric": ["roc_auc", "support_share"]}


def test_hundreds_of_weights_are_reported_by_name(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 200))).add_prefix("sensor $")
    own = {"datasets": {"wide": (X, np.where(np.arange(120) % 4, 1, -1))}}
    model = {"feature_weights": True, "start_from": {"gamma": 2.0, "weight:sensor $7": 10}}
    experiment = {"budget": 3, "seeds": 1, "optimizers": ["pso"], "models": [model]}
    results = compare(experiment, tmp_path, **own)
    first = results.trials.iloc[0]
    assert (first["param_gamma"], first["param_weight:sensor $7"]) == (2, 10)
    weights = results.feature_weights()
    assert set(weights["feature"]) == set(X) and weights["share"].sum() == pytest.approx(1)
    labels = [label.get_text() for label in plot_feature_weights(results, ax=figure().add_subplot()).get_yticklabels()]
    assert labels[0] == weights["feature"][0].replace("$", r"\$") and labels[-1] == "192 more, each"
    assert list(results.importances()) == ["gamma", "nu", "feature weights"]
    assert "What mattered" in write_comparison_report(results, tmp_path).read_text(encoding="utf-8")
    assert reproduce_comparison(tmp_path, **own) == 3

    winner = results.model()
    assert len(about_winner(results, results.row(None, None), winner)) < 400
    winner.save(tmp_path / "winner.npz")
    assert (load_model(tmp_path / "winner.npz").score_samples(X) == winner.score_samples(X)).all()


def test_halving_competes_at_equal_cost_and_wins_at_full_size(tmp_path):
    halving = {"name": "halving", "options": {"candidates": 8, "least_share": 0.25, "rungs": 2, "finalists": 1}}
    experiment = SMALL | {"budget": 4, "optimizers": [halving, "random"]}
    compare(experiment, tmp_path)
    results = compare(experiment | {"budget": 7}, tmp_path)
    trials = results.trials
    assert trials.groupby("optimizer")["fidelity"].sum().tolist() == [7, 7] and "cost of 7" in heading(results)
    full = trials[(trials["optimizer"] == "halving") & (trials["fidelity"] == 1)]["loss"].tolist()
    assert results.scores["validation"][0] == 1 - min(full) and results.scores["ended"][0] == "budget"
    curve = Curves.of(results).best[0, 0]
    assert curve[2:].tolist() == [full[0]] * 3 + [min(full)] * 2 and curve[0] >= curve[2]
    assert reproduce_comparison(tmp_path) == len(trials) == 22 + 7


def test_a_budget_that_leaves_a_remainder_still_ends_by_the_budget(tmp_path):
    halving = {"name": "halving", "options": {"candidates": 3, "least_share": 0.3, "rungs": 2, "finalists": 2}}
    results = compare(SMALL | {"budget": 2, "optimizers": [halving]}, tmp_path)
    assert results.scores["ended"][0] == "budget" and reproduce_comparison(tmp_path) == 4


def test_two_metrics_are_compared_by_hypervolume(tmp_path):
    results = compare(SMALL | {"budget": 12, "objective": PAIR}, tmp_path)
    assert results.optimizers == ["nsga2", "tpe", "random"]
    front, row = results.front(None, "tpe"), results.row(None, "tpe")
    area = np.diff(front["loss"], append=1) @ (1 - front["loss_2"])
    assert len(front) > 1 and row["validation"] == pytest.approx(area)
    assert Curves.of(results).best[0, 1, -1] == pytest.approx(1 - area)
    assert row["params"]["nu"] == front["param_nu"][(front["loss"] + front["loss_2"]).idxmin()]
    assert 1 > row["test"] >= row["roc_auc"] * (1 - row["support_share"]) - 1e-9
    assert plot_fronts(results, ax=figure().add_subplot()).lines[1].get_xdata().tolist() == front["loss"].tolist()
    page = write_comparison_report(results, tmp_path).read_text(encoding="utf-8")
    assert "hypervolume of roc_auc and support_share" in page and reproduce_comparison(tmp_path) == 36


def test_workers_give_the_same_scores():
    weights_alone = {"feature_weights": True, "params": {"gamma": 2.0, "nu": 0.1}}
    halving = {"name": "halving", "options": {"candidates": 4, "rungs": 2}}
    experiment = SMALL | {"budget": 4, "optimizers": [halving], "models": [weights_alone]}
    pd.testing.assert_frame_equal(compare(experiment, workers=1).scores, compare(experiment).scores)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": PAIR, "optimizers": ["pso"]}, "optimizer 'pso': This optimizer minimises one loss"),
        ({"objective": PAIR, "models": ["knn"]}, "needs an SVDD"),
        ({"objective": {"metric": "miss_rate"}}, "Pair it"),
        ({"objective": {"metric": ["f1", "f1"]}}, "two that differ"),
        ({"objective": {"metric": 3}}, r"objective\.metric: Input should be a valid string"),
        ({"optimizers": ["halving"], "budget": 5}, "at least 9"),
        ({"models": [{"name": "isolation_forest", "feature_weights": True}]}, "ignores the features' scales"),
        ({"models": [{"start_from": [{"gama": 1}]}]}, "start_from: Unknown parameter 'gama'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        compare(SMALL | settings, tmp_path)
    assert not list(tmp_path.iterdir())
