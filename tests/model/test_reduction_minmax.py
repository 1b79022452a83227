import numpy as np
import pytest

from torchconform.reference.core.derivatives import objective
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.parse import parse


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([1, 5, 2]).max()", 5),
        ("tensor([1.0, nan, 0.0]).min()", np.nan),
        ("tensor([1, 4]).max(tensor([2, 3]))", [2, 4]),
        ("tensor([1, 4]).min(other=tensor([2, 3]))", [1, 3]),
        ("counting(2, 3, 2).amax((0, -1))", [7, 9, 11]),
        ("tensor([[1.0, nan], [2.0, 3.0]]).amin(1, True)", [[np.nan], [2]]),
        ("tensor([[4, 1], [3, 2]]).median()", 2),
        ("tensor([1.0, nan, 2.0]).median()", np.nan),
        ("counting(3, 4).argmax(0)", [2, 2, 2, 2]),
        ("tensor([[1, 9], [2, 3]]).t().argmax()", 2),
        ("tensor([0.0, nan, nan]).argmin()", 1),
        ("tensor([2**53, 2**53 + 1]).argmax()", 1),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_equal(evaluate(text).values.tolist(), expected)


@pytest.mark.parametrize(
    ("text", "values", "indices"),
    [
        ("tensor([[1, 5, 5]]).max(1, True)", [[5]], [[1]]),
        ("tensor([[9, 1, 5, 7]]).median(1)", [5], [2]),
        ("tensor(3).min(-1)", 3, 0),
    ],
)
def test_values_and_indices(evaluate, text, values, indices):
    np.testing.assert_equal([t.values.tolist() for t in evaluate(text)], [values, indices])


def test_the_index_of_a_median_is_that_of_any_tie(evaluate):
    promise = evaluate("tensor([7, 1, 7, 9]).median(0)")[1].promise
    assert [k for k in range(-1, 5) if promise(np.array(k)) is None] == [0, 2]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2, 0).max(1)", "empty"),
        ("tensor(1.0).argmax(3)", "bad-dim"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


def test_it_is_open_which_of_three_tied_medians_gets_the_gradient():
    two, three = (
        parse(f"tensor([1.0, 1.0, {last}], requires_grad=True).median().backward()")
        for last in (2.0, 1.0)
    )
    assert objective(two, two.steps, "cpu").outputs == [1]
    with pytest.raises(Unspecified):
        objective(three, three.steps, "cpu")
