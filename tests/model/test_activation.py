from math import log, nan

import numpy as np
import pytest

# Its softmax is [[1/4, 3/4], [1/2, 1/2]].
LOGITS = f"tensor([[0.0, {log(3)}], [1000.0, 1000.0]], dtype=torch.float64)"


def test_softmax(evaluate):
    assert evaluate(f"{LOGITS}.softmax(-1)").values == pytest.approx(np.array([[1, 3], [2, 2]]) / 4)


def test_softmax_allows_under_64_ulp_in_a_row_of_ordinary_logits(evaluate):
    result = evaluate(f"tensor({np.linspace(-4, 4, 32).tolist()}).softmax(0)")
    assert (result.slack < 63 * np.spacing(result.values.astype(np.float32))).all()


def test_log_softmax(evaluate):
    result = evaluate(f"{LOGITS}.log_softmax(-1)")
    assert result.values == pytest.approx(np.log(np.array([[1, 3], [2, 2]]) / 4))
    assert (result.slack < 1e-14).all()


def test_log_softmax_is_finite_where_softmax_underflows(evaluate):
    assert evaluate("tensor([0.0, -1000.0]).log_softmax(0)").values.tolist() == [0, -1000]


@pytest.mark.parametrize(
    ("form", "values"),
    [
        ("none", [-0.15865525, 0, 1.95449974, np.inf]),
        ("tanh", [-0.15880801, 0, 1.95459769, np.inf]),
    ],
)
def test_gelu(evaluate, form, values):
    result = evaluate(f"F.gelu(tensor([-1.0, 0.0, 2.0, inf]), approximate='{form}')")
    assert result.values.tolist() == pytest.approx(values)
    assert (result.slack < 1e-6).all()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tensor([-inf, -1.0, 2.0, nan]).relu()", [0, 0, 2, nan]),
    ],
)
def test_values(evaluate, text, values):
    np.testing.assert_array_equal(evaluate(text).values, values)
