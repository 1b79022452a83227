from math import nan

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("eq", [0, 1, 0, 0]),
        ("ne", [1, 0, 1, 1]),
        ("gt", [0, 0, 1, 0]),
        ("ge", [0, 1, 1, 0]),
        ("lt", [1, 0, 0, 0]),
        ("le", [1, 1, 0, 0]),
    ],
)
def test_relations(evaluate, name, values):
    assert evaluate(f"tensor([-inf, -0.0, 1.0, nan]).{name}(0)").values.tolist() == values


@pytest.mark.parametrize(
    "text",
    [
        "tensor([2**53]) < tensor([2**53 + 1])",
        "tensor([2**24 + 1]) == 2.0**24",
        "tensor([0.1]) == 0.1",
        "tensor([44], dtype=torch.uint8) == 300",
        "tensor([200], dtype=torch.uint8) > tensor([-1], dtype=torch.int8)",
        "1 < tensor([2])",
        "tensor([complex(1, nan)]).isnan()",
    ],
)
def test_true_in_the_promoted_dtype(evaluate, text):
    assert evaluate(text).values.tolist() == [True]


def test_equal(evaluate):
    assert evaluate("counting(2).equal(tensor([0, 1]))") is True
    assert evaluate("counting(2).equal(counting(1, 2))") is False
    assert evaluate("x = tensor([nan]); x.equal(x)") is False


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("torch.maximum(tensor([1, 2, 4, -1]), tensor([0, 4, 10, -3]))", [1, 4, 10, -1]),
        ("torch.minimum(tensor([1.0, 1.0, nan]), tensor([0.0, nan, 0.0]))", [0, nan, nan]),
    ],
)
def test_values(evaluate, text, values):
    np.testing.assert_array_equal(evaluate(text).values, values)


def test_only_a_tie_leaves_the_sign_of_zero_open(evaluate):
    result = evaluate("torch.maximum(tensor([0.0, -0.0]), tensor([-0.0, -1.0]))")
    assert (result.slack > 0).tolist() == [True, False]
