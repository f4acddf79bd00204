import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale, scale

from svdd_opt import Preprocessor
from svdd_opt.features.preprocessing import SCALINGS

X = np.random.default_rng(0).normal(size=(900, 4)) @ np.random.default_rng(1).normal(size=(4, 4)) + 10


def test_scalings_and_pca_are_scikit_learns():
    np.testing.assert_allclose(Preprocessor().fit_transform(X), scale(X), atol=1e-12)
    np.testing.assert_allclose(Preprocessor("minmax").fit_transform(X), minmax_scale(X), atol=1e-12)
    np.testing.assert_array_equal(Preprocessor("none").fit_transform(X), X)
    for wanted in (2, 0.9):
        np.testing.assert_allclose(
            pdist(Preprocessor(pca=wanted).fit_transform(X)), pdist(PCA(wanted).fit_transform(scale(X)))
        )
    with pytest.raises(ValueError, match="at most 4"):
        Preprocessor(pca=5).fit(X)


def test_whitening_removes_correlation_and_local_whitening_looks_within_clusters():
    pair = X[:, :1] + 0.5 * X[:, 1:3]
    assert abs(np.corrcoef(Preprocessor("whiten").fit_transform(pair).T)[0, 1]) < 0.1 < abs(np.corrcoef(pair.T)[0, 1])
    clusters = np.random.default_rng(0).normal(size=(900, 8))
    clusters[::2, 0] += 40
    spreads = {name: Preprocessor(name).fit_transform(clusters)[::2].std(axis=0) for name in ("whiten", "local")}
    assert spreads["whiten"][0] / spreads["whiten"][1] < 0.06 < spreads["local"][0] / spreads["local"][1]


@pytest.mark.parametrize("scaling", SCALINGS[1:])
def test_units_anomalies_muted_rows_and_constant_columns_change_nothing(scaling):
    expected = Preprocessor(scaling, unit_variance=True).fit_transform(X)
    assert expected.var(axis=0).sum() == pytest.approx(1)
    other = np.column_stack([X * [1e-9, 1, 100, 1e150] - [0, 3, 0, 0], np.full(len(X), 7.0)])
    extra = other[:2] * [50, 50, 50, 50, 1]
    fitted = Preprocessor(scaling, unit_variance=True, ignore_below=0.1).fit(
        np.vstack([other, extra]), [1] * 901 + [-1], [1] * 900 + [1e-3, 1]
    )
    np.testing.assert_allclose(fitted.transform(other)[:, :4], expected, atol=1e-9)
    assert abs(fitted.transform(other[:1] * [1, 1, 1, 1, 1.5])[0, 4]) > 2  # the constant column moved


def test_emphasis_stretches_the_feature_that_the_anomalies_move():
    rows, y = np.vstack([X, X[:10] + np.array([0, 0, 30, 0])]), [1] * 900 + [-1] * 10
    assert Preprocessor(emphasis=1).fit(rows, y).transform(X).std(axis=0).round().tolist() == [1, 1, 5, 1]
