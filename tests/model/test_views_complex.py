import pytest

from torchconform.reference.core.dtypes import float64
from torchconform.reference.core.outcomes import Refused
from torchconform.reference.core.tensor import new
from torchconform.reference.views_complex import view_as_complex

Z = "z = tensor([1 + 2j, 3 - 4j])\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("torch.view_as_real(z)", [[1, 2], [3, -4]]),
        ("z.conj()", [1 - 2j, 3 + 4j]),
        ("z.conj().real", [1, 3]),
        ("z.conj().imag", [-2, 4]),
        ("tensor([1 + 2j], conj=True, neg=True).imag", [2]),
        ("torch.view_as_complex(counting(2, 2, strides=(4, 1), offset=2))", [2 + 3j, 6 + 7j]),
        ("z.conj().imag[1:].fill_(5)\nz.clone()", [1 + 2j, 3 - 5j]),
        ("x = counting(3)\ntorch.view_as_complex(x[:2]).fill_(7j)\nx.clone()", [0, 7, 2]),
    ],
)
def test_values(evaluate, text, expected):
    assert evaluate(Z + text).values.tolist() == expected


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("torch.view_as_real(z.conj())", "conjugated"),
        ("z.real.imag", "real"),
        ("torch.view_as_complex(z)", "dtype"),
        ("torch.view_as_complex(z.real)", "misaligned"),
        ("torch.view_as_complex(counting(2, offset=1))", "misaligned"),
    ],
)
def test_refusal(evaluate, text, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(Z + text)


def test_slack_shows_through_a_view_of_the_other_kind():
    parts = new([0.0] * 5, float64, slack=[0, 0.5, 0, 0, 0])
    numbers = view_as_complex(parts.as_strided((2, 2), (2, 1)))
    assert numbers.slack.tolist() == [0.5, 0]
    numbers.write([1j, 2j], slack=[0, 0.25])
    assert parts.slack.tolist() == [0, 0, 0.25, 0.25, 0]
