import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([2, 1, 2]).argsort(descending=True, stable=True)", [0, 2, 1]),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_equal(evaluate(text).values.tolist(), expected)


@pytest.mark.parametrize(
    ("text", "values", "indices"),
    [
        ("tensor([1.0, nan, inf]).topk(2)", [np.nan, np.inf], [1, 2]),
        ("tensor([[3], [1], [2]]).topk(2, 0, False)", [[1], [2]], [[1], [2]]),
        ("tensor([2, 1, 2, 1]).sort(stable=True)", [1, 1, 2, 2], [1, 3, 0, 2]),
        ("tensor([2, 1, 2, 1]).sort(descending=True, stable=True)", [2, 2, 1, 1], [0, 2, 1, 3]),
    ],
)
def test_values_and_indices(evaluate, text, values, indices):
    np.testing.assert_equal([t.values.tolist() for t in evaluate(text)], [values, indices])


@pytest.mark.parametrize(
    ("indices", "kept"),
    [([0, 2], True), ([3, 0], True), ([0, 0], False), ([0, 1], False), ([0, 4], False)],
)
def test_tied_indices_are_distinct_and_select_the_values(evaluate, indices, kept):
    promise = evaluate("tensor([7, 1, 7, 7]).topk(2)")[1].promise
    assert (promise(np.array(indices)) is None) == kept


def test_unsorted_indices_follow_the_order_of_the_values(evaluate):
    text = "tensor([5, 1, 7]).topk(2, sorted=False)"
    assert evaluate(text)[0].promise(np.array([7, 1])) is not None
    values, indices = evaluate(text)
    assert values.promise(np.array([5, 7])) is None
    assert indices.promise(np.array([0, 2])) is None
    assert indices.promise(np.array([2, 0])) is not None


def test_a_long_sort_fills_a_destination_with_gaps(evaluate):
    out = "counting(32768, strides=(2,), dtype=torch.int64)"
    source = "counting(32768, dtype=torch.int64)"
    values, _ = evaluate(f"torch.sort({source}, descending=True, out=({out}, {out}))")
    assert values.values.tolist() == list(reversed(range(32768)))


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2).topk(3)", "bad-k"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
