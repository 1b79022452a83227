import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("F.pad(tensor([7, 8, 1, 6]), (0, 2))", [7, 8, 1, 6, 0, 0]),
        ("F.pad(counting(2, 2), (-1, 1, 1, 0), value=9)", [[9, 9], [1, 9], [3, 9]]),
        ("F.pad(tensor([0]), (1, 0), value=10**16 + 1)", [10**16 + 1, 0]),
        ("F.pad(counting(1, 3), (2, 2), 'reflect')", [[2, 1, 0, 1, 2, 1, 0]]),
        ("F.pad(counting(1, 3), (-1, 2), 'replicate')", [[1, 2, 2, 2]]),
        ("F.pad(counting(1, 3), (3, 1), 'circular')", [[0, 1, 2, 0, 1, 2, 0]]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


def test_a_reflection_must_be_narrower_than_its_dim(evaluate):
    with pytest.raises(Refused, match="too-wide"):
        evaluate("F.pad(counting(1, 3), (3, 0), 'reflect')")
