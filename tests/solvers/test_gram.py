import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from svdd_opt.kernels import CODES, GAUSSIAN, GAUSSIAN_BY_EXP
from svdd_opt.simd import padded
from svdd_opt.solvers.gram import BuiltInGram, Term, distance_table, pairwise, product
from tests.oracles import kernel_matrix


@given(st.sampled_from(list(CODES)), st.integers(1, 70), st.integers(1, 11), st.integers(1, 9), st.integers(0, 99))
def test_sums_blocks_and_diagonals_match_scipy(name, rows, columns, features, seed):
    generator = np.random.default_rng(seed)
    A, B, weights = (generator.normal(size=shape) for shape in ((rows, features), (columns, features), columns))
    gram = BuiltInGram([Term(CODES[name], 0.4, -0.3, 3, 0.7), Term(GAUSSIAN, 2.0, weight=0.2)])

    def expected(P, Q):
        return 0.7 * kernel_matrix(name, P, Q, 0.4, -0.3) + 0.2 * kernel_matrix("gaussian", P, Q, 2.0)

    np.testing.assert_allclose(gram.sums(A, B, weights), expected(A, B) @ weights, atol=1e-11)
    np.testing.assert_allclose(gram.block(A)[:, :rows], expected(A, A), atol=1e-11)
    np.testing.assert_allclose(gram.diagonal(A), expected(A, A).diagonal(), atol=1e-11)


def test_exponential_is_exact_to_rounding():
    exponents = np.r_[0, np.geomspace(1e-18, 599, 20_000)]
    np.testing.assert_allclose(Term(GAUSSIAN_BY_EXP).on_pairs(exponents), np.exp(-exponents), rtol=7e-16)
    # The quick form works in base 2, so it rounds every gamma but this one.
    np.testing.assert_allclose(Term(GAUSSIAN, np.log(2)).on_pairs(exponents), np.exp2(-exponents), rtol=7e-16)
    np.testing.assert_allclose(Term(GAUSSIAN).on_pairs(exponents), np.exp(-exponents), rtol=0, atol=4e-16)
    assert Term(GAUSSIAN).on_pairs(np.array([601, 1e300, np.inf])).tolist() == [0, 0, 0]


@pytest.mark.parametrize("distance", [1, 100, 1e6])
def test_log_sums_hold_where_sums_underflow(distance):
    generator = np.random.default_rng(0)
    A, B, weights = generator.normal(size=(40, 3)) * distance, generator.normal(size=(31, 3)), generator.random(31)
    expected = logsumexp(-5 * cdist(A, B, "sqeuclidean"), b=weights, axis=1)
    np.testing.assert_allclose(BuiltInGram([Term(GAUSSIAN, 5.0)]).log_sums(A, B, weights), expected, rtol=1e-12)


def test_a_row_has_the_same_bits_alone_and_on_any_thread_count():
    generator = np.random.default_rng(0)
    A, B, weights = generator.normal(size=(5000, 7)), generator.normal(size=(900, 7)), generator.random(900)
    gram = BuiltInGram([Term(GAUSSIAN, 0.1)])
    together = gram.sums(A, B, weights)
    with threadpool_limits(1):
        assert np.array_equal(together, gram.sums(A, B, weights))
    assert together[1234] == gram.sums(A[1234:1235], B, weights)[0]
    np.testing.assert_allclose(product(A, B.T), A @ B.T, atol=1e-12)


@given(st.sampled_from(["gaussian", "laplacian"]), st.integers(1, 150), st.integers(1, 40), st.integers(0, 99))
def test_a_table_of_distances_gives_the_same_bits_as_the_rows(name, count, others, seed):
    generator, terms = np.random.default_rng(seed), [Term(CODES[name], 0.2)]
    X, more = generator.normal(size=(count, 5)), generator.normal(size=(others, 5))
    direct, tabulated = BuiltInGram(terms), BuiltInGram(terms, distance_table(X, more))
    some = generator.permutation(count)[: count // 2 + 1]
    places, later, weights = 1.0 * some[:, None], padded(count) + 1.0 * np.arange(others)[:, None], some + 1.0
    assert np.array_equal(direct.block(X[some]), tabulated.block(places))
    assert np.array_equal(direct.sums(more, X[some], weights), tabulated.sums(later, places, weights))
    assert np.array_equal(direct.log_sums(more, X[some], weights), tabulated.log_sums(later, places, weights))


def test_rows_of_other_widths_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        pairwise(Term(GAUSSIAN), np.zeros((2, 3)), np.zeros((2, 4)))
