"""From a trial's parameter names to an estimator's."""

from collections.abc import Iterable, Sequence

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from svdd_opt.checks import SettingError, check_choice
from svdd_opt.search.space import Params, SearchSpace
from svdd_opt.tuning.feature_weights import is_weight


class Configurable:
    """An estimator as a template. In a pipeline, a bare name such as "gamma" goes to the last step that has it.

    The parameters with `weight_names` become one tuple, `feature_weights`, in which a feature without one has a 1.
    """

    def __init__(self, estimator: BaseEstimator, weight_names: Sequence[str] = ()) -> None:
        self._estimator, self._weight_names = estimator, weight_names
        self._full_names: dict[str, str] = {}
        for step_name, step in estimator.steps if isinstance(estimator, Pipeline) else ():
            self._full_names |= {name: f"{step_name}__{name}" for name in getattr(step, "get_params", dict)()}
        self._full_names |= {name: name for name in estimator.get_params()}

    def configured(self, params: Params) -> BaseEstimator:
        if any(map(is_weight, params)):
            self._check_weights(params)
            weights = tuple(params.get(name, 1.0) for name in self._weight_names)
            params = {name: params[name] for name in params if not is_weight(name)} | {"feature_weights": weights}
        given = {self._full_names.get(name, name): clone(value, safe=False) for name, value in params.items()}
        return clone(self._estimator).set_params(**given)

    def _check_weights(self, names: Iterable[str]) -> None:
        weights = set(filter(is_weight, names))
        if weights and "feature_weights" not in self._full_names:
            raise SettingError(
                "Feature weights need a pipeline with a Preprocessor. Wrap the model in with_preprocessing."
            )
        for name in sorted(weights.difference(self._weight_names)):
            check_choice("feature weight", name, self._weight_names)

    def check_names(self, names: Iterable[str]) -> None:
        self._check_weights(names)
        for name in (name for name in names if not is_weight(name)):
            # A step that the search replaces, or a kernel that it chooses, brings its own parameters.
            if not any(name.startswith(f"{other}__") for other in names):
                check_choice("parameter", name, self._full_names)
        searched = {self._full_names.get(name, name): name for name in names}
        for nu in (name for name in searched if name.rpartition("__")[2] == "nu"):
            cost = nu.removesuffix("nu") + "C"
            if cost in searched:
                dimension = names[searched[cost]] if isinstance(names, SearchSpace) else None
                always_set = (
                    dimension is not None and not dimension.when and None not in getattr(dimension, "values", ())
                )
            else:
                always_set = self._estimator.get_params().get(cost) is not None
            if always_set:
                raise SettingError("C replaces nu, so searching nu would change nothing. Leave out one of the two.")
