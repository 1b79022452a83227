import numpy as np
import pytest

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED, sum_error
from torchconform.reference.core.outcomes import Refused

J = "tensor([[0, 1], [1, 2], [2, 3]])"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("counting(3, 2).index_select(0, tensor([2, 0]))", [[4, 5], [0, 1]]),
        ("tensor(7).index_select(-1, tensor([0]))", 7),
        (f"counting(3, 4).gather(1, {J})", [[0, 1], [5, 6], [10, 11]]),
        ("counting(2, 2).gather(1, tensor([[1]]))", [[1]]),
        ("counting(2, 4).gather(0, tensor([[0, 1, 0, 1]]))", [[0, 5, 2, 7]]),
        ("counting(2, 2).gather(0, counting(0))", []),
        (f"counting(3, 4).scatter(1, {J}, -1)", [[-1, -1, 2, 3], [4, -1, -1, 7], [8, 9, -1, -1]]),
        ("counting(3).scatter_(0, tensor([2, 0]), tensor([7.0, 8.0, 9.0]))", [8, 1, 7]),
        ("counting(3).scatter(0, tensor([2, 2]), 3, reduce='multiply')", [0, 1, 18]),
        ("counting(2, 2).scatter_add(0, tensor([[0, 1]]), tensor([[5.0, 5.0]]))", [[5, 1], [2, 8]]),
        ("counting(2).scatter_add(0, tensor([1, 1]), tensor([2.0, 4.0]))", [0, 7]),
        ("tensor([True]).scatter_add(0, tensor([0]), tensor([True]))", [True]),
        ("counting(2, 2, strides=(1, 2)).take(tensor([[1], [-1]]))", [[2], [3]]),
        ("counting(2, 4).take_along_dim(tensor([[0, 1, 0, 1]]), 0)", [[0, 5, 2, 7]]),
        ("counting(2, 3).take_along_dim(tensor([[2]]), 1)", [[2], [5]]),
        ("counting(2, 3).take_along_dim(tensor([[4], [0]]))", [4, 0]),
    ],
)
def test_values(evaluate, text, expected):
    assert evaluate(text).values.tolist() == expected


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2).gather(0, tensor([2]))", "rejects-out-of-range"),
        ("counting(1, 2).gather(1, tensor([[0], [0]]))", "rejects-size"),
        ("counting(2).scatter(0, tensor([0, 1]), tensor(1.0))", "rejects-small-src"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


@pytest.mark.parametrize(
    ("reduce", "with_self", "without"),
    [("sum", 9, 8), ("prod", 12, 12), ("mean", 3, 4), ("amax", 6, 6), ("amin", 1, 2)],
)
def test_reductions_leave_other_slots_alone(evaluate, reduce, with_self, without):
    text = f"tensor([1.0, 7.0]).scatter_reduce(0, tensor([0, 0]), tensor([2.0, 6.0]), '{reduce}'"
    assert evaluate(f"{text})").values.tolist() == [with_self, 7]
    assert evaluate(f"{text}, include_self=False)").values.tolist() == [without, 7]


def test_a_mean_counts_beyond_its_dtype(evaluate):
    src = f"tensor({[100] + [0] * 199}, dtype=torch.int8)"
    text = f"tensor([0], dtype=torch.int8).scatter_reduce(0, tensor({[0] * 200}), {src}, 'mean')"
    assert evaluate(text).values.tolist() == [0]


def test_a_negative_integer_mean_is_floored_or_truncated(evaluate):
    result = evaluate("tensor([-1]).scatter_reduce(0, tensor([0]), tensor([-2]), 'mean')")
    kept = [result.promise(np.array([mean])) is None for mean in (-3, -2, -1, 0)]
    assert kept == [False, True, True, False]


def test_any_value_sent_to_a_slot_may_win(evaluate):
    result = evaluate("counting(2).scatter(0, tensor([1, 1]), tensor([7.0, 8.0]))")
    assert result.slack.tolist() == [0, UNSPECIFIED]
    kept = [result.promise(np.array([0.0, winner])) is None for winner in (7, 8, 1, 15)]
    assert kept == [True, True, False, False]


def test_a_sum_is_exact_while_its_dtype_holds_every_partial_sum():
    exact, rounded, overflowing = sum_error([1023.5, 1024.5, 7e4], 3, dtypes.float16, [0.5, 3])
    assert (exact, overflowing) == (EITHER_ZERO, UNSPECIFIED)
    assert 0.5 <= rounded < 4


def test_products_are_finer_than_their_factors():
    assert sum_error(600, 3, dtypes.float16, [0.5], [1]) == EITHER_ZERO
    assert sum_error(600, 3, dtypes.float16, [0.5], [0.5]) > 0.25
