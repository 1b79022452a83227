import math

import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tensor([-1.5, 2.5]).floor()", [-2, 2]),
        ("tensor([-1.5, 2.5]).ceil()", [-1, 3]),
        ("tensor([2**53 + 1]).floor()", [2**53 + 1]),
        ("tensor([0.5, 1.5, 2.5, -3.5]).round()", [0, 2, 2, -4]),
        ("tensor([0.25, 0.75], dtype=torch.float64).round(decimals=1)", [0.2, 0.8]),
        ("tensor([1250.0, 1351.0]).round(decimals=-2)", [1200, 1400]),
        ("tensor([7, -7, 7, -7]) % tensor([3, 3, -3, -3])", [1, 2, -2, -1]),
        ("tensor([7, -7, 7, -7]).fmod(tensor([3, 3, -3, -3]))", [1, -1, 1, -1]),
        ("tensor([7, -(2**31)], dtype=torch.int32).fmod(-1)", [0, 0]),
        ("tensor([-(2**63)]) % -1", [0]),
        ("-5.5 % tensor([2.0, inf])", [0.5, math.inf]),
        ("tensor([1e308], dtype=torch.float64).fmod(0.5)", [0]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("tensor([-0.5]).ceil()", 0.0),
        ("tensor([0.5 - 2**-25]).round()", 1.0),
        ("tensor([0.25]).round(decimals=1)", 0.3),
        ("tensor([-4.0]).fmod(2)", 0.0),
        ("tensor([1.0]) % 0", 0.0),
    ],
)
def test_a_near_miss_is_wrong(evaluate, text, wrong):
    with pytest.raises(Mismatch):
        check_values("y", evaluate(text), np.array([wrong]))


def test_an_integer_divisor_of_zero_is_refused(evaluate):
    with pytest.raises(Refused, match="rejects-zero-divisor"):
        evaluate("tensor([1]) % 0")
