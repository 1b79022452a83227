"""The model at the limits of int64 and of the floats, where sizes must not wrap."""

import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("torch.arange(0, 5, 2**63 - 1)", [0]),
        ("torch.arange(-(2**62), 2**62 + 1, 2**62)", [-(2**62), 0, 2**62]),
        ("torch.linspace(-1.5e308, 1.5e308, 3, dtype=torch.float64)", [-1.5e308, 0, 1.5e308]),
        ("torch.linspace(2**53 + 1, 2**63 - 1, 2, dtype=torch.int64)", [2**53 + 1, 2**63 - 1]),
        ("counting(2, 2).unfold(0, 2, 2**63 - 1)", [[[0, 2], [1, 3]]]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("F.pad(counting(1, 4), (2**63 - 1, 2**63 - 1), 'replicate')", "too-large"),
        ("counting(4).repeat(2**62 + 1)", "too-large"),
        ("counting(4).repeat_interleave(tensor([2**62]))", "too-large"),
        ("counting(1).expand(2**62 + 1, 4)", "too-large"),
        ("counting(4).view(2**62 + 1, 4)", "mismatch"),
        ("counting(5).split([2**63 - 1, 2**63 - 1, 7])", "mismatch"),
        ("counting(4).as_strided((1,), (1,), 2**63 - 1)", "outside-storage"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
