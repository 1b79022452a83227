from math import nan

import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("counting(9).clamp(2, 7)", [2, 2, 2, 3, 4, 5, 6, 7, 7]),
        ("counting(3).clamp(5, 1)", [1, 1, 1]),
        ("counting(2).clamp(max=nan)", [nan, nan]),
        ("tensor([0, 9, 200], dtype=torch.uint8).clamp(min=-3)", [0, 9, 200]),
        ("tensor([0, 2]).clamp_min(0.5)", [0.5, 2]),
        ("counting(2).clamp_max(tensor([[0.5], [-1.0]]))", [[0, 0.5], [-1, -1]]),
        ("tensor([-inf, -1.0, 2.0, nan]).relu()", [0, 0, 2, nan]),
        ("torch.maximum(tensor([1, 2, 4, -1]), tensor([0, 4, 10, -3]))", [1, 4, 10, -1]),
        ("torch.minimum(tensor([1.0, 1.0, nan]), tensor([0.0, nan, 0.0]))", [0, nan, nan]),
    ],
)
def test_values(evaluate, text, values):
    np.testing.assert_array_equal(evaluate(text).values, values)


def test_only_a_tie_leaves_the_sign_of_zero_open(evaluate):
    result = evaluate("torch.maximum(tensor([0.0, -0.0]), tensor([-0.0, -1.0]))")
    assert (result.slack > 0).tolist() == [True, False]


@pytest.mark.parametrize("bounds", ["max=-1", "min=256"])
def test_a_bound_that_leaves_no_result_is_refused(evaluate, bounds):
    with pytest.raises(Refused, match="overflow"):
        evaluate(f"counting(2, dtype=torch.uint8).clamp({bounds})")
