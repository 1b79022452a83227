import numpy as np
import pytest

from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.parse import parse


def test_values(evaluate):
    assert evaluate("tensor([[0.0, 2.0], [3.0, 1.0]]).det()").values == pytest.approx(-6)
    assert evaluate("counting(0, 0).det()").values == 1
    assert [x.values for x in evaluate("zeros(2, 2).slogdet()")] == [0, -np.inf]
    sign, logarithm = evaluate("tensor([[2j]]).slogdet()")
    assert (sign.values, logarithm.values) == (1j, pytest.approx(np.log(2)))


def test_a_singular_matrix_has_its_cofactors_for_a_gradient():
    case = parse("tensor([[0.0, 2.0], [0.0, 3.0]], requires_grad=True).det().backward()")
    objective = Objective(case, case.steps, "cpu")
    slopes = [objective.slope(case.inputs[0], unit).low for unit in np.eye(4).reshape(4, 2, 2)]
    assert slopes == pytest.approx([3, 0, -2, 0], abs=1e-6)
