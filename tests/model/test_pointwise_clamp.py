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
    ],
)
def test_values(evaluate, text, values):
    np.testing.assert_array_equal(evaluate(text).values, values)


@pytest.mark.parametrize("bounds", ["max=-1", "min=256"])
def test_a_bound_that_leaves_no_result_is_refused(evaluate, bounds):
    with pytest.raises(Refused, match="overflow"):
        evaluate(f"counting(2, dtype=torch.uint8).clamp({bounds})")
