"""Merging equal rows, in an order that depends on the rows' values alone."""

from dataclasses import dataclass

import numpy as np

from svdd_opt.simd import brief, compiled


@compiled
def _hash_rows(bits: np.ndarray, negative: np.ndarray, keys: np.ndarray) -> None:
    for row in range(bits.shape[0]):
        key = np.uint64(1 + negative[row])
        for feature in range(bits.shape[1]):
            key = (key ^ bits[row, feature]) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
        keys[row] = key * np.uint64(0xBF58476D1CE4E5B9)


@compiled
def _number_groups(
    X: np.ndarray, negative: np.ndarray, keys: np.ndarray, order: np.ndarray, members: np.ndarray, leaders: np.ndarray
) -> int:
    count = 0
    for row in order:
        leader = leaders[count - 1] if count else row
        same = count > 0 and keys[row] == keys[leader] and negative[row] == negative[leader]
        for feature in range(X.shape[1] if same else 0):
            same &= X[row, feature] == X[leader, feature]
        if not same:
            leaders[count] = row
            count += 1
        members[row] = count - 1
    return count


@brief
def _share(members: np.ndarray, alpha: np.ndarray, limits: np.ndarray, left: np.ndarray, shares: np.ndarray) -> None:
    for row, group in enumerate(members):
        size = abs(left[group])
        # A rest that is only rounding goes with the row before it.
        if size - limits[row] > 1e-12 * abs(alpha[group]):
            size = limits[row]
        shares[row] = size if alpha[group] > 0 else -size
        left[group] -= shares[row]


@dataclass(frozen=True)
class Groups:
    """Groups of equal rows: `members` has each row's group, and `leaders` one row of each group."""

    members: np.ndarray
    leaders: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, negative: np.ndarray) -> "Groups":
        """Sort by a hash: equal rows meet, any prefix is a random sample, and the order of X does not matter."""
        keys, members, leaders = np.empty(len(X), np.uint64), np.empty(len(X), np.intp), np.empty(len(X), np.intp)
        _hash_rows(X.view(np.uint64), negative, keys)
        return cls(members, leaders[: _number_groups(X, negative, keys, keys.argsort(), members, leaders)])

    @classmethod
    def singles(cls, count: int) -> "Groups":
        """Every row alone, shuffled: for rows that cannot be compared."""
        leaders = np.random.default_rng(0).permutation(count)
        return cls(leaders.argsort(), leaders)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum a value per row into a value per group."""
        return np.bincount(self.members, values)

    def share(self, alpha: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Split each group's multiplier over as few of its rows as their `limits` allow."""
        shares = np.empty(len(limits))
        _share(self.members, alpha, limits, alpha.copy(), shares)
        return shares
