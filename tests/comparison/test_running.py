import time

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from svdd_opt import SVDD, with_preprocessing
from svdd_opt.comparison import compare, load_results, reproduce_comparison
from svdd_opt.comparison.curves import Curves
from svdd_opt.data import make_banana
from svdd_opt.reporting.comparison_words import heading, headline
from svdd_opt.search import Mismatch

SMALL = {"datasets": ["banana"], "budget": 12, "seeds": 2, "optimizers": ["pso", "random"]}


def diagonal(space, evaluate, seed, step=0.37):
    for number in range(10**6):
        evaluate([space.decode([number * step % 1] * len(space))])


def untimed(results):
    return results.trials.drop(columns=["seconds", "overhead"])


def test_budgets_are_equal_seeds_paired_and_the_test_rows_untouched():
    twice = [{"name": "pso", "title": f"pso {size}", "options": {"swarm_size": size}} for size in (3, 5)]
    results = compare(SMALL | {"optimizers": twice}, optimizers={"Mine": diagonal})
    assert results.optimizers == ["pso 3", "pso 5", "Mine"]
    assert results.trials.groupby(["optimizer", "seed"]).size().tolist() == [12] * 6
    firsts = results.trials.query("number == 0 and optimizer != 'Mine'")
    assert firsts.groupby("seed")["loss"].nunique().tolist() == [1, 1]  # the same first point on the same folds

    row = results.scores.query("optimizer == 'pso 5' and seed == 1").iloc[0]
    assert row["validation"] == 1 - results.trials.query("optimizer == 'pso 5' and seed == 1")["loss"].min()
    X, y = make_banana()
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=1, stratify=y)
    model = with_preprocessing(SVDD(**row["params"]), unit_variance=True).fit(X[y == 1])
    assert row["test"] == pytest.approx(roc_auc_score(y_test, model.decision_function(X_test)), abs=1e-3)


def test_a_rerun_resumes_and_extends(tmp_path):
    compare(SMALL | {"budget": 5, "seeds": 1}, tmp_path)
    journal = tmp_path / "studies/banana/svdd/pso/seed-0/trials.jsonl"
    before = journal.read_bytes()
    assert untimed(compare(SMALL, tmp_path)).equals(untimed(compare(SMALL)))
    assert journal.read_bytes().startswith(before) and len(load_results(tmp_path).trials) == 48
    with pytest.raises(Mismatch, match=r"objective\.data"):
        compare(SMALL | {"test_share": 0.4}, tmp_path)
    with pytest.raises(ValueError, match="holds another comparison"):
        compare(SMALL | {"datasets": ["circle"]}, tmp_path)
    assert reproduce_comparison(tmp_path) == 48


def test_every_model_and_both_objectives_on_a_users_file(plant, tmp_path):
    plant(200, 30).to_excel(tmp_path / "plant.xlsx")
    labelled = {"file": str(tmp_path / "plant.xlsx"), "label": "state"}
    models = ["one_class_svm", "linear_svm", {"negatives": True, "params": {"kernel": "gaussian+linear"}}]
    results = compare(SMALL | {"datasets": [labelled], "models": models})
    assert results.scores["test"].min() > 0.95 and not results.scores["failed"].any()
    free = SMALL | {"objective": {"kind": "label-free"}}
    plant(200, 18).to_excel(tmp_path / "plant.xlsx")  # a tenth of the rows would be an operating mode
    assert compare(free | {"datasets": [labelled]}).scores["test"].median() > 0.9
    unlabelled = compare(free | {"datasets": [{"file": labelled["file"]}]})
    assert unlabelled.scores["test"].isna().all() and "validation score" in unlabelled.verdict().sentence


def test_a_time_limit_ends_studies_and_holds_over_reruns(tmp_path):
    def slow(space, evaluate, seed):
        while True:
            time.sleep(0.02)
            evaluate([space.decode([0.5, 0.5])])

    experiment = SMALL | {"budget": 500, "time_limit": 0.1, "optimizers": ["slow"]}
    counts = [len(compare(experiment, tmp_path, optimizers={"slow": slow}).trials) for _ in range(2)]
    assert 2 <= counts[0] == counts[1] <= 12 and reproduce_comparison(tmp_path, optimizers={"slow": slow}) == counts[0]
    results = load_results(tmp_path)
    assert f"{results.scores['trials'].max()} calls each" in heading(results) and "time limit" in headline(results)


def test_curves_by_hand():
    results = compare(SMALL | {"budget": 3, "seeds": 1})
    results.trials["loss"] = [np.inf, 0.3, 0.1, 0.9, 0.5, 0.3]
    curves = Curves.of(results)  # the best known loss is 0.1, and the median random draw 0.5
    np.testing.assert_allclose(curves.regret[0], [[1, 0.5, 0], [1, 1, 0.5]])
    assert curves.ranks()[0].tolist() == [[1.5, 1, 1], [1.5, 2, 2]]
    assert curves.targets_reached()[0, 0].tolist() == [0, 1 / 6, 1]
    assert curves.calls_to_match_baseline()["median_calls_per_run"].tolist() == [2, 3]


def test_cardio(real_data):
    real_data("adbench/cardio.npz")
    summary = compare({"datasets": ["cardio"], "budget": 20, "seeds": 1}).summary()
    assert len(summary) == 5 and summary["test"].min() > 0.9
