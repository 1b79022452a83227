from math import e, inf, log, nan, tanh

import numpy as np
import pytest

from torchconform.known.pointwise_binary import twice
from torchconform.reference.core.derivatives import objective
from torchconform.reference.core.outcomes import Refused
from torchconform.reference.core.parse import parse


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f"F.silu(tensor([{log(3)}, inf]))", [0.75 * log(3), inf]),
        ("F.mish(tensor([1.0, 100.0]))", [tanh(log(1 + e)), 100]),
        ("F.softplus(tensor([0.0, 0.5, 0.75]), 2, 1)", [log(2) / 2, log(1 + e) / 2, 0.75]),
        ("F.softplus(tensor([95.0]), threshold=100)", [95]),
        ("F.logsigmoid(tensor([-1000.0, 0.0, 40.0]))", [-1000, -log(2), -(e**-40)]),
        ("F.elu(tensor([-inf, -1e-9, 2.0]), 2)", [-2, -2e-9, 2]),
        ("F.celu(tensor([-2.0, 2.0]), 2)", [2 / e - 2, 2]),
        ("F.selu(tensor([-inf, 1.0]))", [-1.7580993, 1.050701]),
        ("F.leaky_relu(tensor([-2.0, 3.0, nan]))", [-0.02, 3, nan]),
        ("F.prelu(-ones(1, 2, 2), tensor([0.5, 2.0]))", [[[-0.5, -0.5], [-2, -2]]]),
        ("F.hardtanh(tensor([-5, 1, 2**53 + 1]), -2, 3)", [-2, 1, 3]),
        ("F.relu6(tensor([-1.0, 7.0, nan]))", [0, 6, nan]),
        ("F.hardsigmoid(tensor([-4.0, 1.5, inf, nan]))", [0, 0.75, 1, nan]),
        ("F.hardswish(tensor([-inf, -1.5, 3e38, nan]))", [0, -0.375, 3e38, nan]),
        ("F.threshold(tensor([1.0, 1.5]), 1, 20)", [20, 1.5]),
        ("F.hardshrink(tensor([-0.75, 0.5, nan]))", [-0.75, 0, nan]),
        ("F.softshrink(tensor([-0.75, 0.5, nan]))", [-0.25, 0, nan]),
        ("F.tanhshrink(tensor([1.0]))", [1 - tanh(1)]),
        ("F.softsign(tensor([-3.0]))", [-0.75]),
        (f"F.glu(tensor([[4.0], [{log(3)}]]), 0)", [[3]]),
    ],
)
def test_values(evaluate, text, values):
    result = evaluate(text)
    np.testing.assert_allclose(result.values, values, rtol=1e-6)
    assert result.slack is None or np.isfinite(result.slack).all()


@pytest.mark.parametrize(
    ("call", "x", "slope"),
    [
        ("F.hardswish(x)", -3, 0),
        ("F.hardswish(x)", 3, 1),
        ("F.hardsigmoid(x)", 3, 0),
        ("F.relu6(x)", 6, 0),
        ("F.hardtanh(x)", -1, 0),
        ("F.elu(x, 2.0)", 0, 2),
        ("F.leaky_relu(x, 0.25)", 0, 0.25),
        ("F.leaky_relu(x, -0.5)", 0, 0),
        ("F.leaky_relu(x, 2.0)", 0, 1),
        ("F.hardshrink(x)", 0.5, 0),
        ("F.softshrink(x, 0.0)", 0, 1),
        ("F.threshold(x, 1, 20)", 1, 0),
        ("F.softplus(x, 1, 0)", 0, 0.5),
    ],
)
def test_a_kink_has_one_gradient(slopes, call, x, slope):
    assert slopes(call, x) == pytest.approx((slope, slope), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("F.glu(counting(2, 3))", "odd-size"),
        ("F.prelu(counting(3), counting(3))", "weight-shape"),
        ("F.softshrink(counting(2), -1)", "negative-lambda"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


@pytest.mark.parametrize(("x", "is_judged"), [(0.0, False), (-1.0, True)])
def test_a_kink_has_no_second_derivative(x, is_judged):
    case = parse(twice("F.elu(x)", x))
    slope = objective(case, case.steps, "cpu").slope(case.inputs[0], np.ones(1))
    assert (slope and slope.low) == (pytest.approx(e**x, rel=1e-3) if is_judged else None)
