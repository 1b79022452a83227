import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused, Unspecified

X = np.arange(24.0).reshape(2, 3, 4)
MASK = [[True, True, False], [False, True, True]]


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("-1, 1:100, ::3", np.s_[-1, 1:100, ::3]),
        ("None, ..., -3:-1", np.s_[None, ..., -3:-1]),
        (":, [2, -3], 1:", np.s_[:, [2, -3], 1:]),
        ("tensor([[1], [0]]), :, [3, 0, 1]", np.s_[[[1], [0]], :, [3, 0, 1]]),
        (":, [0, 1], None, [2, 3]", np.s_[:, [0, 1], None, [2, 3]]),
        (f"tensor({MASK})", np.array(MASK)),
        (f"array({MASK}), [0, 1, 2, 3]", np.s_[np.array(MASK), [0, 1, 2, 3]]),
        (":, True", np.s_[:, True]),
        ("False", False),
        ("[]", []),
    ],
)
def test_reads_and_writes_as_numpy_does(evaluate, text, index):
    np.testing.assert_array_equal(
        evaluate(f"counting(2, 3, 4)[{text}]").values, X[index], strict=True
    )
    expected = X.copy()
    expected[index] = -1
    np.testing.assert_array_equal(evaluate(f"counting(2, 3, 4)[{text}] = -1").values, expected)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("0, :, [0, 1]", (3, 2)), (":, [0, 1, 2], ..., [0, 1, 2]", (2, 3)), ("[[0], [1]]", (1, 4))],
)
def test_departures_from_numpy(evaluate, text, shape):
    assert evaluate(f"counting(2, 3, 4)[{text}]").shape == shape


def test_basic_entries_give_a_view_and_others_a_copy(evaluate):
    view = evaluate("counting(2, 3, 4)[tensor(1), 1:, 1::2]")
    assert (view.shape, view.strides, view.offset) == ((2, 2), (4, 2), 17)
    assert view.base is not None
    assert evaluate("counting(3)[[0]]").base is None


def test_an_ndarray_is_one_index(evaluate):
    picked = evaluate("tensor([[1, 2], [3, 4]])[array([[True, False], [False, True]])]")
    assert picked.values.tolist() == [1, 4]


def test_a_value_is_cast_and_loses_leading_unit_dims(evaluate):
    target = evaluate("tensor([0, 0, 0])[1:] = tensor([[[1.9, -2.9]]])")
    assert target.values.tolist() == [0, 1, -2]


def test_only_contested_elements_are_unspecified(evaluate):
    target = evaluate("counting(4)[[0, 0, 1, 1, 2]] = tensor([5.0, 6.0, 7.0, 7.0, 8.0])")
    assert target.slack.tolist() == [np.inf, 0, 0, 0]
    assert target.values[1:].tolist() == [7, 8, 3]


def test_a_value_may_share_the_storage_but_not_the_elements(evaluate):
    assert evaluate("x = counting(4)\nx[:2] = x[2:]").values.tolist() == [2, 3, 2, 3]
    with pytest.raises(Unspecified):
        evaluate("x = counting(4)\nx[1:] = x[:-1]")


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("[-3]", "out-of-range"),
        ("[:, [0, 3]]", "out-of-range"),
        ("[0, 0, :]", "too-many"),
        ("[::0]", "step"),
        ("[[True]]", "mask-shape"),
        ("[0.0]", "index-dtype"),
        ("[[0, 1], [0, 1, 2]]", "mismatch"),
        ("[0] = counting(2, 3)", "value-shape"),
        ("[[0]] = tensor([1, 2, 3])", "value-dtype"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(f"counting(2, 3){text}")
