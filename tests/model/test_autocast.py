"""Autocast: the lists of each device, and a cache that changes nothing."""

import numpy as np
import pytest

from torchconform.reference.core.derivatives import objective
from torchconform.reference.core.outcomes import Refused, Terms
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program
from torchconform.reference.core.source import step_lines
from torchconform.reference.transformer import encoder_shapes

OPERANDS = "x = counting(2, 2); h = counting(2, 2, dtype=torch.bfloat16)\n"
LAYER = "x = ones(1, 2); w = ones(1, 2, requires_grad=True)\n"


def under_autocast(call, device):
    program = Program(Terms(device))
    case = parse(f"{OPERANDS}with Autocast(torch.bfloat16):\n    {call}")
    return [program.run(step) for step in case.steps][-1]


@pytest.mark.parametrize(
    ("call", "on_cpu", "on_cuda"),
    [
        ("x @ h", "bfloat16", "bfloat16"),
        ("x.mv(counting(2))", "float32", "bfloat16"),
        ("h.softmax(0)", "bfloat16", "float32"),
        ("h.trace()", "float32", "bfloat16"),
        ("F.mse_loss(h, h)", "float32", "float32"),
        ("2 / h", "bfloat16", "float32"),
        ("h / 2", "bfloat16", "bfloat16"),
        ("F.pad(h, (1, 1), 'reflect')", "float32", "bfloat16"),
        ("F.pad(h, (1, 1))", "bfloat16", "bfloat16"),
        ("torch.cat([h, h])", "bfloat16", "bfloat16"),
        ("x.double() @ x.double()", "float64", "float64"),
        ("x.addmm_(counting(2, 2), counting(2, 2))", "float32", "float32"),
        ("torch.mm(x, x, out=counting(2, 2))", "float32", "float32"),
        ("h.prod(dtype=torch.float16)", "float16", "float16"),
    ],
)
def test_the_lists(call, on_cpu, on_cuda):
    assert [under_autocast(call, d).dtype.name for d in ("cpu", "cuda")] == [on_cpu, on_cuda]


def test_the_widest_dtype_lets_mixed_operands_meet():
    call = "h.index_copy(0, tensor([1, 0]), x)"
    assert under_autocast(call, "cpu").dtype.name == "float32"
    with pytest.raises(Refused):
        under_autocast(call, "cuda")


def test_operands_are_rounded_first():
    result = under_autocast("tensor([[257.0, -256.0]]) @ ones(2, 1)", "cpu")
    assert result.values.tolist() == [[0]]


def test_a_disabled_region_casts_nothing(evaluate):
    result = evaluate(f"{OPERANDS}with Autocast(torch.bfloat16, nested=False):\n    x @ x")
    assert result.dtype.name == "float32"


def test_a_weight_first_used_under_no_grad_gets_its_gradient():
    case = parse(
        f"{LAYER}with Autocast(torch.bfloat16):\n"
        "    with torch.no_grad():\n        F.linear(x, w)\n    y = F.linear(x, w)\n"
        "y.backward(ones(1, 1))"
    )
    total, weight = objective(case, case.steps, "cpu"), case.inputs[1]
    assert [total.slope(weight, unit[None]).low for unit in np.eye(2)] == pytest.approx([1, 1])


def test_a_changed_weight_is_cast_again(evaluate):
    text = (
        f"{LAYER}with Autocast(torch.bfloat16):\n"
        "    F.linear(x, w)\n    with torch.no_grad():\n        w.mul_(3)\n    F.linear(x, w)"
    )
    assert evaluate(text).values.tolist() == [[6]]
    assert "".join(step_lines(parse(text))).count("torch.autocast") == 1


def test_binary_cross_entropy_is_refused_on_cuda_alone():
    call = "F.binary_cross_entropy(h / 4, h / 4)"
    assert under_autocast(call, "cpu").dtype.name == "float32"
    with pytest.raises(Refused):
        under_autocast(call, "cuda")


def test_an_encoder_layer_in_evaluation_takes_lower_activations(evaluate):
    shapes = encoder_shapes(2, 2, bias=False)
    weights = ", ".join(f"{name!r}: ones{shape}" for name, shape in shapes.items())
    result = evaluate(
        "x = tensor([[[1.0, -1.0]]], dtype=torch.bfloat16)\n"
        "with Autocast(torch.bfloat16):\n    with torch.no_grad():\n"
        f"        TransformerEncoderLayer({{{weights}}}, x, d_model=2, nhead=2, "
        "dim_feedforward=2, bias=False, batch_first=True, training=False)"
    )
    assert result.values.ravel() == pytest.approx([1, -1], abs=0.01)
    assert np.isfinite(result.slack).all()
