import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from svdd_opt.features.sample import Sample

VALUES = st.one_of(st.integers(-2, 2).map(float), st.floats(-1e300, 1e300))  # many ties, and any size


@settings(derandomize=True, deadline=None, max_examples=200)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=30), elements=VALUES), st.floats(0, 0.99))
def test_medians_and_ranks_are_numpys(rows, share):
    np.testing.assert_array_equal(Sample(rows).median(), np.median(rows, axis=0))
    np.testing.assert_array_equal(Sample(rows).ranked(share), np.sort(rows, axis=0)[int(share * len(rows))])


def test_a_wide_sample_has_the_same_medians():
    rows = np.random.default_rng(0).normal(size=(600, 700)).cumsum(axis=0)
    np.testing.assert_array_equal(Sample(rows).median(), np.median(rows, axis=0))
