"""Kernel matrices and kernel sums: the one door through which solvers and models reach a kernel."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from svdd_opt.checks import check_choice, check_count, check_number
from svdd_opt.kernels import CODES, LAPLACIAN_L1, LINEAR, SQUARED_DISTANCE
from svdd_opt.simd import WIDTH, line_offset, padded
from svdd_opt.solvers.sweeps import LOG_SUM, MATRIX, SUM, SYMMETRIC, apply_formula, sweeper
from svdd_opt.threads import idle_cores, thread_map

Rows = Any  # a C-ordered float64 array (n, d); for a TiledGram, whatever its function takes

MAX_DEGREE = 100
_WORK_PER_TASK = 6_000_000  # about 0.2 ms; less work costs more to share than to do
_WORK_BETWEEN_SIGNALS = 2_000_000_000  # Ctrl-C gets through only between tasks
_WORK_PER_PAIR = 12  # the formula's cost, counted in features
_TILE_VALUES = 2**21
_NO_COEFFICIENTS, _NO_TABLE = np.empty(0), np.empty((0, 0))


class Term(NamedTuple):
    """One built-in kernel with every parameter settled."""

    code: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1
    weight: float = 1.0

    @classmethod
    def checked(cls, name: str, gamma: float, coef0: float, degree: int, weight: float) -> "Term":
        return cls(
            CODES[check_choice("kernel", name, CODES)],
            check_number("gamma", gamma, at_least=0),
            check_number("coef0", coef0),
            check_count("degree", degree, 0, MAX_DEGREE),
            check_number("A kernel's weight", weight, at_least=0),
        )

    def on_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Weighted kernel values from dot products or squared distances."""
        values = np.zeros(padded(pairs.size))
        values[: pairs.size] = pairs.ravel()
        apply_formula(self.code, self.gamma, self.coef0, self.degree, values)
        return self.weight * values[: pairs.size].reshape(pairs.shape)


class Gram(Protocol):
    decays: bool  # whether the kernel is known to be positive and to fall with distance

    def block(self, A: Rows, dtype: type = np.float64, room: np.ndarray | None = None) -> np.ndarray:
        """k(A, A), its columns padded to whole lanes by finite values. It may be written to the bytes of `room`."""

    def sums(self, A: Rows, B: Rows, coefficients: np.ndarray) -> np.ndarray:
        """k(A, B) @ coefficients, without holding k(A, B)."""

    def diagonal(self, A: Rows) -> np.ndarray:
        """k(a, a) for each row."""


def _matrix_in(room: np.ndarray | None, shape: tuple[int, int], dtype: type) -> np.ndarray:
    """An empty matrix that starts on a cache line, since SMO reads whole ones; in the bytes of `room`, if they do."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    room = np.empty(size + 64, np.uint8) if room is None or len(room) < size + 64 else room
    return np.ndarray(shape, dtype, room, line_offset(room))


def _run(
    mode: int,
    term: Term,
    A: np.ndarray,
    B: np.ndarray,
    coefficients: np.ndarray = _NO_COEFFICIENTS,
    table: np.ndarray = _NO_TABLE,
    out: np.ndarray | None = None,
) -> np.ndarray:
    if A.shape[1] != B.shape[1] or (mode >= SUM and coefficients.shape != (len(B),)):  # the loops check nothing
        raise ValueError(f"Rows {A.shape}, rows {B.shape} and coefficients {coefficients.shape} do not fit together.")
    count = len(A)
    out = np.empty((1 if mode >= SUM else len(B), padded(count))) if out is None else out
    sweep = sweeper(mode, term.code, bool(table.size))
    arguments = (term.gamma, term.coef0, term.degree, A, B, coefficients, table, out)
    work = count * len(B) * (A.shape[1] + _WORK_PER_PAIR) // (2 if mode == SYMMETRIC else 1)
    if work < _WORK_PER_TASK or (work < _WORK_BETWEEN_SIGNALS and not idle_cores()):
        sweep(*arguments, 0, count)
    else:
        tasks = max(2, min(work // _WORK_PER_TASK, 16), work // _WORK_BETWEEN_SIGNALS)
        step = max(WIDTH, padded(count // tasks))
        thread_map(lambda start: sweep(*arguments, start, min(start + step, count)), range(0, count, step))
    return out


def as_rows(A: np.ndarray) -> np.ndarray:
    """The one array type that the loops are compiled for; any other would compile them again."""
    return A if A.flags.carray and A.dtype == np.float64 else np.array(A, dtype=np.float64, order="C")


def take(rows: Rows, positions: np.ndarray) -> Rows:
    return rows.take(positions, axis=0) if isinstance(rows, np.ndarray) else rows[positions]  # take is twice as fast


def pairwise(term: Term, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The matrix (len(A), len(B)) of one unweighted term."""
    return _run(MATRIX, term, as_rows(B), as_rows(A))[:, : len(B)]


def distance_table(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The squared distances from each of `rows` to each of them, and from column `padded(len(rows))` on to `others`."""
    term, first = Term(SQUARED_DISTANCE), padded(len(rows))
    shape = (len(rows), first + padded(len(others)))
    room = np.empty(first + shape[0] * shape[1])
    _run(MATRIX, term, others, rows, out=room[first:].reshape(shape))  # the same lines, from column `first` on
    return _run(SYMMETRIC, term, rows, rows, out=room[:-first].reshape(shape))


def product(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """A @ B. Unlike BLAS, it gives a row the same bits whatever the other rows and the thread count."""
    return pairwise(Term(LINEAR), A, B.T)


def _squared_norms(A: Rows) -> np.ndarray:
    return np.einsum("ij,ij->i", A, A) if isinstance(A, np.ndarray) else np.asarray(A.multiply(A).sum(axis=1)).ravel()


class BuiltInGram:
    """A weighted sum of built-in kernels on dense rows, on all cores.

    With a `distance_table`, each row is its column in that table, and second arguments must be among the table's rows.
    """

    def __init__(self, terms: Sequence[Term], table: np.ndarray | None = None) -> None:
        self.terms, self._table = terms, _NO_TABLE if table is None else table
        self.decays = all(term.code > SQUARED_DISTANCE for term in terms)

    def block(self, A: np.ndarray, dtype: type = np.float64, room: np.ndarray | None = None) -> np.ndarray:
        first, *others = self.terms
        total = _run(SYMMETRIC, first, A, A, table=self._table, out=_matrix_in(room, (len(A), padded(len(A))), dtype))
        if first.weight != 1:
            total *= first.weight
        height = max(16, 2**17 // len(A))
        for term in others:
            for start in range(0, len(A), height):  # in strips, so that a second block is never held
                strip = slice(start, start + height)
                total[strip] += term.weight * _run(MATRIX, term, A, A[strip], table=self._table)
        return total

    def sums(self, A: np.ndarray, B: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        parts = []
        for term in self.terms:
            rows, weights = B, coefficients if term.weight == 1 else term.weight * coefficients
            if term.code == LINEAR:  # the sum collapses to one row
                rows, weights = np.einsum("j,jf->f", weights, B)[None], np.ones(1)
            parts.append(_run(SUM, term, A, rows, as_rows(weights), self._table)[0, : len(A)])
        return sum(parts[1:], parts[0])

    def log_sums(self, A: np.ndarray, B: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The logarithm of `sums`, exact where they underflow. For positive coefficients and decaying kernels."""
        logs = [_run(LOG_SUM, term, A, B, term.weight * coefficients, self._table)[0, : len(A)] for term in self.terms]
        return logs[0] if len(logs) == 1 else np.logaddexp.reduce(logs)

    def diagonal(self, A: Rows) -> np.ndarray:
        total = np.zeros(A.shape[0])
        for term in self.terms:
            total += term.weight if term.code > SQUARED_DISTANCE else term.on_pairs(_squared_norms(A))
        return total

    def sparse_matrix(self, A: Rows, B: Rows) -> np.ndarray:
        """k(A, B) for sparse rows that are too wide to make dense."""
        from sklearn.metrics.pairwise import manhattan_distances  # slow to import, and few fits come here

        products = (sparse.csr_array(A) @ sparse.csr_array(B).T).toarray()
        distances = np.maximum(_squared_norms(A)[:, None] + _squared_norms(B) - 2 * products, 0)

        def pairs(code: int) -> np.ndarray:
            if code == LAPLACIAN_L1:
                return manhattan_distances(A, B)
            return distances if code >= SQUARED_DISTANCE else products

        return np.sum([term.on_pairs(pairs(term.code)) for term in self.terms], axis=0)


class TiledGram:
    """Any function (A, B) -> k(A, B), called on tiles of bounded size."""

    decays = False

    def __init__(self, function: Callable[[Rows, Rows], Any]) -> None:
        self.function = function

    def _matrix(self, A: Rows, B: Rows) -> np.ndarray:
        values = self.function(A, B)
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)
        if values.shape != (A.shape[0], B.shape[0]):
            raise ValueError(
                f"A callable kernel takes two sets of rows and returns one value per pair: "
                f"expected shape {(A.shape[0], B.shape[0])}, got {values.shape}."
            )
        return values

    def block(self, A: Rows, dtype: type = np.float64, room: np.ndarray | None = None) -> np.ndarray:
        count = A.shape[0]
        block = np.zeros((count, padded(count)), dtype)
        block[:, :count] = self._matrix(A, A)
        return block

    def sums(self, A: Rows, B: Rows, coefficients: np.ndarray) -> np.ndarray:
        step = max(1, _TILE_VALUES // max(1, B.shape[0]))
        tiles = (self._matrix(A[start : start + step], B) for start in range(0, A.shape[0], step))
        return np.concatenate([np.einsum("ij,j->i", tile, coefficients) for tile in tiles])

    def diagonal(self, A: Rows) -> np.ndarray:
        tiles = (A[start : start + 64] for start in range(0, A.shape[0], 64))
        return np.concatenate([self._matrix(tile, tile).diagonal() for tile in tiles])
