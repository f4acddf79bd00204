import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from svdd_opt.search import Choice, Float, Int, SearchSpace

ends = st.lists(st.floats(1e-200, 1e200), min_size=2, max_size=2).map(sorted)
whole_ends = st.lists(st.integers(1, 10**9), min_size=2, max_size=2).map(sorted)
dimensions = st.one_of(
    st.builds(lambda pair, log: Float(*pair, log), ends, st.booleans()),
    st.builds(lambda pair, log: Int(*pair, log), whole_ends, st.booleans()),
    st.lists(st.text() | st.integers() | st.none(), min_size=1, max_size=5, unique=True).map(Choice),
)


@given(
    st.dictionaries(st.text(), dimensions, min_size=1, max_size=4), st.lists(st.floats(0, 1), min_size=4, max_size=4)
)
def test_any_point_decodes_into_the_space_and_survives_json(given_dimensions, point):
    space = SearchSpace(given_dimensions)
    params = space.decode(point[: len(space)])
    for name, value in params.items():
        assert (
            value in space[name].values
            if isinstance(space[name], Choice)
            else space[name].low <= value <= space[name].high
        )
    description, stored = json.loads(json.dumps([space.describe(), space.to_stored(params)]))
    assert SearchSpace.from_description(description) == space
    assert space.from_stored(stored) == params


def test_cells_are_equal_and_log_scales_are_geometric():
    units = (np.arange(700) + 0.5) / 700
    assert Counter(map(Int(1, 7).decode, units)) == dict.fromkeys(range(1, 8), 100)
    assert Float(1e-2, 1e4, log=True).decode(0.5) == pytest.approx(10)


def test_conditions_chain_in_any_order_and_on_objects():
    scalers = [StandardScaler(), MinMaxScaler()]
    space = SearchSpace(
        depth=Int(1, 3, when={"clip": True}), clip=Choice([False, True], when={"scaler": scalers[1]}), scaler=scalers
    )
    assert space.decode([0, 1, 0]) == {"scaler": scalers[0]}
    assert space.to_stored(space.decode([0, 1, 1])) == {"depth": 1, "clip": True, "scaler": "MinMaxScaler()"}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Float(0, 1, log=True), "above 0"),
        (lambda: Float(2, 1), "high must be.*at least 2"),
        (lambda: Int(1.5, 3), "whole number"),
        (lambda: Choice([]), "one or more"),
        (lambda: Choice([lambda: 1, lambda: 2]), "that differ"),
        (lambda: Choice("abc"), "list of values"),
        (lambda: SearchSpace(), "at least one"),
        (lambda: SearchSpace(a=(0, 1)), "must be a Float"),
        (lambda: SearchSpace(a=Int(0, 1, when={"kernal": 1}), kernel=[1]), "Did you mean 'kernel'"),
        (lambda: SearchSpace(a=Int(0, 1, when={"b": "z"}), b=["x"]), "'z' is not one of"),
        (lambda: SearchSpace(a=Choice([1], when={"b": 1}), b=Choice([1], when={"a": 1})), "on each other"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
