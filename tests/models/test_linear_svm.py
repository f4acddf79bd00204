import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.svm import SVC

from experiments.companies import STANDARDISED, THREE_CLASSES, TWO_CLASSES, main
from svdd_opt import LinearSVM


def test_companies_in_two_classes():
    model = LinearSVM("lp").fit(STANDARDISED, TWO_CLASSES)
    assert model.total_slack_ == pytest.approx(5.626568, abs=1e-6)
    assert (1 + np.flatnonzero(model.predict(STANDARDISED) != TWO_CLASSES)).tolist() == [7, 11, 16]


def test_companies_in_three_classes_and_the_tie_breaks():
    with pytest.warns(UserWarning, match="class 2 than w = 0"):  # for the middle class, no other plane is as good
        model = LinearSVM("lp").fit(STANDARDISED, THREE_CLASSES)
    np.testing.assert_allclose(model.total_slack_, [0, 12, 3.182919], atol=1e-5)
    scores = model.decision_function(STANDARDISED)
    np.testing.assert_allclose(
        scores[[11, 12, 13, 14, 16, 17], 2], [-0.3183, 1.1881, 2.92, 1.2706, 1, 1.1044], atol=1e-4
    )
    widest = SVC(kernel="linear", C=1e7, tol=1e-9).fit(STANDARDISED, THREE_CLASSES == 1)
    np.testing.assert_allclose(model.coef_[0], widest.coef_[0], rtol=1e-3)


def test_a_tie_with_the_useless_plane_goes_to_a_useful_one():
    model = LinearSVM("lp").fit([[0], [0], [2], [2], [2]], [0, 0, 0, 0, 1])
    assert model.total_slack_ == pytest.approx(2) and model.coef_[0, 0] > 0.1


@pytest.mark.filterwarnings("ignore:No plane")
def test_the_example_script_runs(capsys):
    main()
    assert "5.626568" in capsys.readouterr().out


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_hard_margin_by_geometry(unit):
    X = np.array([[0, 0], [0, 1], [-2, 0.5], [3, 0], [3, 1], [6, 0]]) * unit
    model = LinearSVM(C=np.inf).fit(X, list("aaabbb"))
    assert model.margin_ == pytest.approx(3 * unit, rel=1e-6)
    np.testing.assert_allclose([*model.coef_[0] * unit, *model.intercept_], [2 / 3, 0, -1], atol=1e-4)
    assert model.support_.tolist() == [0, 1, 3, 4]


@pytest.mark.parametrize(("shape", "cost"), [((200, 3), 0.05), ((200, 3), 30.0), ((20, 60), 0.01)])
def test_soft_margin_is_libsvms(shape, cost):
    generator = np.random.default_rng(0)
    X = generator.normal(size=shape) * 2 + 5
    y = X[:, 0] + generator.normal(size=len(X)) > 5
    ours, theirs = LinearSVM(C=cost).fit(X, y), SVC(kernel="linear", C=cost, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)
    assert set(ours.support_) == set(theirs.support_)


def test_no_hard_margin_names_the_class_and_the_remedy():
    with pytest.raises(ValueError, match=r"No hyperplane separates class 1.*finite C"):
        LinearSVM(C=np.inf).fit(*load_iris(return_X_y=True))
