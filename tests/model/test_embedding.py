import numpy as np
import pytest

from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.parse import parse


def test_one_hot(evaluate):
    assert evaluate("F.one_hot(tensor([2, 0]))").values.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_embedding_looks_up_the_padding_row_like_any_other(evaluate):
    result = evaluate("F.embedding(tensor([[2], [0]]), counting(3, 2), padding_idx=2)")
    assert result.values.tolist() == [[[4, 5]], [[0, 1]]]


def test_max_norm_scales_the_long_rows_that_are_used_in_the_weight_itself(evaluate):
    weight = evaluate("""
        weight = tensor([[3.0, 4.0], [0.5, 0.0], [6.0, 8.0]])
        F.embedding(tensor([0, 1]), weight, max_norm=2.5)
        weight.detach()
    """)
    assert weight.values.tolist() == [[1.5, 2], [0.5, 0], [6, 8]]


@pytest.mark.parametrize(
    ("options", "gradient"),
    [
        ("", [4, 0, 3]),
        ("padding_idx=-1", [4, 0, 0]),
        ("scale_grad_by_freq=True", [4, 0, 1.5]),
        ("max_norm=0.5", [4, 0, 3]),
    ],
)
def test_embedding_gradient(options, gradient):
    case = parse(f"""
        rows = F.embedding(tensor([2, 2, 0]), counting(3, 1, requires_grad=True), {options})
        rows.backward(tensor([[1.0], [2.0], [4.0]]))
    """)
    objective = Objective(case, case.steps, "cpu")
    slopes = [next(objective.slopes(case.inputs[1], row[:, None])) for row in np.eye(3)]
    assert [slope.low for slope in slopes] == pytest.approx(gradient)
