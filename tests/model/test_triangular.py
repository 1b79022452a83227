import pytest

from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tensor([[1, 2, 3], [4, 5, 6]]).tril()", [[1, 0, 0], [4, 5, 0]]),
        ("tensor([[1, 2, 3], [4, 5, 6]]).triu_(1)", [[0, 2, 3], [0, 0, 6]]),
        ("tensor([[1.0, nan], [2.0, inf]]).tril(-1)", [[0, 0], [2, 0]]),
        ("counting(2, 2).tril(2**63 - 1)", [[0, 1], [2, 3]]),
        ("tensor([4.0, 5.0], shape=(2, 2), strides=(0, 1)).triu()", [[4, 5], [0, 5]]),
        ("counting(2, 1, 2, strides=(0, 2, 1), offset=1).tril_()", [[[1, 0]], [[1, 0]]]),
        ("counting(4, 2).trace()", 3),
        ("counting(4, 1).fill_diagonal_(9)", [[9], [1], [2], [3]]),
        (
            "counting(4, 2, strides=(1, 4)).fill_diagonal_(9, True)",
            [[9, 4], [1, 9], [2, 6], [9, 7]],
        ),
        ("counting(2, 2, 2).fill_diagonal_(9)", [[[9, 1], [2, 3]], [[4, 5], [6, 9]]]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


def test_an_expanded_matrix_cannot_hold_its_triangle(evaluate):
    with pytest.raises(Refused, match="in-place"):
        evaluate("tensor([4.0, 5.0], shape=(2, 2), strides=(0, 1)).triu_()")


def test_the_trace_of_narrow_integers_does_not_wrap(evaluate):
    total = evaluate("tensor([[100, 0], [0, 100]], dtype=torch.int8).trace()")
    assert (total.dtype, total.values.item()) == (dtypes.int64, 200)
