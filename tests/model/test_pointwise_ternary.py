import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        ("tensor([1.0, 4.0]).lerp(tensor(10.0), 0.5)", [5.5, 7], "float32"),
        ("tensor(1.0).lerp(tensor(3.0), tensor([0.0, 1.0, -1.0]))", [1, 3, -1], "float32"),
        ("tensor([0j]).lerp(tensor([2j]), 1j)", [-2], "complex64"),
        ("tensor([1]).addcmul(tensor([2]), tensor([3]), value=-2)", [-11], "int64"),
        ("tensor([1], dtype=torch.int8).addcmul(tensor(16), tensor(16))", [1], "int8"),
        ("tensor([1]).addcdiv(tensor([3]), tensor([2.0]), value=4)", [7], "float32"),
    ],
)
def test_values(evaluate, text, values, dtype):
    result = evaluate(text)
    assert (result.values.tolist(), result.dtype.name) == (values, dtype)


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("tensor([1.0]).lerp(tensor([1e8]), 0.0)", 0.0),
        ("tensor([1.0]).lerp(tensor([nan]), 0.0)", 1.0),
        ("tensor([1.0]).addcmul(tensor([2.0]), tensor([3.0]))", 7 + 1e-5),
        ("tensor([1.0]).addcdiv(tensor([2.0]), tensor([0.0]))", 1.0),
    ],
)
def test_a_near_miss_is_wrong(evaluate, text, wrong):
    with pytest.raises(Mismatch):
        check_values("y", evaluate(text), np.array([wrong]))


def test_addcdiv_refuses_an_integer_quotient(evaluate):
    with pytest.raises(Refused, match="rejects-integers"):
        evaluate("tensor([1.0]).addcdiv(tensor([4]), tensor([True]))")
