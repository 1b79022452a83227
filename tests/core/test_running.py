"""A running error covers what a kernel does in that dtype, and little more."""

import numpy as np
import pytest

from torchconform.reference.core import dtypes
from torchconform.reference.core.running import exact, read, returned
from torchconform.reference.core.running_functions import sigmoid, tanh
from torchconform.reference.core.tensor import new


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float16, dtypes.bfloat16])
def test_the_bounds_of_a_result_and_of_its_gradient(dtype):
    stored, random = dtype.round, np.random.default_rng(0)
    x, w, seed = (stored(random.uniform(-1, 1, shape)) for shape in [(50, 3), (3, 3), (50, 3)])

    def kernel(rounded):
        y = rounded(np.tanh(rounded(x @ w)))
        slope = rounded(1 - rounded(y * y))
        return rounded(y * y), rounded(rounded(rounded(2 * rounded(seed * y)) * slope) @ w.T)

    leaf = new(x, dtype)
    leaf.tracked = True
    y = tanh(read(leaf) @ exact(w, dtype))
    [result], [gradient_slack] = returned(y * y), leaf.gradient_slack
    slacks = result.slack, gradient_slack(np.abs(seed).ravel())
    for got, right, slack in zip(kernel(stored), kernel(lambda each: each), slacks):
        assert 0.02 < (np.abs(got - right) / slack).max() <= 1


@np.errstate(all="ignore")
def test_a_nan_must_show_and_an_overflow_is_left_open():
    x = exact([np.nan, 300, np.inf, 1], dtypes.float16)
    [result] = returned(sigmoid(x * x))
    assert np.isnan(result.values).tolist() == [True, False, False, False]
    assert np.isinf(result.slack).tolist() == [False, True, True, False]
