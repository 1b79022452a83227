import numpy as np
import pytest

from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.parse import parse

DIAGONAL = "tensor([[2.0, 0.0], [0.0, 0.25]])"


@pytest.mark.parametrize(
    ("options", "last"), [("", 4), ("rtol=0.2", 0), ("atol=0.2", 4), ("atol=tensor(0.5)", 0)]
)
def test_pinv_drops_what_is_below_the_tolerance(evaluate, options, last):
    result = evaluate(f"torch.linalg.pinv({DIAGONAL}, {options})")
    assert result.values.tolist() == [[0.5, 0], [0, last]]


def test_a_rank_that_rounding_decides_is_open(evaluate):
    assert np.isinf(evaluate(f"torch.linalg.pinv({DIAGONAL}, rtol=0.125)").slack).all()


def test_the_results_of_lstsq(evaluate):
    results = evaluate("torch.linalg.lstsq(ones(2, 1), tensor([[1.0], [3.0]]), driver='gelsd')")
    assert [x.values.item() for x in results] == pytest.approx([2, 2, 1, 2**0.5])


def test_the_solution_has_the_least_norm(evaluate):
    solution, residuals, *_ = evaluate("torch.linalg.lstsq(ones(2, 2), ones(2), 0.001)")
    assert (solution.values, residuals.shape) == (pytest.approx([0.5, 0.5]), (0,))


def test_a_batch_of_vectors_has_a_derivative():
    case = parse("""
        B = ones(2, 3, requires_grad=True)
        lstsq_solution(torch.eye(3).repeat(2, 1, 1), B).backward(ones(2, 3))
    """)
    slope = Objective(case, case.steps, "cpu").slope(case.inputs[0], np.ones((2, 3)))
    assert slope.low == pytest.approx(6)
