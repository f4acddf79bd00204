"""Merging equal rows, in an order that depends on the rows' values alone."""

from dataclasses import dataclass

import numpy as np

from svdd_opt.simd import compiled


@compiled
def _hash_rows(bits: np.ndarray, negative: np.ndarray, keys: np.ndarray) -> None:
    for row in range(bits.shape[0]):
        key = np.uint64(1 + negative[row])
        for feature in range(bits.shape[1]):
            key = (key ^ bits[row, feature]) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
        keys[row] = key * np.uint64(0xBF58476D1CE4E5B9)


@dataclass(frozen=True)
class Groups:
    """Groups of equal rows. `order` lists the rows group by group, and `starts` says where each group begins."""

    order: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, negative: np.ndarray) -> "Groups":
        """Sort by a hash: equal rows meet, any prefix is a random sample, and the order of X does not matter."""
        keys = np.empty(len(X), dtype=np.uint64)
        _hash_rows(X.view(np.uint64), negative, keys)
        order = keys.argsort()
        repeats = np.flatnonzero(np.diff(keys[order]) == 0) + 1
        first = np.ones(len(X), dtype=bool)
        if len(repeats):
            order = keys.argsort(kind="stable")
            these, previous = order[repeats], order[repeats - 1]
            first[repeats] = (X[these] != X[previous]).any(axis=1) | (negative[these] != negative[previous])
        return cls(order, first.nonzero()[0])

    @classmethod
    def singles(cls, count: int) -> "Groups":
        """Every row alone, shuffled: for rows that cannot be compared."""
        return cls(np.random.default_rng(0).permutation(count), np.arange(count))

    @property
    def leaders(self) -> np.ndarray:
        return self.order[self.starts]

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum a value per row into a value per group."""
        ordered = values[self.order]
        return ordered if len(self.starts) == len(ordered) else np.add.reduceat(ordered, self.starts)

    def repeat(self, values: np.ndarray) -> np.ndarray:
        """Give each row its group's value."""
        result = np.empty(len(self.order))
        merged = len(self.starts) < len(result)
        result[self.order] = np.repeat(values, np.diff(self.starts, append=len(result))) if merged else values
        return result

    def share(self, alpha: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Split each group's multiplier over as few of its rows as their `limits` allow."""
        whole = self.repeat(alpha)
        if len(self.starts) == len(self.order):
            return whole
        before = np.empty(len(limits))
        before[self.order] = np.cumsum(limits[self.order]) - limits[self.order]
        left = np.abs(whole) - (before - self.repeat(before[self.leaders]))
        shares = np.where(left > 1e-9 * np.abs(whole), np.minimum(left, limits), 0.0)
        # The running sum above is rounded; scaling makes each group add up again.
        totals = self.total(shares)
        return shares * self.repeat(alpha / np.where(totals > 0, totals, 1.0))
