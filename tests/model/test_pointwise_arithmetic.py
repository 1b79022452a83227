import math

import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program

LOWEST = "tensor([7, -(2**31)], dtype=torch.int32)"


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        ("counting(3, 1) + counting(1, 2)", [[0, 1], [1, 2], [2, 3]], "float32"),
        ("tensor([1], dtype=torch.uint8) + 300", [45], "uint8"),
        ("tensor([2**53]) + 1", [2**53 + 1], "int64"),
        ("tensor([True, False]) + tensor([True, False])", [True, False], "bool"),
        ("tensor([2 + 1j]) + tensor([complex(inf, 0)])", [complex(math.inf, 1)], "complex64"),
        ("tensor([9.0]).sub(tensor([2.0]), alpha=3)", [3], "float32"),
        ("1.5 - tensor([2])", [-0.5], "float32"),
        ("tensor([2]) * tensor([1.5], dtype=torch.float16)", [3], "float16"),
        ("tensor([2]) * tensor(1.5, dtype=torch.float64)", [3], "float64"),
        ("tensor([1 + 2j]) * 1j", [-2 + 1j], "complex64"),
        ("tensor([1, 2]) / tensor([2, 0])", [0.5, math.inf], "float32"),
        ("tensor([-7, 7]).div(2, rounding_mode='trunc')", [-3, 3], "int64"),
        ("tensor([-7, 7]) // 2", [-4, 3], "int64"),
        ("tensor([1.0], dtype=torch.float64) // 0.1", [9], "float64"),
        (f"{LOWEST}.div(-1, rounding_mode='trunc')", [-7, -(2**31)], "int32"),
        (f"{LOWEST} // -1", [-7, -(2**31)], "int32"),
        ("tensor([2.0**120]) // 2.0**-20", [math.inf], "float32"),
        ("tensor([3]) ** 39", [3**39], "int64"),
        ("tensor([2, 1, -1]) ** tensor([-1])", [0, 1, -1], "int64"),
        ("2 ** tensor([-1.0, 3.0])", [0.5, 8], "float32"),
    ],
)
def test_values(evaluate, text, values, dtype):
    result = evaluate(text)
    assert (result.dtype.round(result.values).tolist(), result.dtype.name) == (values, dtype)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("tensor([1.0]) + 2.0**-24", [1], [1 + 2**-23]),
        ("tensor([-0.0]) * 2", [-0.0], [0.0]),
        # The scalar may be rounded to float16 first, or kept in float32.
        ("tensor([3.0], dtype=torch.float16) * 2049", [6144, 6148], [6152]),
        ("tensor([2.0]) ** 10", [1024, 1024 + 2**-13], [1024 + 2**-10]),
    ],
)
def test_accuracy(evaluate, text, right, wrong):
    result = evaluate(text)
    for value in right:
        check_values("y", result, np.array([value], float))
    for value in wrong:
        with pytest.raises(Mismatch):
            check_values("y", result, np.array([value], float))


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2) * counting(3)", "rejects-mismatch"),
        ("tensor([1]).add(1, alpha=0.5)", "rejects-alpha"),
        ("tensor([1]) - True", "rejects-bool"),
        ("tensor([1]) // 0", "rejects-zero-divisor"),
        ("tensor([1j]) // 2", "rejects-complex"),
        ("tensor([2]) ** -1", "rejects-negative-power"),
        ("tensor([1]).div_(2)", "in-place"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


def test_complex32_is_unspecified(evaluate):
    with pytest.raises(Unspecified):
        evaluate("tensor([1.0], dtype=torch.float16) + 1j")


def test_only_a_0_dim_host_tensor_mixes_with_a_device_tensor():
    def on_cuda(host):
        return Program(Terms("cuda")).run(parse(f"counting(2) + {host}").steps[0])

    assert on_cuda("tensor(1.0, place='cpu')").place == "device"
    with pytest.raises(Refused, match="rejects-devices"):
        on_cuda("tensor([1.0], place='cpu')")


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("tensor([560.0], dtype=torch.bfloat16) // 3", 186.0, 187.0),
        ("tensor([0j]) ** tensor([0j])", 1 + 0j, complex(math.nan, math.nan)),
        ("tensor([complex(inf, 1)]).reciprocal()", 0j, complex(math.nan, 0)),
    ],
)
def test_a_result_with_one_right_value_has_no_slack(evaluate, text, right, wrong):
    check_values("y", evaluate(text), np.array([right]))
    with pytest.raises(Mismatch):
        check_values("y", evaluate(text), np.array([wrong]))
