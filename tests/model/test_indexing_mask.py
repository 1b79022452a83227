import pytest

from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("counting(2, 2).masked_select(tensor([True, False]))", [0, 2]),
        ("counting(2).masked_select(tensor([[True], [True]]))", [0, 1, 0, 1]),
        ("counting(2, 2, strides=(1, 2)).masked_select(tensor(True))", [0, 2, 1, 3]),
        ("tensor([[0.0, nan], [-0.0, 1e-45]]).nonzero()", [[0, 1], [1, 1]]),
        ("tensor([0j, 2j]).argwhere()", [[1]]),
        ("tensor(3).nonzero()", [[]]),
        ("torch.where(tensor([[True], [False]]), counting(2), 9)", [[0, 1], [9, 9]]),
        ("counting(2).where(tensor([False, True]), tensor(7))", [7, 1]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


def test_a_condition_alone_gives_coordinates(evaluate):
    columns = evaluate("torch.where(tensor([[1, 0, 0], [0, 1, 0], [1, 1, 0]]))")
    assert [column.values.tolist() for column in columns] == [[0, 1, 2, 2], [0, 1, 0, 1]]


def test_where_promotes_its_branches_alone(evaluate):
    assert evaluate("torch.where(tensor([True]), 1, 2.5)").dtype is dtypes.float32
    assert evaluate("torch.where(tensor([True]), counting(1), 1j)").dtype is dtypes.complex64


def test_where_refuses_a_number_that_overflows(evaluate):
    with pytest.raises(Refused, match="overflow"):
        evaluate("torch.where(tensor([True]), -1e6, counting(1, dtype=torch.float16))")


def test_masked_writes_broadcast_and_go_in_row_major_order(evaluate):
    filled = evaluate("counting(2).masked_fill(tensor([[True], [False]]), tensor(7))")
    scattered = evaluate("counting(2, 2).masked_scatter(tensor([False, True]), counting(3))")
    assert filled.values.tolist() == [[7, 7], [0, 1]]
    assert scattered.values.tolist() == [[0, 0], [2, 1]]
