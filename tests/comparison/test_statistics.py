import numpy as np
import pandas as pd
import pytest
from scipy import stats

from svdd_opt.comparison.statistics import judge


def test_a_table_worked_by_hand():
    # c is last on all 8 sets. a leads b on 6; its two losses are the smallest differences, with ranks 1 and 2.
    b = np.full(8, 0.5)
    verdict = judge(
        pd.DataFrame({"b": b, "a": b + np.array([-1, -2, 3, 4, 5, 6, 7, 8]) / 100, "c": b - 0.1 - np.arange(8) / 999})
    )
    assert verdict.mean_ranks.to_dict() == {"a": 10 / 8, "b": 14 / 8, "c": 3}
    # chi2 = 12 / (8 * 3 * 4) * (10^2 + 14^2 + 24^2) - 3 * 8 * 4 = 13; with two degrees of freedom p = exp(-chi2 / 2).
    assert verdict.friedman_p == pytest.approx(np.exp(-13 / 2))
    pairs = verdict.pairs.set_index(["first", "second"])
    # Five of the 256 sign patterns have a rank sum of at most 3: {}, {1}, {2}, {3}, {1, 2}.
    assert pairs["p"].to_dict() == {("a", "b"): 10 / 256, ("a", "c"): 2 / 256, ("b", "c"): 2 / 256}
    assert pairs["p_holm"].tolist() == [10 / 256, 6 / 256, 6 / 256]
    assert pairs.loc[("a", "b"), ["wins", "ties", "losses", "median_difference"]].tolist() == [6, 0, 2, 0.045]
    assert "a beats b and c; b beats c" in verdict.sentence


@pytest.mark.parametrize("seed", range(5))
def test_wilcoxon_with_ties_and_zeros_is_the_permutation_test(seed):
    differences = np.random.default_rng(seed).integers(-2, 5, 11)
    verdict = judge(pd.DataFrame({"a": differences / 10, "b": 0.0}))
    assert verdict.friedman_p is None
    assert verdict.pairs["p"][0] == pytest.approx(stats.wilcoxon(differences, method=stats.PermutationMethod()).pvalue)


@pytest.mark.parametrize("names", ["ab", "abcd"])
def test_all_ties(names):
    verdict = judge(pd.DataFrame(dict.fromkeys(names, [0.3] * 10)).assign(a=0.1 + 0.2))
    assert (
        verdict.friedman_p in (None, 1) and (verdict.pairs["p_holm"] == 1).all() and (verdict.pairs["ties"] == 10).all()
    )
    assert verdict.sentence.startswith("No significant difference")


def test_too_few_data_sets_is_said():
    table = pd.DataFrame(np.arange(4) * np.arange(1, 9)[:, None], columns=list("abcd"))
    assert judge(table).pairs["significant"].all()
    assert "need at least 8" in judge(table[:7]).sentence
    assert "nothing to compare" in judge(table[["a"]]).sentence


def test_a_focus_is_corrected_for_its_own_tests_alone():
    # On 7 sets the least p is 2/128. Holm's factor is 6 for all pairs of four, and 3 for one against the rest.
    table = pd.DataFrame(np.arange(4) * np.arange(1, 8)[:, None], columns=list("abcd"))
    verdict = judge(table, focus="c")
    assert not judge(table).pairs["significant"].any()
    assert verdict.pairs[["first", "second", "wins", "losses", "p_holm"]].to_numpy().tolist() == [
        ["c", "d", 0, 7, 6 / 128],
        ["c", "b", 7, 0, 6 / 128],
        ["c", "a", 7, 0, 6 / 128],
    ]
    assert "d beats c; c beats b and a (Friedman p = " in verdict.sentence


def test_the_verdict_gives_friedmans_result_though_no_pair_passes():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 10)) + np.arange(10) / 6).add_prefix("o")
    verdict, expected = judge(table), stats.friedmanchisquare(*table.to_numpy().T).pvalue
    assert expected < 0.05 and not verdict.pairs["significant"].any()
    assert f"the optimizers differ (Friedman p = {expected:.2g})" in verdict.sentence
    assert "Friedman p = " in judge(table[:3]).sentence
