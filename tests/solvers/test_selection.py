import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from svdd_opt.solvers.dual import Point
from svdd_opt.solvers.selection import worst_rows


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 2**31), st.integers(1, 60), st.integers(1, 70), st.integers(1, 70))
def test_the_worst_rows_are_the_first_of_a_stable_sort(seed, count, rising, falling):
    generator = np.random.default_rng(seed)
    alpha, slope = generator.choice([0, 0.5, 1], count), generator.integers(-5, 5, count).astype(float)
    up, down = np.argsort(slope, kind="stable"), np.argsort(-slope, kind="stable")
    expected = {*up[alpha[up] < 1][:rising], *down[alpha[down] > 0][:falling]}
    chosen = worst_rows(Point(alpha, slope, np.zeros(count), np.ones(count)), rising, falling)
    assert set(np.flatnonzero(chosen)) == expected
