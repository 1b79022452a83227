import numpy as np
import pytest

from torchconform.reference.core.outcomes import Terms
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tensor([2j, 0j, 1 + 0j]).to(torch.bool)", [True, False, True]),
        ("tensor([nan, -0.0]).bool()", [True, False]),
        ("tensor([1 + 2**-11 + 2**-30], dtype=torch.float64).half()", [1 + 2**-10]),
        ("tensor([1 + 2**-11], dtype=torch.float64).half()", [1]),
        ("tensor([2**30 + 2**22 + 1]).bfloat16()", [2**30 + 2**23]),
        ("tensor([-1.9, 1.9]).int()", [-1, 1]),
        ("tensor([300, -1]).byte()", [44, 255]),
        ("tensor([1.5]).type('torch.LongTensor')", [1]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


def test_a_float_that_an_integer_cannot_hold_is_unspecified(evaluate):
    result = evaluate("tensor([127.9, 128.0, -128.9, -129.0, nan]).char()")
    assert np.isinf(result.slack).tolist() == [False, True, False, True, True]


def test_the_other_tensor_lends_no_graph(evaluate):
    other = "counting(1, dtype=torch.float64, requires_grad=True)"
    assert not evaluate(f"counting(2).to({other})").requires_grad


@pytest.mark.usefixtures("evaluate")
@pytest.mark.parametrize(
    ("device", "text", "place", "is_self"),
    [
        ("cpu", "counting(2).float()", "device", True),
        ("cpu", "counting(2).to(torch.float32, copy=True)", "device", False),
        ("cpu", "counting(2, place='cpu').to(device)", "device", True),
        ("cpu", "counting(2).cpu()", "device", True),
        ("cuda", "counting(2).cpu()", "cpu", False),
        ("cuda", "counting(2).cuda()", "device", True),
        ("cuda", "counting(2, place='cpu').cuda()", "device", False),
        ("cuda", "counting(2, place='cpu').double()", "cpu", False),
        ("cuda", "counting(2).type_as(counting(1, place='cpu'))", "cpu", False),
    ],
)
def test_the_input_is_returned_only_if_nothing_changes(device, text, place, is_self):
    case, program = parse(text), Program(Terms(device))
    result = program.run(case.steps[0])
    assert (result.place, result is program.values[case.inputs[0]]) == (place, is_self)
