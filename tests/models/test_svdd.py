import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from svdd_opt import SVDD, Hybrid, Kernel, LinearSVM, OneClassSVM, Preprocessor, with_preprocessing
from svdd_opt.data import load_dataset, make_banana
from tests.oracles import kernel_matrix, multipliers

solvers = pytest.mark.parametrize("solver", ["auto", "piqp"])
CLOUD = np.random.default_rng(0).normal(size=(150, 3))


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.filterwarnings("ignore:No plane has less slack")
@parametrize_with_checks(
    [SVDD(), OneClassSVM(), LinearSVM(), LinearSVM("lp"), Preprocessor(), Preprocessor("robust", pca=1)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@solvers
def test_radius_of_points_on_a_line(solver):
    assert SVDD("linear", C=1, solver=solver).fit(column(-1, 1, 0, 0)).radius_ == pytest.approx(1)
    model = SVDD("linear", C=0.3, solver=solver).fit(column(0, 1, 2, 3, 10))
    assert model.radius_ == pytest.approx(1.5)
    assert model.dual_coef_ @ model.support_vectors_ == pytest.approx(3.5)
    np.testing.assert_allclose(multipliers(model, 5), [0.3, 0.3, 0.1, 0, 0.3], atol=1e-9)


@solvers
def test_without_free_rows_the_radius_is_the_middle_of_what_is_allowed(solver):
    model = SVDD("linear", C=0.5, solver=solver).fit(column(-3, -1, 1, 3))
    assert model.radius_**2 == pytest.approx((1 + 9) / 2)


@solvers
@pytest.mark.parametrize("shift", [0, 7, -1e7])
def test_a_negative_example_pushes_the_sphere_away(solver, shift):
    X = np.array([[-1, 0], [1, 0], [0, 0.5]]) + shift
    model = SVDD("linear", C=10, C_negative=2, solver=solver).fit(X, [1, 1, -1])
    assert model.radius_ == pytest.approx(1.25)
    np.testing.assert_allclose(model.dual_coef_ @ (model.support_vectors_ - shift), [0, -0.75], atol=1e-6)


@solvers
def test_a_ring_around_a_negative_example(solver):
    angles = np.arange(12) * np.pi / 6
    X = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [0, 0]])
    model = SVDD(gamma=0.5, C=1, C_negative=2, solver=solver).fit(X, [1] * 12 + [-1])
    assert model.radius_ == pytest.approx(0.782726, abs=1e-6)
    assert (model.predict(X[:12]) == 1).all()
    assert multipliers(model, 13)[12] == pytest.approx(-0.55707, abs=1e-5)


@pytest.mark.parametrize("cost", [{"nu": 1e-6}, {"C": 1}, {"C": 1e12}])
def test_a_hard_sphere_accepts_every_training_row(cost):
    X = np.random.default_rng(0).uniform(size=(2000, 4))
    assert (SVDD(**cost).fit_predict(X) == 1).all()


@given(st.sampled_from(["gaussian", "linear", "laplacian", "poly"]), st.floats(0.001, 1), st.integers(1, 700))
def test_nu_bounds_the_rejected_rows_and_the_support_vectors(kernel, nu, count):
    X = np.random.default_rng(count).lognormal(size=(count, 3))
    model = SVDD(kernel, nu=nu).fit(X)
    assert (model.predict(X) == -1).mean() <= nu + 1e-9
    assert len(model.support_) / count >= nu - 1e-9


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"C": 0.005}, None, r"C must be at least 1/n = 0\.01"),
        ({}, -np.ones(100), "no normal rows"),
        ({"nu": 0}, None, "nu must be.*got 0"),
        ({"gamma": -1}, None, "gamma must be"),
        ({"kernel": "gausian"}, None, "Did you mean 'gaussian'"),
        ({"kernel": "poly", "degree": 2.5}, None, "degree must be a whole number"),
        ({"kernel": "poly", "degree": 100, "gamma": 1e9}, None, "overflow"),
        ({"kernel": lambda A, B: np.ones(3)}, None, "one value per pair"),
        ({"kernel": 0 * Kernel("linear")}, None, "weight above zero"),
    ],
)
def test_bad_settings_are_named(settings, y, message):
    with pytest.raises(ValueError, match=message):
        SVDD(**settings).fit(CLOUD[:100], y)


@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_values_that_cannot_be_squared_are_refused_and_the_preprocessor_takes_them(factor):
    with pytest.raises(ValueError, match="too large or too small"):
        SVDD().fit(CLOUD * factor)
    pipeline = with_preprocessing(SVDD())
    np.testing.assert_array_equal(clone(pipeline).fit_predict(CLOUD * factor), pipeline.fit_predict(CLOUD))


@pytest.mark.parametrize("count", [1, 50])
def test_identical_rows_give_a_point(count):
    model = SVDD().fit(np.ones((count, 2)))
    assert model.radius_ < 1e-7 and model.predict([[1, 1], [1, 1.1]]).tolist() == [1, -1]


def test_fitting_again_changes_nothing():
    model = SVDD()
    params, first = model.get_params(), model.fit(CLOUD).dual_coef_
    assert np.array_equal(first, model.fit(CLOUD).dual_coef_)
    assert np.array_equal(first, clone(model).fit(CLOUD).dual_coef_)
    assert model.get_params() == params


@solvers
def test_whole_weights_repeat_rows(solver):
    counts, y = np.arange(150) % 4, np.where(np.arange(150) % 15, 1, -1)
    weighted = SVDD(solver=solver).fit(CLOUD, y, counts)
    repeated = SVDD(solver=solver).fit(CLOUD.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.decision_function(CLOUD), repeated.decision_function(CLOUD), atol=1e-12)
    np.testing.assert_allclose(weighted.training_scores_, weighted.outlier_scores(CLOUD), atol=1e-12)
    assert np.abs(repeated.dual_coef_).max() <= repeated.C_ * (1 + 1e-9)


def test_laplacian_uses_the_euclidean_distance():
    distance = SVDD("laplacian", 0.1).fit([[0, 0]]).distance([[3, 4]])
    assert distance**2 == pytest.approx(2 - 2 * np.exp(-0.1 * 5))


@pytest.mark.parametrize("name", ["breast_cancer", "cardio", "shuttle"])
def test_gaussian_svdd_agrees_with_a_tight_one_class_svm(name, real_data):
    if name != "breast_cancer":
        real_data(f"adbench/{name}.npz")
    X = scale((load_breast_cancer().data if name == "breast_cancer" else load_dataset(name)[0])[:6000])
    expected = svm.OneClassSVM(nu=0.1, tol=1e-8).fit(X).decision_function(X)
    np.testing.assert_allclose(SVDD().fit(X).decision_function(X) * 0.1 * len(X) / 2, expected, atol=1e-4)


def test_a_hybrid_equals_the_callable_and_its_parts_can_be_set():
    def by_hand(A, B):
        return 0.7 * kernel_matrix("gaussian", A, B, 2.0) + 0.3 * kernel_matrix("polynomial", A, B, 0.5, 1.0, 2)

    written = 0.7 * Kernel("rbf", gamma=2.0) + 0.3 * Kernel("poly", degree=2)
    parts = {"kernel__k1__weight": 0.7, "kernel__k1__gamma": 2.0, "kernel__k2__weight": 0.3, "kernel__k2__degree": 2}
    named = SVDD("gaussian + polynomial", gamma=0.5, coef0=1.0).set_params(**parts)
    assert named.kernel == written and isinstance(written, Hybrid) and parts.items() <= named.get_params().items()
    np.testing.assert_allclose(named.fit(CLOUD).distance(CLOUD), SVDD(by_hand).fit(CLOUD).distance(CLOUD), atol=1e-6)


@pytest.mark.parametrize("kind", [SVDD, OneClassSVM])
def test_normalised_scores_keep_the_order_and_the_boundary(kind):
    model, X = kind().fit(CLOUD), 1.3 * CLOUD[:80] + 0.1
    scores = model.normalized_scores(X)
    assert scores.min() >= 0 and scores.max() <= 1
    assert np.array_equal(scores.argsort(), model.outlier_scores(X).argsort())
    assert np.array_equal(model.classify(X), model.predict(X))
    assert 0 < (model.classify(X, 0.8) == -1).sum() < (model.predict(X) == -1).sum()
    np.testing.assert_allclose(model.training_scores_, model.outlier_scores(CLOUD), atol=1e-10)


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian", "laplacian_l1", "gaussian+laplacian"])
@pytest.mark.parametrize("y", [None, np.where(np.arange(150) % 10, 1, -1)])
def test_scores_are_minus_the_squared_distance_and_keep_their_order_at_any_distance(kernel, y):
    model = SVDD(kernel, gamma=1.0).fit(CLOUD, y)
    np.testing.assert_allclose(model.score_samples(1.2 * CLOUD), -(model.distance(1.2 * CLOUD) ** 2), atol=1e-7)
    assert np.array_equal(model.predict(1.2 * CLOUD) == 1, model.distance(1.2 * CLOUD) <= model.radius_)
    far = np.outer([30, 30.01, 100, 1e4, 1e9], np.ones(3))
    assert np.ptp(model.distance(far)) == 0
    assert (np.diff(model.score_samples(far)) < 0).all() and (np.diff(model.decision_function(far)) < 0).all()
    rows = np.vstack([2 * CLOUD, far])
    assert np.array_equal(model.rank_scores(rows).argsort(), model.score_samples(rows).argsort())


def test_the_l1_laplacian_is_scikit_learns_dense_and_sparse():
    ours, theirs = SVDD("laplacian_l1", 0.4).fit(CLOUD), SVDD(lambda A, B: laplacian_kernel(A, B, 0.4)).fit(CLOUD)
    np.testing.assert_allclose(ours.distance(2 * CLOUD), theirs.distance(2 * CLOUD), atol=1e-7)
    wide = sparse.random(60, 5000, 0.002, "csr", random_state=0)
    scores = [OneClassSVM(kernel="laplacian_l1", gamma=0.1).fit(X).score_samples(X) for X in (wide, wide.toarray())]
    np.testing.assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize("solver", ["piqp", "quadprog"])
def test_dense_back_ends_solve_a_singular_problem_with_overlapping_negatives(solver):
    X, y = CLOUD[:, :1], np.where(np.arange(150) % 5, 1, -1)
    expected = SVDD(gamma=30.0).fit(X, y).distance(X)
    np.testing.assert_allclose(SVDD(gamma=30.0, solver=solver).fit(X, y).distance(X), expected, atol=1e-3)


@pytest.mark.parametrize(("model", "name"), [(SVDD(), "gamma"), (OneClassSVM(), "gamma"), (LinearSVM(), "C")])
def test_data_frames_pipelines_and_grid_search(model, name):
    X, y = make_banana()
    frame = pd.DataFrame(X, columns=["a", "b"])
    search = GridSearchCV(with_preprocessing(model), {f"model__{name}": [1e-4, 1.0]}, scoring="roc_auc", cv=3)
    assert search.fit(frame, y).best_score_ > 0.6
    assert isinstance(search.best_estimator_["preprocess"], Preprocessor)
    with pytest.raises(ValueError, match="feature names"):
        clone(model).fit(frame, y).predict(frame[["b", "a"]])


def test_repulsion_is_a_weight_from_the_two_densities():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(210, 2)), np.where(np.arange(210) < 10, -1, 1)
    X[:10] += [1.5, 0]
    gamma = 2 / (2 * X[10:].var())
    odds = np.divide(*(kernel_matrix("gaussian", X, X[y == label], gamma).mean(axis=1) for label in (-1, 1)))
    settings = {"gamma": 1.0, "nu": 0.5, "C_negative": 0.0}
    model = SVDD(repulsion=2.0, **settings).fit(X, y)
    weighted = SVDD(**settings).fit(X[10:], sample_weight=(1 + np.minimum(odds[10:], np.exp(3))) ** -2)
    np.testing.assert_allclose(model.distance(X), weighted.distance(X), atol=1e-6)
    assert model.predict([[1.0, 0], [-1.0, 0]]).tolist() == [-1, 1]
