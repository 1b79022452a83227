import numpy as np
import pytest

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.outcomes import Refused

M = "tensor([[1.0, 2.0], [3.0, 4.0]])"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{M}.norm(1)", 10),
        (f"{M}.norm(inf, 0)", [3, 4]),
        (f"{M}.norm(-inf)", 1),
        ("counting(4).norm(0)", 3),
        ("tensor([3j, 4]).norm()", 5),
        ("tensor([2.0, 2.0]).norm(-1)", 1),
        ("torch.linalg.vector_norm(tensor([[-1000.0]]), 20, dim=1)", [1000]),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_array_equal(evaluate(text).values, expected)
    assert evaluate(text).shape == np.shape(expected)


def test_result_dtypes(evaluate):
    assert evaluate("tensor([1], dtype=torch.uint8).sum()").dtype is dtypes.int64
    assert evaluate("tensor([2], dtype=torch.uint8).any()").dtype is dtypes.uint8
    assert evaluate("tensor([1j]).norm()").dtype is dtypes.float32


def test_a_norm_may_overflow_except_over_dims_of_size_1(evaluate):
    assert evaluate("tensor([1e20, 1e20]).norm()").slack == UNSPECIFIED
    assert evaluate("torch.linalg.vector_norm(tensor(1e20), dim=0)").slack == UNSPECIFIED
    assert evaluate("tensor(1e200j, dtype=torch.complex128).norm()").slack == UNSPECIFIED
    assert evaluate("tensor([1e20]).norm()").slack is None


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2).norm(dtype=torch.complex64)", "narrowing"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
