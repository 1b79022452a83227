import pytest

from torchconform.reference.core.accuracy import EITHER_ZERO
from torchconform.reference.core.outcomes import Refused

M = "tensor([[1, 2], [3, 4]])"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([1, 2]).dot(tensor([3, 4]))", 11),
        ("tensor([1j]).dot(tensor([1j]))", -1),
        ("tensor([100], dtype=torch.int8).dot(tensor([2], dtype=torch.int8))", -56),
        (f"{M}.mv(tensor([1, 2]))", [5, 11]),
        (f"{M}.mm({M})", [[7, 10], [15, 22]]),
        ("counting(1, 0).mm(counting(0, 2))", [[0, 0]]),
        ("counting(2, 1, 2).bmm(counting(2, 2, 1))", [[[1]], [[13]]]),
        ("tensor([2.0, 3.0, 4.0]) @ counting(3, 4)", [44, 53, 62, 71]),
        ("counting(2) @ counting(2, 2, 1)", [[1], [3]]),
        ("counting(2, 1, 1, 1) @ counting(2, 1, 1)", [[[[0]], [[0]]], [[[0]], [[1]]]]),
        (f"tensor([1, 0]).addmm({M}, {M}, beta=2, alpha=-1)", [[-5, -10], [-13, -22]]),
        ("tensor([[nan]]).addmm_(counting(1, 2), counting(2, 1), beta=0)", [[1]]),
        ("torch.addmv(counting(1), counting(0, 3), counting(3))", []),
        ("tensor([1.0]).baddbmm(counting(2, 1, 2), counting(2, 2, 1), alpha=2)", [[[3]], [[27]]]),
    ],
)
def test_values(evaluate, text, expected):
    assert evaluate(text).values.tolist() == expected


def test_slack_is_only_for_sums_that_round(evaluate):
    assert evaluate("counting(100).dot(counting(100))").slack == EITHER_ZERO
    assert 1e-9 < evaluate("tensor([0.1, 0.7]).dot(tensor([0.3, 0.9]))").slack < 1e-6


def test_a_factor_may_underflow_when_alpha_scales_it(evaluate):
    call = "counting(1).addmv(tensor([[1000.0]]), tensor([0.25]), alpha=1.4e-45)"
    result = evaluate(call)  # 0.25 * alpha rounds to 0
    assert result.values < result.slack < 1e-41


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(3).dot(counting(2))", "mismatch"),
        ("counting(2, 1, 1) @ counting(3, 1, 1)", "mismatch"),
        ("counting(1, 1, 1).bmm(counting(2, 1, 1))", "mismatch"),
        ("tensor(1.0) @ counting(1)", "rank"),
        (f"counting(2, 2).mm({M})", "mixed-dtypes"),
        ("counting(2).addmm_(counting(2, 2), counting(2, 2))", "in-place"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
