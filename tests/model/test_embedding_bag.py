import numpy as np
import pytest

from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.parse import parse


@pytest.mark.parametrize(
    ("options", "bags"),
    [
        ("", [2, 0, 2]),
        ("mode='max'", [3, 0, 2]),
        ("mode='sum', per_sample_weights=tensor([10.0, 1, 2])", [13, 0, 4]),
        ("padding_idx=-1", [1, 0, 2]),
        ("include_last_offset=True", [2, 0]),
    ],
)
def test_bags(evaluate, options, bags):
    result = evaluate(
        f"F.embedding_bag(tensor([1, 3, 2]), counting(4, 1), tensor([0, 2, 2]), {options})"
    )
    assert result.values.ravel().tolist() == bags


def test_each_row_is_scaled_by_its_own_frequency():
    case = parse("""
        table = zeros(3, 1, requires_grad=True)
        bags = F.embedding_bag(tensor([[0, 0, 0, 2]]), table, mode='sum', scale_grad_by_freq=True)
        bags.backward(ones(1, 1))
    """)
    objective = Objective(case, case.steps, "cpu")
    slopes = [next(objective.slopes(case.inputs[1], row[:, None])) for row in np.eye(3)]
    assert [slope.low for slope in slopes] == pytest.approx([1, 0, 1])
