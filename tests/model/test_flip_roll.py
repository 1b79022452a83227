import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("counting(2, 3).flip(0, -1)", [[5, 4, 3], [2, 1, 0]]),
        ("torch.flip(counting(2), ())", [0, 1]),
        ("torch.flip(tensor(3), (-1,))", 3),
        ("counting(2, 2).flipud()", [[2, 3], [0, 1]]),
        ("counting(2, 2).fliplr()", [[1, 0], [3, 2]]),
        ("counting(2, 3).roll(1)", [[5, 0, 1], [2, 3, 4]]),
        ("counting(2, 3).roll((1, -1), (0, 1))", [[4, 5, 3], [1, 2, 0]]),
        ("counting(3).roll((1, 1), (0, -1))", [1, 2, 0]),
        ("counting(3).roll(-2**63, 0)", [2, 0, 1]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("torch.roll(counting(0), 1, 3)", "bad-dim"),
        ("torch.roll(counting(2), (1, 1))", "mismatch"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
