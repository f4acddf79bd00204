"""Linear support vector classification, as a linear or a quadratic programme."""

import math
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svdd_opt.checks import check_choice, check_number
from svdd_opt.inputs import checked_rows
from svdd_opt.solvers.hyperplanes import least_slack, total_slack, widest_margin
from svdd_opt.storage import State, save_model


class LinearSVM(ClassifierMixin, BaseEstimator):
    """A hyperplane w.x + b per class against the rest (one in all for two classes); the largest score wins.

    With slack s_i = max(0, 1 - y_i (w.x_i + b)):
    `method="qp"` minimises |w|^2 / 2 + C sum(s), and `C=math.inf` is the hard margin;
    `method="lp"` minimises sum(s) and ignores C. Of equally good planes it takes the one with the widest margin,
    and if that has w = 0, the one that puts the classes' means farthest apart.

    Attributes
    ----------
    coef_, intercept_ : shapes (k, n_features) and (k,), with k = 1 for two classes.
    margin_, total_slack_ : the full width 2 / |w|, and sum(s); numbers for two classes, else shape (k,).
    support_, support_vectors_ : the rows on or inside a margin.
    """

    save = save_model

    def __init__(self, method: str = "qp", C: float = 1.0) -> None:
        self.method = method
        self.C = C

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_choice("method", self.method, ("lp", "qp"))
        if math.inf != self.C:
            check_number("C", self.C, above=0)
        raw, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, members = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"LinearSVM needs at least two classes, but y holds one class: {self.classes_[0]!r}.")

        # Solvers get centred rows of about unit size. One scale for all features leaves the problem as it is.
        mean = raw.mean(axis=0)
        scale = float(np.abs(raw - mean).mean()) or 1.0
        rows = np.column_stack([(raw - mean) / scale, np.ones(len(raw))])
        planes, slacks, touching = [], [], np.zeros(len(raw), dtype=bool)
        for positive in [1] if len(self.classes_) == 2 else range(len(self.classes_)):
            signed = np.where(members == positive, 1.0, -1.0)[:, None] * rows
            planes.append(self._plane(signed, scale, self.classes_.tolist()[positive]))
            slacks.append(total_slack(signed, planes[-1]))
            touching |= signed @ planes[-1] <= 1 + 1e-5

        self.coef_ = np.array(planes)[:, :-1] / scale
        self.intercept_ = np.array(planes)[:, -1] - self.coef_ @ mean
        with np.errstate(divide="ignore"):
            margins = 2 / np.linalg.norm(self.coef_, axis=1)
        self.margin_ = float(margins[0]) if len(planes) == 1 else margins
        self.total_slack_ = slacks[0] if len(planes) == 1 else np.array(slacks)
        self.support_ = touching.nonzero()[0]
        self.support_vectors_ = raw[self.support_]
        return self

    def _plane(self, signed: np.ndarray, scale: float, name: object) -> np.ndarray:
        if self.method == "qp" and math.isfinite(self.C):
            return widest_margin(signed, self.C * scale**2)
        plane = least_slack(signed)  # on separable rows, this is the hard margin
        if self.method == "qp" and total_slack(signed, plane) > 0.5:
            raise ValueError(
                f"No hyperplane separates class {name!r} from the rest, so there is no hard margin. "
                "Give a finite C for a soft margin, or use method='lp'."
            )
        if np.abs(plane[:-1]).max() < 1e-7:
            warnings.warn(
                f"No plane has less slack for class {name!r} than w = 0: its score is constant.", stacklevel=3
            )
        return plane

    def write_state(self) -> dict[str, object]:
        return {
            "classes": self.classes_,
            "coef": self.coef_,
            "intercept": self.intercept_,
            "margin": self.margin_,
            "total_slack": self.total_slack_,
            "support": self.support_,
            "support_vectors": self.support_vectors_,
        }

    def read_state(self, state: State) -> None:
        self.classes_ = state.of("classes", np.ndarray)
        planes = 1 if len(self.classes_) == 2 else len(self.classes_)
        self.coef_ = state.array("coef", planes, self.n_features_in_)
        self.intercept_ = state.array("intercept", planes)
        per_plane = () if planes == 1 else (planes,)
        self.margin_ = state.array("margin", *per_plane, infinite=True)[()]
        self.total_slack_ = state.array("total_slack", *per_plane)[()]
        self.support_ = state.array("support", None)
        self.support_vectors_ = state.array("support_vectors", len(self.support_), self.n_features_in_)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Shape (n,), positive for `classes_[1]`, with two classes; else (n, k)."""
        scores = checked_rows(self, X, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
