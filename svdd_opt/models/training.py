"""The rows of a fit, in the form that the solver takes and that the fits of a search share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from svdd_opt.inputs import check_some_normal_weight
from svdd_opt.kernels import GAUSSIAN
from svdd_opt.simd import padded
from svdd_opt.solvers.duplicates import Groups
from svdd_opt.solvers.gram import BuiltInGram, Rows, Term, distance_table, take

_ODDS_GAMMA = 2.0  # over the total variance: a few negative examples give a steady density only under a wide kernel
_ODDS_ROWS = 2000  # normal ones, for their density
_MOST_LOG_ODDS = 3.0


@dataclass(frozen=True)
class Training:
    """The rows of a fit: those with weight, equal ones merged. It depends on no parameter, so fits may share it."""

    X: Rows
    kept: np.ndarray  # positions in X of the rows with weight
    groups: Groups
    row_weights: np.ndarray  # per kept row
    row_negative: np.ndarray
    rows: Rows  # from here on, per group
    weights: np.ndarray
    negative: np.ndarray
    table: np.ndarray | None = None  # if `tabulated`
    variance: float | None = None  # `total_variance`, where the rows or weights no longer give it

    @classmethod
    def of(cls, X: Rows, negative: np.ndarray, weights: np.ndarray) -> "Training":
        kept, used = weights.nonzero()[0], X
        if len(kept) < len(weights):
            used, negative, weights = X[kept], negative[kept], weights[kept]
        check_some_normal_weight(~negative)
        groups = Groups.of(used, negative) if isinstance(used, np.ndarray) else Groups.singles(len(kept))
        rows = take(used, groups.leaders)
        return cls(X, kept, groups, weights, negative, rows, groups.total(weights), negative[groups.leaders])

    def tabulated(self, others: np.ndarray) -> tuple["Training", np.ndarray]:
        """This training and other rows, with each row replaced by its position in a table of squared distances.

        Wide rows make a distance dear. A model of these positions has the same bits as one of the rows, scores the
        other positions as it would their rows, and computes no distance again.
        """
        weightless, first = np.setdiff1d(np.arange(len(self.X)), self.kept), padded(len(self.rows))
        table = distance_table(self.rows, np.vstack([others, self.X[weightless]]))
        X, later = np.empty((len(self.X), 1)), first + np.arange(len(others) + len(weightless), dtype=float)[:, None]
        X[self.kept, 0], X[weightless] = self.groups.members, later[len(others) :]
        rows, variance = X[self.kept[self.groups.leaders]], self.total_variance if self.negative.any() else None
        return replace(self, X=X, rows=rows, table=table, variance=variance), later[: len(others)]

    def part(self, chosen: np.ndarray) -> "Training":
        """The training on the rows of X under that mask. Its groups keep their order, in which a table is quick."""
        inside = chosen[self.kept]
        present, leaders, members = np.unique(self.groups.members[inside], return_index=True, return_inverse=True)
        groups, weights = Groups(members, leaders), self.row_weights[inside]
        kept = chosen.cumsum()[self.kept[inside]] - 1
        per_group = take(self.rows, present), groups.total(weights), self.negative[present]
        return Training(
            self.X[chosen], kept, groups, weights, self.row_negative[inside], *per_group, self.table, self.variance
        )

    def reweighted(self, factors: np.ndarray) -> "Training":
        """With each group's weight times its factor. The variance stays, so that gamma="scale" does."""
        weights, row_weights = self.weights * factors, self.row_weights * factors[self.groups.members]
        return replace(self, weights=weights, row_weights=row_weights, variance=self.total_variance)

    @cached_property
    def total_variance(self) -> float:
        """scikit-learn's `n_features * X.var()`, over the normal rows and with their weights."""
        if self.variance is not None:
            return self.variance
        shares = np.where(self.negative, 0.0, self.weights)
        shares /= shares.sum()
        features = self.rows.shape[1]
        with np.errstate(all="ignore"):
            if sparse.issparse(self.rows):
                mean = (self.rows.T @ shares).sum() / features
                return float((self.rows.multiply(self.rows).T @ shares).sum() - features * mean**2)
            centred = self.rows - np.einsum("i,if->", shares, self.rows) / features
            variance = float((np.einsum("if,if->i", centred, centred) * shares).sum())
        if not variance < 1e300 or (variance < 1e-300 and np.ptp(centred[~self.negative]) > 0):
            raise ValueError("The values are too large or too small to square. Rescale them, as Preprocessor does.")
        return variance

    @cached_property
    def negative_odds(self) -> np.ndarray:
        """Per group, the density of the negative examples at its place over that of the normal rows."""
        gram = BuiltInGram([Term(GAUSSIAN, _ODDS_GAMMA / (self.total_variance or 1.0))], self.table)
        negative, normal = (
            gram.log_sums(self.rows, self.rows[chosen], self.weights[chosen] / self.weights[chosen].sum())
            for chosen in (np.flatnonzero(self.negative), np.flatnonzero(~self.negative)[:_ODDS_ROWS])
        )
        # Rounded, so that another processor's last bits give the same weights.
        return np.exp(np.minimum(negative - normal, _MOST_LOG_ODDS)).astype(np.float32).astype(np.float64)
