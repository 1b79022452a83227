import pytest

from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("counting(2).index_add(0, tensor([1, 1]), tensor([2.0, 4.0]), alpha=-2)", [0, -11]),
        ("counting(2, 2).index_add_(1, tensor([0]), tensor([[5.0], [6.0]]))", [[5, 1], [8, 3]]),
        ("tensor([True]).index_add(0, tensor([0]), tensor([True]))", [True]),
        ("counting(2, 2).index_copy(0, tensor([1, 0]), counting(2, 2))", [[2, 3], [0, 1]]),
        ("tensor(1).index_copy(0, tensor([0]), tensor(5))", 5),
        ("counting(2, 3).index_fill(1, tensor([2, 0]), -1)", [[-1, 1, -1], [-1, 4, -1]]),
        ("tensor([1, 2]).index_fill(0, tensor([-1]), tensor(7.9))", [1, 7]),
        ("counting(2, 2).index_put([tensor([1]), tensor([0])], tensor(9.0))", [[0, 1], [9, 3]]),
        ("counting(2, 2).index_put([tensor([1, -1])], counting(2), True)", [[0, 1], [2, 5]]),
        ("counting(3).index_put([tensor([True, False, True])], counting(2))", [0, 1, 1]),
    ],
)
def test_values(evaluate, text, expected):
    assert evaluate(text).values.tolist() == expected


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2, 2).index_add(0, tensor([0]), counting(1, 1))", "rejects-source-shape"),
        ("counting(2).index_copy(0, tensor([-1]), counting(1))", "rejects-out-of-range"),
        ("counting(2).index_fill(0, tensor([-3]), 1.0)", "rejects-out-of-range"),
        ("counting(2).index_put([tensor([0])], counting(1, 1))", "rejects-value-shape"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


def test_only_the_element_that_values_compete_for_is_left_open(evaluate):
    result = evaluate("counting(2).index_put([tensor([1, 1])], counting(2))")
    assert result.slack.tolist() == [0, UNSPECIFIED]


def test_an_alpha_that_the_dtype_rounds_makes_the_sum_inexact(evaluate):
    result = evaluate("counting(1).index_add(0, tensor([0]), tensor([10.0]), alpha=0.1)")
    assert 2**-24 <= result.slack.item() < 2**-20


@pytest.mark.parametrize(
    ("reduce", "include_self", "expected"),
    [("prod", True, [6, 1]), ("mean", False, [2.5, 1]), ("amin", False, [2, 1])],
)
def test_index_reduce(evaluate, reduce, include_self, expected):
    arguments = f"0, tensor([0, 0]), tensor([2.0, 3.0]), '{reduce}', include_self={include_self}"
    assert evaluate(f"ones(2).index_reduce({arguments})").values.tolist() == expected


def test_a_half_precision_mean_counts_beyond_256(evaluate):
    source = f"tensor({[512] + [0] * 511}, dtype=torch.bfloat16)"
    arguments = f"0, zeros(512, dtype=torch.int64), {source}, 'mean', include_self=False"
    mean = evaluate(f"zeros(1, dtype=torch.bfloat16).index_reduce({arguments})")
    assert mean.values.tolist() == [1] and mean.slack.max() < 0.05
