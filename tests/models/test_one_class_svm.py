import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from svdd_opt import OneClassSVM

X = np.random.default_rng(0).normal(size=(400, 4)) + 2
NEW = np.random.default_rng(1).normal(size=(50, 4)) + 2


def pair(rows, weights=None, **settings):
    return (
        OneClassSVM(**settings).fit(rows, sample_weight=weights),
        svm.OneClassSVM(**settings, tol=1e-9).fit(rows, sample_weight=weights),
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"gamma": "auto", "nu": 0.07},
        {"gamma": 2.0, "shrinking": False, "cache_size": 50},
        {"kernel": "linear", "nu": 0.333},
        {"kernel": "poly", "degree": 2, "coef0": 1.0, "nu": 0.111},
        {"kernel": "sigmoid", "gamma": 0.01, "nu": 0.222},
    ],
)
def test_decision_values_and_attributes_are_scikit_learns(settings):
    ours, theirs = pair(X, **settings)
    size = abs(theirs.offset_[0])
    np.testing.assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=2e-6 * size)
    for name in ("support_", "support_vectors_", "dual_coef_", "intercept_", "offset_", "n_support_", "shape_fit_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-3)
    assert (ours.gamma_, ours.fit_status_) == (pytest.approx(theirs._gamma), 0)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    assert theirs.get_params().keys() <= ours.get_params().keys()


def test_weights():
    ours, theirs = pair(X, np.linspace(0.1, 3, len(X)), gamma=0.3)
    np.testing.assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-4)


@pytest.mark.parametrize(("features", "density"), [(20, 0.3), (50_000, 0.0004)])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_rows(features, density, kernel):
    rows = sparse.random(300, features, density, format="csr", random_state=0)
    ours, theirs = pair(rows[:250], kernel=kernel, nu=0.31)
    np.testing.assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-4)
    np.testing.assert_allclose(ours.score_samples(rows[:3].toarray()), ours.score_samples(rows[:3]))
    assert sparse.issparse(ours.support_vectors_) and sparse.issparse(ours.dual_coef_)


def test_precomputed_and_callable_kernels():
    expected = OneClassSVM(gamma=0.25).fit(X).decision_function(NEW)
    precomputed = OneClassSVM(kernel="precomputed").fit(rbf_kernel(X))
    np.testing.assert_allclose(precomputed.decision_function(rbf_kernel(NEW, X)), expected, atol=1e-5)
    np.testing.assert_allclose(OneClassSVM(kernel=rbf_kernel).fit(X).decision_function(NEW), expected, atol=1e-5)
    with pytest.raises(ValueError, match="square"):
        precomputed.fit(X)


def test_a_tighter_tol_is_honoured():
    assert OneClassSVM(tol=1e-10).fit(X).kkt_violation_ * 0.5 * len(X) / 2 <= 1e-10


def test_metal_etch_wafers(real_data):
    train, faulty = (
        np.loadtxt(real_data(f"metal_etch/Metal_etch_2DPCA_{part}Data.csv"), delimiter=",")
        for part in ("training", "test")
    )
    assert (OneClassSVM(nu=0.01, gamma=0.025).fit(train).predict(faulty) == -1).sum() == 17
