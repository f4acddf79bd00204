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
        state["vanishing"] = 0.0  # far rows keep the scores that they had
    if name == "Preprocessor":
        params["ignore_below"] = 0.1
    if name == "TunedSVDD":
        params = _UNRECORDED | params
        state = {"file_columns": None, "normal_label": None} | state
    return {"class": name, "params": params, "state": state}
