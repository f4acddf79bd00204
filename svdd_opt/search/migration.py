"""From the settings in a version 1 journal to today's. Its trials need no change."""

from collections.abc import Iterator

from svdd_opt.search.fingerprint import Json

IGNORE_BELOW = 0.1  # 0.1.0's Preprocessor left out the rows below this share of the median weight, and weighed no other


def conventions(ranked_by_distance: bool) -> dict[str, Json]:
    """How 0.1.0 computed a model's loss, where that differs from today. Its plain SVDD let far rows tie."""
    return {"ignore_below": IGNORE_BELOW, "ranked_by_distance": ranked_by_distance}


def _estimators(description: Json) -> Iterator[dict[str, Json]]:
    if isinstance(description, dict):
        if "class" in description:
            yield description
        description = list(description.values())
    for item in description if isinstance(description, list) else ():
        yield from _estimators(item)


def from_version_1(settings: dict[str, Json]) -> None:
    """Change the settings in place. They name functions but not their code, which nothing can make up for."""
    objective = settings["objective"]
    if isinstance(objective, dict) and "estimator" in objective:
        estimators = list(_estimators(objective["estimator"]))
        objective["conventions"] = conventions(any(estimator["class"] == "SVDD" for estimator in estimators))
        for estimator in estimators:
            if estimator["class"] == "RankingSVDD":
                estimator["class"] = "SVDD"
            elif estimator["class"] == "Preprocessor":
                estimator["ignore_below"] = IGNORE_BELOW
