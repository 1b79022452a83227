import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused, Unspecified

nan = np.nan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([1.0, 2.0, 1.0]).histc(4, 0, 3)", [0, 2, 1, 0]),
        ("tensor([0.0, 1.0, 2.0, nan, -1.0, inf]).histc(2, 0, 2)", [1, 2]),
        ("tensor([1.0, 2.5, 5.0]).histc(2)", [2, 1]),
        ("counting(151).histc(151, 0, 151)", [1] * 151),
        ("ones(600, dtype=torch.bfloat16).histc(2, 0, 4)", [600, 0]),
        ("tensor([2, 0, 2]).bincount(minlength=4)", [1, 0, 2, 0]),
        ("tensor([2, 0, 2]).bincount(tensor([0.5, 1.0, 2.0]))", [1, 0, 2.5]),
    ],
)
def test_counts(evaluate, text, expected):
    counts = evaluate(text)
    assert counts.values.tolist() == expected
    assert counts.slack is None or counts.slack.max() < 1e-5


def test_an_element_near_an_edge_is_in_one_of_two_bins(evaluate):
    counts = evaluate("tensor([0.1]).histc(3, 0, 0.3)")
    assert (counts.values + counts.slack).tolist() == [1, 1, 0]
    assert counts.promise(np.array([0.0, 1.0, 0.0])) is None
    assert counts.promise(np.array([1.0, 1.0, 0.0])) and counts.promise(np.zeros(3))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([nan, 5.0, nan]).unique({})", [[5, nan, nan], [1, 0, 2], [1, 1, 1]]),
        ("tensor([[3, 1], [2, 3]]).unique({})", [[1, 2, 3], [[2, 0], [1, 2]], [1, 1, 2]]),
        ("tensor([[2, 1, 2], [0, 5, 0]]).unique({}, dim=1)", [[[1, 2], [5, 0]], [1, 0, 1], [1, 2]]),
        ("tensor([1, 1, 2, 1]).unique_consecutive({})", [[1, 2, 1], [0, 0, 1, 2], [2, 1, 1]]),
    ],
)
def test_unique(evaluate, text, expected):
    results = evaluate(text.format("return_inverse=True, return_counts=True"))
    np.testing.assert_equal([each.values.tolist() for each in results], expected)


def test_an_unsorted_list_sets_the_order_of_the_other_results(evaluate):
    values, inverse, counts = evaluate("tensor([1, 2, 2]).unique(False, True, True)")
    assert values.promise(np.array([2, 1])) is None
    assert inverse.promise(np.array([1, 0, 0])) is None and inverse.promise(np.array([0, 1, 1]))
    assert counts.promise(np.array([2, 1])) is None and counts.promise(np.array([1, 2]))


def test_bins_are_neither_negative_nor_endless(evaluate):
    with pytest.raises(Refused, match="negative"):
        evaluate("tensor([-1]).bincount()")
    with pytest.raises(Unspecified):
        evaluate("tensor([2**62]).bincount()")
