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
