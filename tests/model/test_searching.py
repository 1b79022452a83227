import numpy as np
import pytest

from torchconform.reference.core.outcomes import Unspecified


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("torch.searchsorted(tensor([1.0, 3.0, nan]), tensor([4.0]))", [2]),
        ("torch.searchsorted(tensor([1, 3, 3, 5]), tensor([3, 6, 0]), side='right')", [3, 4, 0]),
        ("torch.searchsorted(tensor([[1, 3], [4, 6]]), tensor([[3], [3]]))", [[1], [0]]),
        ("torch.searchsorted(tensor([5, 1, 3]), 4, sorter=tensor([1, 2, 0]))", 2),
        ("torch.searchsorted(tensor([1, 2], dtype=torch.uint8), -1)", 0),
        ("torch.bucketize(tensor([3.0, nan, 1.5]), tensor([1, 3, 5]))", [1, 3, 1]),
        ("torch.isin(tensor([2**24, 2**24 + 1]), counting(100))", [False, False]),
        ("torch.isin(tensor([nan, -0.0]), tensor([nan, 0.0]), invert=True)", [True, False]),
    ],
)
def test_values(evaluate, text, expected):
    result = evaluate(text)
    assert result.values.tolist() == expected
    assert not result.slack.any()


def test_a_match_that_only_rounding_makes_is_open(evaluate):
    result = evaluate("torch.isin(tensor([2**24, 2**24 + 1]), tensor([16777216.0]))")
    assert result.slack.tolist() == [0, np.inf]


@pytest.mark.parametrize(
    "text",
    [
        "torch.searchsorted(tensor([2, 1]), 1)",
        "torch.bucketize(1, tensor([1, 1]))",
        "torch.isin(tensor([1, 1]), 2, assume_unique=True)",
    ],
)
def test_a_broken_assumption_leaves_the_result_open(evaluate, text):
    with pytest.raises(Unspecified):
        evaluate(text)
