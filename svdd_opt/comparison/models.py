"""An experiment's models: each one's pipeline, and the space that is searched unless the experiment gives one."""

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from svdd_opt.checks import check_choice
from svdd_opt.comparison.experiment import ModelSpec
from svdd_opt.comparison.neighbours import NeighbourDistance
from svdd_opt.comparison.own import Models
from svdd_opt.detection import recipe
from svdd_opt.features.preprocessing import with_preprocessing
from svdd_opt.models.linear_svm import LinearSVM
from svdd_opt.models.one_class_svm import OneClassSVM
from svdd_opt.models.svdd import SVDD
from svdd_opt.search import Choice, Float, Int, SearchSpace
from svdd_opt.search.space import Dimension, dimension_from
from svdd_opt.tuning import default_space
from svdd_opt.tuning.parameters import Configurable

_KERNEL_MODELS = ("svdd", "one_class_svm")
_MOST_NEIGHBOURS = 100


def _bare(name: str) -> BaseEstimator:
    if name == "isolation_forest":
        from sklearn.ensemble import IsolationForest

        return IsolationForest()
    if name == "lof":
        from sklearn.neighbors import LocalOutlierFactor

        return LocalOutlierFactor(novelty=True)
    return {"svdd": SVDD, "one_class_svm": OneClassSVM, "linear_svm": LinearSVM, "knn": NeighbourDistance}[name]()


def _built_in(spec: ModelSpec, labelled: bool) -> Pipeline:
    model = _bare(spec.name)
    pipeline = with_preprocessing(model, pca=spec.pca, unit_variance=True)
    if not labelled:  # the search starts from where TunedSVDD's does
        pipeline = recipe.pipeline("gaussian", spec.pca)
        if spec.name in _KERNEL_MODELS:
            model.set_params(gamma=pipeline["model"].gamma, nu=pipeline["model"].nu)
    for key, value in sorted(spec.params.items()):  # "kernel" sorts before the parts of a hybrid
        model.set_params(**{check_choice("parameter in params:", key, model.get_params()): value})
    return pipeline.set_params(model=model, preprocess__scaling=spec.scaling or "standard")


def estimator_for(spec: ModelSpec, own: Models, labelled: bool, seed: int) -> BaseEstimator:
    if spec.name not in own:
        estimator = _built_in(spec, labelled)
    elif hasattr(own[spec.name][0], "get_params") and not isinstance(own[spec.name][0], type):
        template = Configurable(own[spec.name][0])
        template.check_names(spec.params)
        estimator = template.configured(spec.params)
    else:
        raise ValueError(f"A model needs an estimator in scikit-learn's style, got {own[spec.name][0]!r}.")
    # A loss must depend on its parameters alone.
    unseeded = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def space_for(
    spec: ModelSpec,
    own: Models,
    labelled: bool,
    shape: tuple[int, int],
    tunes_limit: bool,
    weights: dict[str, Dimension],
) -> SearchSpace:
    """The experiment's own space, or the default one without what `params` fixes.

    `shape` is that of the smallest training fold. `tunes_limit` says that the metric judges the model's own limit.
    The feature `weights` are added, unless the space has its own range for one.
    """
    if spec.space or spec.name in own:
        described = {name: dimension_from(item.model_dump()) for name, item in spec.space.items()}
        given = dict(described or own[spec.name][1])
        return SearchSpace(given | {name: item for name, item in weights.items() if name not in given})
    kernel = spec.params.get("kernel", "gaussian")
    fixed = dict.fromkeys(spec.params.keys() - {"kernel"}) | ({"nu": None} if "C" in spec.params else {})
    if spec.name in _KERNEL_MODELS and labelled:
        return default_space(kernel, None, **fixed | weights)
    if spec.name in _KERNEL_MODELS:
        limit = {"nu": Float(0.005, 0.5, log=True)} if tunes_limit else {}
        return recipe.space(
            kernel, shape[1], 0, None, limit | fixed | ({"scaling": None} if spec.scaling else {}) | weights
        )
    most = min(_MOST_NEIGHBOURS, max(shape[0] - 1, 2))
    defaults: dict[str, dict[str, Dimension]] = {
        "linear_svm": {"C": Float(1e-3, 1e3, log=True)},
        "isolation_forest": {"max_samples": Float(0.05, 1, log=True), "max_features": Float(0.1, 1)},
        "lof": {"n_neighbors": Int(2, most, log=True), "p": Choice([2, 1])},
        "knn": {"n_neighbors": Int(1, most, log=True), "method": Choice(["largest", "mean"])},
    }
    dimensions = defaults[spec.name]
    if tunes_limit and spec.name != "linear_svm":
        dimensions["contamination"] = Float(0.005, 0.5, log=True)
    return SearchSpace({name: item for name, item in dimensions.items() if name not in fixed} | weights)
