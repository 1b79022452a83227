import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        ("tensor([nan, -0.0, 2.0]).logical_and(tensor([1j, 1j, 0j]))", [1, 0, 0], "bool"),
        ("tensor([0], dtype=torch.int8).logical_or(tensor(256))", [1], "bool"),
        ("tensor([2, 2, 0]).logical_xor(tensor([1, 0, 0]))", [0, 1, 0], "bool"),
        ("tensor([0.0, 0.5]).logical_not_()", [1, 0], "float32"),
        ("tensor([12, -1]) & 10", [8, 10], "int64"),
        ("tensor([True, False]) | 2", [3, 2], "int64"),
        ("tensor([255], dtype=torch.uint8) ^ tensor([-1], dtype=torch.int8)", [-256], "int16"),
        ("~tensor([0, 5], dtype=torch.uint8)", [255, 250], "uint8"),
        ("~tensor([True, False])", [0, 1], "bool"),
        ("1 << tensor([6, 7, 8], dtype=torch.int8)", [64, -128, 0], "int8"),
        ("tensor([1]) << 64", [0], "int64"),
        ("x = tensor([-7, 7])\nx >>= 1", [-4, 3], "int64"),
    ],
)
def test_values(evaluate, text, values, dtype):
    result = evaluate(text)
    assert (result.values.tolist(), result.dtype.name) == (values, dtype)


def test_only_undefined_shifts_are_left_open(evaluate):
    result = evaluate("-1 >> tensor([-1, 0, 7, 8], dtype=torch.int8)")
    assert np.isinf(result.slack).tolist() == [True, False, False, True]


def test_bits_of_floats_are_refused(evaluate):
    with pytest.raises(Refused, match="rejects-inexact"):
        evaluate("tensor([1]) & 1.0")
