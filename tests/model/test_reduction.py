import numpy as np
import pytest

from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED
from torchconform.reference.core.outcomes import Refused

M = "tensor([[1.0, 2.0], [3.0, 4.0]])"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{M}.sum()", 10),
        (f"{M}.sum(())", 10),
        (f"{M}.sum(axis=0, keepdims=True)", [[4, 6]]),
        ("counting(2, 3, 2).sum((-1, 0))", [14, 22, 30]),
        ("tensor([True, True]).sum()", 2),
        ("tensor([1.9, 1.9]).sum(dtype=torch.int32)", 2),
        ("tensor([100, 100]).sum(dtype=torch.int8)", -56),
        ("counting(2, 0).sum(1)", [0, 0]),
        (f"{M}.mean(1)", [1.5, 3.5]),
        ("counting(0).mean()", np.nan),
        (f"{M}.prod(0, True)", [[3, 8]]),
        ("counting(0).prod()", 1),
        ("tensor([16, 17]).prod(dtype=torch.uint8)", 16),
        ("tensor([1j, 1j]).prod()", -1),
        (
            "tensor([[-inf, -inf], [inf, 0.0], [1000.0, -inf]]).logsumexp(1)",
            [-np.inf, np.inf, 1000],
        ),
        ("tensor([2j, 1 + 0j]).all()", True),
        ("tensor([[nan, 0.0], [-0.0, 0.0]]).any(1)", [True, False]),
        ("counting(2, 0).all(1)", [True, True]),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_array_equal(evaluate(text).values, expected)
    assert evaluate(text).shape == np.shape(expected)


def test_logsumexp_does_not_overflow(evaluate):
    result = evaluate("tensor([1000, 1000]).logsumexp(0)")
    assert result.values == pytest.approx(1000.693147)
    assert result.slack < 1e-4


@pytest.mark.parametrize(
    ("factors", "slack"),
    [
        ("2.0, -0.5, 1.1, 4.0", 0),
        ("1e30, 1e30, 0.0", UNSPECIFIED),
        ("1e30, 1e-30, 1e30, 1e-30", UNSPECIFIED),
        ("1e30, 1e30, 0.0, nan", 0),
    ],
)
def test_a_product_is_open_only_where_the_order_matters(evaluate, factors, slack):
    assert evaluate(f"tensor([{factors}]).prod()").slack == slack


def test_a_long_sum_of_half_precision_ones_is_exact(evaluate):
    ones = "tensor([1.0], dtype=torch.bfloat16, shape=(2, 1024, 2), strides=(0, 0, 0))"
    total = evaluate(f"{ones}.sum((1, 2))")
    assert total.values.tolist() == [2048, 2048]
    assert (total.slack == EITHER_ZERO).all()


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2, 2).sum((0, -2))", "repeated-dim"),
        ("tensor(1.0).sum(1)", "bad-dim"),
        ("tensor([1]).mean()", "integer"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
