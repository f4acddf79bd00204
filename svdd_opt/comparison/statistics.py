"""Significance across data sets: Friedman's test, then Wilcoxon's signed ranks with Holm's correction."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05
_DIGITS = 9  # scores that agree this far are tied; means of equal numbers differ by rounding


@dataclass(frozen=True)
class Verdict:
    score: str  # "test" or "validation"
    unit: str  # what one row of the tested table is
    count: int
    mean_ranks: pd.Series  # 1 is best
    friedman_p: float | None  # None with fewer than three optimizers
    # first (the focus, or else the better), second, median_difference, wins, ties, losses, p, p_holm, significant,
    # and first_leads, which only a focus can make false
    pairs: pd.DataFrame
    focus: str | None = None  # only its pairs are tested
    subject: str = "optimizer"  # what is compared

    @property
    def needed(self) -> int:
        """The fewest rows on which any pair could be significant: the least p-value on n rows is 2 / 2^n."""
        return math.floor(math.log2(2 * max(len(self.pairs), 1) / ALPHA)) + 1

    @property
    def sentence(self) -> str:
        if self.pairs.empty:
            return f"With one {self.subject} there is nothing to compare."
        scope = f"{self.score} score over {self.count} {self.unit}"
        friedman = "too few for Friedman's test" if self.friedman_p is None else f"Friedman p = {self.friedman_p:.2g}"
        beaten: dict[str, list[str]] = {}
        for pair in self.pairs[self.pairs["significant"]].itertuples():
            winner, loser = (pair.first, pair.second) if pair.first_leads else (pair.second, pair.first)
            beaten.setdefault(str(winner), []).append(str(loser))
        pair_words = "pair" if self.focus is None else f"pair with {self.focus}"
        if beaten:
            claims = "; ".join(f"{winner} beats {_in_words(losers)}" for winner, losers in beaten.items())
            rest = "" if self.pairs["significant"].all() else f"; no other {pair_words} differs significantly"
            return f"In {scope}, {claims}{rest} ({friedman}; Wilcoxon-Holm p < {ALPHA})."
        reason = f"least Wilcoxon-Holm p = {self.pairs['p_holm'].min():.2g}"
        if self.count < self.needed:
            reason = f"too few to tell: {len(self.pairs)} pairwise test(s) need at least {self.needed} of them"
        if self.friedman_p is not None and self.friedman_p < ALPHA:
            return (
                f"In {scope}, the {self.subject}s differ ({friedman}) and {self.mean_ranks.index[0]} has the best mean "
                f"rank, but no single {pair_words} differs significantly ({reason})."
            )
        return f"No significant difference between the {self.subject}s in {scope} ({friedman}; {reason})."


def _in_words(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _wilcoxon(differences: np.ndarray) -> float:
    """Two-sided, without the zeros. Exact with tied ranks too, where SciPy's test turns to an approximation."""
    differences = differences[differences != 0]
    doubled_ranks = (2 * stats.rankdata(np.abs(differences))).astype(int)
    if len(differences) > 200:
        return float(stats.wilcoxon(differences).pvalue)
    chances = np.zeros(doubled_ranks.sum() + 1)  # of each rank sum, if every sign is a coin toss
    chances[0] = 1.0
    for rank in doubled_ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller_sum = min(doubled_ranks[differences > 0].sum(), doubled_ranks[differences < 0].sum())
    return min(1.0, 2 * float(chances[: smaller_sum + 1].sum()))


def tally(differences: np.ndarray) -> list[int]:
    """Wins, ties and losses."""
    signs = np.sign(differences.round(_DIGITS))
    return [int((signs == sign).sum()) for sign in (1, 0, -1)]


def judge(table: pd.DataFrame, score: str = "test", focus: str | None = None, subject: str = "optimizer") -> Verdict:
    """Test a table with a column per optimizer and a row per data set (or per seed). Higher scores are better."""
    table = table.round(_DIGITS)
    mean_ranks = table.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    friedman_p = None
    if table.shape[1] > 2:
        all_tied = (table.nunique(axis=1) == 1).all()
        friedman_p = 1.0 if all_tied or len(table) < 2 else float(stats.friedmanchisquare(*table.to_numpy().T).pvalue)
    rows, leads = [], []
    rivals = [(focus, name) for name in mean_ranks.index if name != focus]
    for first, second in combinations(mean_ranks.index, 2) if focus is None else rivals:
        differences = (table[first] - table[second]).to_numpy().round(_DIGITS)
        behind = (np.sign(differences) * stats.rankdata(np.abs(differences))).sum() < 0  # by this pair's own test
        if behind and focus is None:
            first, second, differences = second, first, -differences
        leads.append(focus is None or not behind)
        rows.append([first, second, float(np.median(differences)), *tally(differences), _wilcoxon(differences)])
    pairs = pd.DataFrame(rows, columns=["first", "second", "median_difference", "wins", "ties", "losses", "p"])
    pairs["p_holm"] = holm(pairs["p"].to_numpy(float))
    pairs["significant"] = (pairs["p_holm"] < ALPHA) & (friedman_p is None or friedman_p < ALPHA)
    pairs["first_leads"] = np.array(leads, dtype=bool)
    unit = "paired seed(s) on this one data set" if table.index.name == "seed" else "data sets"
    return Verdict(score, unit, len(table), mean_ranks, friedman_p, pairs, focus, subject)
