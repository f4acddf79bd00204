import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from svdd_opt import SVDD, Kernel
from svdd_opt.simd import padded
from svdd_opt.solvers import working_sets
from svdd_opt.solvers.dual import Point, fill
from svdd_opt.solvers.pivoting import ActiveSet
from tests.oracles import dense_svdd, kernel_matrix, multipliers, squared_distances, violation

CONVEX = ["linear", "gaussian", "laplacian", "polynomial"]


@settings(max_examples=150)
@given(
    names=st.lists(st.sampled_from(CONVEX), min_size=1, max_size=2),
    count=st.integers(2, 90),
    features=st.integers(1, 5),
    nu=st.floats(0.02, 1),
    gamma=st.floats(0.02, 3),
    weighted=st.booleans(),
    negatives=st.integers(0, 8),
    rounded=st.booleans(),
    seed=st.integers(0, 999),
)
def test_fast_path_equals_the_dense_qp(names, count, features, nu, gamma, weighted, negatives, rounded, seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(count + negatives, features)).round(0 if rounded else 8)
    y = np.r_[np.ones(count), -np.ones(negatives)]
    weights = generator.uniform(0.2, 3, len(y)) if weighted else np.ones(len(y))
    K = sum(kernel_matrix(name, X, X, gamma, 1.0, 2) for name in names) + 1e-300
    lower, upper = np.where(y < 0, -0.1 * weights, 0), np.where(y > 0, weights / (nu * weights[:count].sum()), 0)
    size = K.diagonal().mean()
    fits = [
        SVDD("+".join(names), gamma, 2, 1.0, nu, C_negative=0.1, solver=solver).fit(X, y, weights)
        for solver in ("auto", "piqp")
    ]
    exact = dense_svdd(K, lower, upper)
    for model in fits:
        alpha = multipliers(model, len(X))
        assert alpha.sum() == pytest.approx(1, abs=1e-10)
        assert (alpha >= lower - 1e-10).all() and (alpha <= upper + 1e-10).all()
        assert violation(squared_distances(K, alpha), alpha, lower, upper) <= 1e-7 * size
        np.testing.assert_allclose(-model.score_samples(X), squared_distances(K, exact), atol=2e-5 * size)
    assert fits[0].radius_ ** 2 == pytest.approx(fits[1].radius_ ** 2, abs=2e-5 * size)


@pytest.mark.parametrize(
    ("name", "gamma", "nu", "cache_size"),
    [
        ("gaussian", 0.2, 0.05, 400),
        ("gaussian", 6.0, 0.05, 400),  # float32 blocks
        ("gaussian", 3.0, 0.3, 1),  # more free rows than a block holds
        ("gaussian", 1e-7, 0.5, 400),
        ("laplacian", 1.0, 0.1, 400),
        ("linear", 1.0, 0.2, 400),
        ("polynomial", 0.5, 0.02, 400),
        ("sigmoid", 0.3, 0.1, 400),
    ],
)
def test_working_sets_meet_the_optimality_conditions_on_every_row(name, gamma, nu, cache_size):
    generator = np.random.default_rng(0)
    X, weights = generator.standard_t(6, size=(4000, 4)), generator.uniform(0.5, 2, 4000)
    y = np.where(np.arange(4000) < 40, -1, 1)
    model = SVDD(name, gamma, nu=nu, cache_size=cache_size).fit(X, y, weights)
    alpha, limits = multipliers(model, 4000), model.C_ * weights
    distances = squared_distances(kernel_matrix(name, X, X, gamma), alpha)
    found = violation(distances, alpha, -limits * (y < 0), limits * (y > 0))
    assert found <= (2e-6 if cache_size == 1 else 2e-8) * np.median(np.abs(distances)) + 1e-13
    assert model.kkt_violation_ == pytest.approx(found, abs=1e-11 * np.abs(distances).max() + 1e-14)


@pytest.mark.parametrize("backend", ["piqp", "daqp"])
def test_back_ends_give_the_same_model_with_almost_no_help_from_smo(backend):
    X = np.random.default_rng(0).normal(size=(200, 3))
    fast, dense = SVDD().fit(X), SVDD(solver=backend).fit(X)
    assert np.array_equal(fast.support_, dense.support_)
    np.testing.assert_allclose(dense.distance(X), fast.distance(X), atol=1e-7)
    assert dense.n_iter_ <= 5


def test_the_qp_finish_solves_a_block():
    X = np.random.default_rng(0).normal(size=(15, 2))
    K, alpha = np.zeros((15, padded(15))), np.full(15, 1 / 15)
    K[:, :15] = kernel_matrix("gaussian", X, X, 0.5)
    point = Point(alpha, K[:, :15] @ alpha, np.zeros(15), np.full(15, 0.2))
    working_sets.finish(K, point)
    np.testing.assert_allclose(point.alpha, dense_svdd(K[:, :15], point.lower, point.upper), atol=1e-8)


def test_a_nearly_singular_problem_is_finished_through_qpsolvers(monkeypatch):
    finishes, finish = [], working_sets.finish
    monkeypatch.setattr(working_sets, "finish", lambda *arguments: finishes.append(finish(*arguments)))
    X = np.random.default_rng(0).uniform(size=(1500, 1))
    assert SVDD(gamma=100.0, nu=0.3, solver="smo").fit(X).kkt_violation_ < 1e-6
    assert finishes


@pytest.mark.parametrize(
    ("count", "features", "gamma", "nu", "negatives"),
    [(3000, 2, 5.0, 0.002, 0), (1000, 1, 30.0, 0.01, 0), (1500, 1, 60.0, 0.3, 0), (1200, 2, 4.0, 0.02, 30)],
)
def test_pivoting_solves_a_nearly_singular_problem_in_far_fewer_steps_than_smo(count, features, gamma, nu, negatives):
    generator = np.random.default_rng(0)
    X, weights = generator.normal(size=(count, features)), generator.uniform(0.5, 2, count)
    y = np.where(np.arange(count) < negatives, -1, 1)
    model, slow = (
        SVDD(gamma=gamma, nu=nu, C_negative=1e-3, solver=name).fit(X, y, weights) for name in ("auto", "smo")
    )
    alpha, lower, upper = multipliers(model, count), -1e-3 * weights * (y < 0), model.C_ * weights * (y > 0)
    assert alpha.sum() == pytest.approx(1, abs=1e-12) and (lower <= alpha).all() and (alpha <= upper).all()
    assert violation(squared_distances(kernel_matrix("gaussian", X, X, gamma), alpha), alpha, lower, upper) < 1e-6
    assert model.radius_ == pytest.approx(slow.radius_, abs=1e-6) and 4 * model.n_iter_ < slow.n_iter_


@settings(max_examples=40)
@given(count=st.integers(2, 70), gamma=st.floats(0.5, 50), nu=st.floats(0.02, 0.9), seed=st.integers(0, 999))
def test_pivoting_alone_equals_the_dense_qp(count, gamma, nu, seed):
    X = np.random.default_rng(seed).normal(size=(count, 1 + seed % 2))
    K, lower, upper = np.zeros((count, padded(count))), np.zeros(count), np.full(count, 1 / (nu * count))
    K[:, :count] = square = kernel_matrix("gaussian", X, X, gamma)
    alpha = fill(np.arange(count), upper)
    slope = square @ alpha
    assert ActiveSet(count).solve(K, Point(alpha, slope, lower, upper), 1e-9, 10_000)[1]
    np.testing.assert_allclose(slope, square @ alpha, atol=1e-13)
    np.testing.assert_allclose(slope, square @ dense_svdd(square, lower, upper), atol=2e-5)


def test_an_unfinished_solve_says_so():
    X = np.random.default_rng(0).normal(size=(500, 3))
    with pytest.warns(ConvergenceWarning, match="stopped after 5 steps"):
        model = SVDD(gamma=2.0, max_iter=5).fit(X)
    assert not model.converged_ and model.kkt_violation_ > 1e-4


def test_a_dense_back_end_refuses_what_it_cannot_solve():
    generator = np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"indefinite.*solver='auto'"):
        SVDD("sigmoid", 1.0, solver="piqp").fit(generator.normal(size=(60, 3)))
    with pytest.raises(ValueError, match="at most 10,000"):
        SVDD(solver="piqp").fit(generator.normal(size=(10_001, 2)))
    with pytest.raises(ValueError, match="Did you mean 'piqp'"):
        SVDD(solver="piq").fit(generator.normal(size=(9, 2)))


def test_the_model_depends_on_neither_thread_count_nor_row_order():
    X = np.random.default_rng(0).normal(size=(12_000, 5))
    model = SVDD(gamma=1.0).fit(X)
    with threadpool_limits(1):
        assert np.array_equal(model.dual_coef_, SVDD(gamma=1.0).fit(X).dual_coef_)
    assert np.array_equal(model.dual_coef_, SVDD(gamma=1.0).fit(X[::-1]).dual_coef_[::-1])


@pytest.mark.parametrize("kernel", ["gaussian", Kernel("gaussian") + Kernel("laplacian")])
def test_memory_stays_within_the_cache(kernel):
    X = np.random.default_rng(0).normal(size=(5000, 6))  # the whole matrix would take 200 MB
    SVDD(kernel, gamma=2.0, cache_size=16).fit(X[:2000])  # compiling is not part of the fit
    tracemalloc.start()
    model = SVDD(kernel, gamma=2.0, cache_size=16).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.support_) > 2000 and peak < 22 * 2**20
