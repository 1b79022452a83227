import pytest

from torchconform.reference.core.case import DEVICE, Constant
from torchconform.reference.core.outcomes import Refused

CHANNELS_LAST = "is_contiguous(memory_format=torch.channels_last)"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("counting(2, 3).size(-1)", 3),
        ("len(counting(2, 3))", 2),
        ("counting(2, 3).shape.numel()", 6),
        ("tensor(1.0).numel()", 1),
        ("counting(2, 3).t().stride()", (1, 3)),
        ("counting(2, 3).t().is_contiguous()", False),
        ("counting(1, 3).t().is_contiguous()", True),
        (f"counting(2, 4, 5, 3).permute(0, 3, 1, 2).{CHANNELS_LAST}", True),
        (f"counting(2, 3).{CHANNELS_LAST}", False),
        ("counting(3, offset=1).expand(5, 3).untyped_storage().nbytes()", 16),
        ("counting(2, 2).t().storage().tolist()", [0, 1, 2, 3]),
    ],
)
def test_answer(evaluate, text, answer):
    assert evaluate(text) == answer


def test_a_scalar_has_no_first_size(evaluate):
    with pytest.raises(Refused, match="bad-dim"):
        evaluate("tensor(1.0).size(0)")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("torch.device('cuda', 1)", Constant("torch.device('cuda:1')")),
        ("torch.device('cpu')", DEVICE),
    ],
)
def test_results(evaluate, text, expected):
    assert repr(evaluate(text)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("torch.device('cuda:0', 1)", "malformed"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
