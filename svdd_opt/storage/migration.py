"""The one place that knows version 1 of the model format. It rewrites the header; the arrays stay as they are."""

from typing import Any

_KERNELS = {0: "linear", 1: "polynomial", 2: "sigmoid", 4: "gaussian", 5: "laplacian"}
_UNRECORDED = {"optimizer": "tpe", "random_state": 0, "metric": "roc_auc"} | dict.fromkeys(
    ["optimizer_options", "space", "bounds", "cv", "path"]
)


def from_version_1(node: Any) -> Any:
    match node:
        case {"pipeline": steps}:
            return {"pipeline": [[name, from_version_1(step)] for name, step in steps]}
        case {"estimator": {"class": name, "params": params, "fitted": fitted}}:
            state = {"feature_names_in": None} | {key[:-1]: from_version_1(value) for key, value in fitted.items()}
            return {"estimator": _estimator(name, dict(params), state)}
    return node


def _estimator(name: str, params: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    if "terms" in state:
        terms = [item["term"] for item in state["terms"]["tuple"]]
        state["terms"] = [[_KERNELS[t["code"]], t["gamma"], t["coef0"], t["degree"], t["weight"]] for t in terms]
    if name == "RankingSVDD":  # its limit was a logarithm
        name, state["offset"] = "SVDD", -(state["radius"] ** 2)
    if name == "SVDD":
        params["repulsion"] = 0.0
        state["vanishing"] = 0.0  # far rows keep the scores that they had
    if name == "Preprocessor":
        params |= {"ignore_below": 0.1, "ordered": False, "feature_weights": None, "relevance": 0.0}
    if name == "TunedSVDD":
        params, state = _UNRECORDED | params | {"dynamic": False, "trust_all": False, "categories": []}, _tuned(state)
    return {"class": name, "params": params, "state": state}


def _tuned(state: dict[str, Any]) -> dict[str, Any]:
    """It has neither categories nor views nor stand-ins for absent readings."""
    count, notes = state["n_features_in"], state["notes"]
    features = (
        [f"x{n + 1}" for n in range(count)]
        if state["feature_names_in"] is None
        else state["feature_names_in"]["objects"]
    )
    constants = {features[int(item["tuple"][0])]: item["tuple"][1] for item in state["constants"]}
    schema = {
        "features": features,
        "columns": state.get("file_columns", features),
        "normal_label": state["normal_label"],
        "constants": {"dict": constants},
    }
    source = next((kind for kind in ("separate run", "other rows") if kind in notes[-1]), "folds")
    backtest: dict[str, Any] = {"scores": state["calibration_scores"], "sizes": None, "forecasts": [], "source": source}
    return (
        state
        | dict.fromkeys(["views", "blend", "categories", "filler", "pace", "facts", "levels"])
        | {name: [] for name in ("foreign_rows", "foreign_scores", "sample_follows")}
        | {
            "schema": {"dict": schema},
            "backtest": {"dict": backtest | {"ordered": False, "drifts": False}},
            "needs_stamps": True,
            "earlier_notes": ["Made by svdd_opt 0.1.0, which did not store the search's settings.", *notes[:-1]],
        }
    )
