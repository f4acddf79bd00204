"""A search dimension per feature: its weight in the squared distance between two rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svdd_opt.search.space import Dimension, Float
from svdd_opt.tuning.fitting import Rows

PREFIX = "weight:"
MAX_FEATURES = 1000


def is_weight(name: str) -> bool:
    return name.startswith(PREFIX)


def weight_names(X: Rows) -> list[str]:
    """By the columns' names, if they have names that differ; otherwise by x1, x2 and so on."""
    names = [str(name) for name in getattr(X, "columns", ())]
    if not names or len(set(names)) < len(names):
        shape = np.shape(X)
        names = [f"x{number + 1}" for number in range(shape[1] if len(shape) == 2 else 0)]
    return [PREFIX + name for name in names]


def weight_space(X: Rows) -> dict[str, Dimension]:
    """The dimensions "weight:NAME" for the columns of X, to add to a space: `default_space() | weight_space(X)`.

    They reach the `Preprocessor` of a pipeline. Only their ratios matter.
    """
    names = weight_names(X)
    if not 0 < len(names) <= MAX_FEATURES:
        raise ValueError(
            f"Feature weights can be searched for 1 to {MAX_FEATURES:,} columns, and the data have {len(names):,}. "
            "Choose the features first, or search without weights."
        )
    return dict.fromkeys(names, Float(0.01, 10.0, log=True))


def weight_shares(params: Mapping[str, Any]) -> dict[str, float]:
    """The weights among the parameters, by column name and as shares of their sum; the largest first."""
    weights = {name.removeprefix(PREFIX): value for name, value in params.items() if is_weight(name)}
    total = sum(weights.values()) or 1.0
    return {name: weights[name] / total for name in sorted(weights, key=lambda name: -weights[name])}
