import math

import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        ("tensor([True, False]).square()", [1, 0], "int64"),
        ("tensor([16, -3], dtype=torch.int8).square()", [0, 9], "int8"),
        ("tensor([-128, -5], dtype=torch.int8).abs()", [-128, 5], "int8"),
        ("tensor([3 - 4j]).abs()", [5], "float32"),
        ("tensor([4, 9]).sqrt()", [2, 3], "float32"),
        ("tensor([complex(-4, 0)], conj=True).sqrt()", [-2j], "complex64"),
        ("tensor([0, 1]).exp()", [1, math.e], "float32"),
        (f"tensor([{math.pi / 6}], dtype=torch.float64).sin()", [0.5], "float64"),
        ("-tensor([1, 0], dtype=torch.uint8)", [255, 0], "uint8"),
        ("tensor([-inf, -0.0, 1e-40]).sign()", [-1, 0, 1], "float32"),
        ("tensor([4, 0]).reciprocal()", [0.25, math.inf], "float32"),
        ("tensor([2j]).reciprocal()", [-0.5j], "complex64"),
        ("tensor([1, 0]).log()", [0, -math.inf], "float32"),
        ("tensor([-1 + 0j], conj=True).log()", [-math.pi * 1j], "complex64"),
        (f"tensor([{math.pi / 3}]).cos()", [0.5], "float32"),
        (f"tensor([{math.log(2)}, -inf]).tanh()", [0.6, -1], "float32"),
        (f"tensor([{math.log(3)}, -inf, inf]).sigmoid()", [0.75, 0, 1], "float32"),
        ("tensor([-500 + 0j]).sigmoid()", [0], "complex64"),
        ("tensor([4.0, -0.0, inf]).rsqrt()", [0.5, -math.inf, 0], "float32"),
        ("tensor([-1, 10]).exp2()", [0.5, 1024], "float32"),
        ("tensor([1.0, -inf]).expm1()", [math.e - 1, -1], "float32"),
        ("tensor([-2 + 0j], conj=True).log1p()", [-math.pi * 1j], "complex64"),
        ("tensor([8]).log2()", [3], "float32"),
        ("tensor([1000]).log10()", [3], "float32"),
        ("tensor([nan, -inf], dtype=torch.float16).nan_to_num(2)", [2, -65504], "float16"),
        ("tensor([complex(inf, 3)]).nan_to_num(posinf=7)", [7 + 3j], "complex64"),
    ],
)
def test_values(evaluate, text, values, dtype):
    result = evaluate(text)
    assert (result.values.tolist(), result.dtype.name) == (pytest.approx(values), dtype)


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("tensor([4.0]).sqrt()", 2 - 2**-23),
        ("tensor([-1.0]).sqrt()", 1.0),
        ("tensor([-0.0]).sin()", 0.0),
        ("tensor([1.0]).exp()", math.e + 4 * 2**-22),
        ("-tensor([0.0])", 0.0),
        ("tensor([-0.0]).reciprocal()", math.inf),
        ("tensor([-80.0]).sigmoid()", 0.0),
        ("tensor([-500 + 0j]).sigmoid()", complex(math.nan, 0)),
        ("tensor([1e-10]).tanh()", 0.0),
        ("tensor([1e-10]).expm1()", 0.0),
        ("tensor([1e-10]).log1p()", 0.0),
        ("tensor([1e-10 + 0j]).log1p()", 0j),
    ],
)
def test_a_near_miss_is_wrong(evaluate, text, wrong):
    with pytest.raises(Mismatch):
        check_values("y", evaluate(text), np.array([wrong]))


def test_abs_refuses_bool(evaluate):
    with pytest.raises(Refused, match="rejects-bool"):
        evaluate("tensor([True]).abs()")
