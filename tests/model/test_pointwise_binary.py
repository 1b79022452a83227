from math import inf, log

import pytest


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        ("torch.rsub(tensor([1, 2]), 10, alpha=3)", [7, 4], "int64"),
        ("tensor([2, -3]).copysign(tensor([-0.0, 0.0]))", [-2, 3], "float32"),
        ("tensor([0.0, 2**-100]).ldexp(tensor([200]))", [0, 2**100], "float32"),
        ("ones(1, dtype=torch.float16).ldexp(tensor([-2]))", [0.25], "float16"),
        ("tensor([3.0]).ldexp(tensor([0.5]))", [18**0.5], "float32"),
        (
            "tensor([1000.0, -inf]).logaddexp(tensor([1000.0, -inf]))",
            [1000 + log(2), -inf],
            "float32",
        ),
    ],
)
def test_values(evaluate, text, values, dtype):
    result = evaluate(text)
    assert (result.values.tolist(), result.dtype.name) == (pytest.approx(values), dtype)


def test_the_gradient_of_ldexp_is_the_power_for_a_negative_exponent(slopes):
    assert slopes("torch.ldexp(x, tensor(-2))", 1) == (0.25, 0.25)
