from math import log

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


def test_one_hot(evaluate):
    assert evaluate("F.one_hot(tensor([2, 0]))").values.tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(
    ("arguments", "maxima"),
    [
        ("2", [[5, 7], [13, 15]]),
        ("3", [[10]]),
        ("3, ceil_mode=True", [[10, 11], [14, 15]]),
        ("2, 1, dilation=2", [[10, 11], [14, 15]]),
        ("2, 5, padding=1, ceil_mode=True", [[0]]),
    ],
)
def test_max_pool2d(evaluate, arguments, maxima):
    values, indices = evaluate(f"F.max_pool2d(counting(1, 4, 4), {arguments}, return_indices=True)")
    assert values.values.tolist() == indices.values.tolist() == [maxima]


def test_a_pooling_index_may_be_any_of_the_tied_ones(evaluate):
    _, indices = evaluate(
        "F.max_pool2d(tensor([[[nan, 1.0], [nan, 0.0]]]), 2, return_indices=True)"
    )
    kept = [indices.promise(np.array([[[index]]])) is None for index in range(4)]
    assert kept == [True, False, True, False]
