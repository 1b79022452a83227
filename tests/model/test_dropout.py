"""The promises on dropout accept NumPy's masks, and notice small faults."""

import numpy as np
import pytest

from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.parse import parse

UNIFORM = np.random.default_rng(0).random((200, 200))
KEPT = UNIFORM > 0.2
FAULTS = {
    "a scale that is 0.01% off": KEPT * 1.2501,
    "no scale": KEPT * 1.0,
    "a tenth more dropped": (UNIFORM > 0.225) * 1.25,
    "one mask for all rows": KEPT[[0] * 200] * 1.25,
    "one mask for both halves": np.tile(KEPT[:100], (2, 1)) * 1.25,
    "a tail that is never dropped": (KEPT | (np.arange(200) > 190)[:, None]) * 1.25,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_noticed(evaluate, fault):
    promise = evaluate("F.dropout(ones(200, 200), 0.2)").promise
    assert promise(KEPT * 1.25) is None
    assert promise(FAULTS[fault])


def test_a_channel_is_dropped_as_a_whole(evaluate):
    promise = evaluate("F.dropout2d(ones(1, 2, 1, 2))").promise
    assert promise(np.reshape([2.0, 2, 0, 0], (1, 2, 1, 2))) is None
    assert promise(np.reshape([2.0, 0, 2, 0], (1, 2, 1, 2)))


def test_evaluation_changes_nothing(evaluate):
    assert evaluate("F.dropout(counting(3), 0.5, False)").values.tolist() == [0, 1, 2]


def test_the_gradient_follows_the_mask_that_was_drawn():
    case = parse("F.dropout(tensor([3.0, 3.0, 0.0], requires_grad=True)).backward(ones(3))")
    objective = Objective(case, case.steps, "cpu", {case.steps[0]: np.array([0.0, 6, 0])})
    slopes = [objective.slope(case.inputs[0], unit) for unit in np.eye(3)]
    assert [(each.low, each.high) for each in slopes] == [(0, 0), (2, 2), (0, 2)]
