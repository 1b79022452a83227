import numpy as np
import pytest

from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("counting(2, 3).cumsum(-1)", [[0, 1, 3], [3, 7, 12]]),
        ("tensor([True, True]).cumsum(0)", [1, 2]),
        ("tensor([100, 100], dtype=torch.int8).cumsum_(0)", [100, -56]),
        ("tensor([1.9, 1.9]).cumsum(0, dtype=torch.int32)", [1, 2]),
        ("tensor([2.0, 3.0, 0.0, inf]).cumprod(0)", [2, 6, 0, np.nan]),
        ("tensor(3).cumprod(-1)", 3),
        (
            "tensor([-inf, -inf, 1000.0, 0.0, inf]).logcumsumexp(0)",
            [-np.inf] * 2 + [1000] * 2 + [np.inf],
        ),
        ("tensor([1, 3, 2]).diff(2, append=tensor([0.5]))", [-3, -0.5]),
        ("tensor([True, True, False]).diff()", [False, True]),
        ("tensor([1, 0], dtype=torch.uint8).diff()", [255]),
        ("tensor([1, 0]).diff(5)", []),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_equal(evaluate(text).values.tolist(), expected)


def test_integers_widen_unless_in_place(evaluate):
    assert evaluate("tensor([1], dtype=torch.int8).cumprod(0)").dtype is dtypes.int64
    assert evaluate("tensor([1], dtype=torch.int8).cumprod_(0)").dtype is dtypes.int8


@pytest.mark.parametrize(
    ("text", "values", "indices"),
    [
        ("tensor([1, 3, 2, 4]).cummax(0)", [1, 3, 3, 4], [0, 1, 1, 3]),
        ("tensor([2.0, nan, 1.0]).cummin(0)", [2, np.nan, np.nan], [0, 1, 1]),
    ],
)
def test_records(evaluate, text, values, indices):
    np.testing.assert_equal([t.values.tolist() for t in evaluate(text)], [values, indices])


@pytest.mark.parametrize(
    ("indices", "kept"),
    [([0, 0, 0], True), ([0, 0, 2], True), ([0, 1, 2], False), ([0, 2, 2], False)],
)
def test_an_index_is_that_of_a_tie_so_far(evaluate, indices, kept):
    promise = evaluate("tensor([7, 1, 7]).cummax(0)")[1].promise
    assert (promise(np.array(indices)) is None) == kept


@pytest.mark.parametrize("text", ["tensor(1.0).cummax(3)", "counting(0).cumsum(-2)"])
def test_a_bad_dim_is_refused_with_nothing_to_scan(evaluate, text):
    with pytest.raises(Refused, match="bad-dim"):
        evaluate(text)


def test_logcumsumexp_is_its_formula(evaluate):
    logs = evaluate("counting(2, 37).logcumsumexp(-1)")
    expected = np.log(np.exp(np.arange(74.0)).reshape(2, 37).cumsum(-1))
    np.testing.assert_allclose(logs.values, expected, rtol=1e-14)
