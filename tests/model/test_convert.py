"""The model of conversions, against values worked out from the documentation."""

import pytest

from torchconform.reference.core.case import DEVICE, Constant
from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([[1]]).item()", 1),
        ("float(tensor(3))", 3.0),
        ("int(tensor(-2.5))", -2),
        ("bool(tensor(nan))", True),
        ("counting(2, 2).t().tolist()", [[0.0, 2.0], [1.0, 3.0]]),
        ("torch.device('cuda', 1)", Constant("torch.device('cuda:1')")),
        ("torch.device('cpu')", DEVICE),
        ("x = counting(2); a = x.numpy(); a[0] = 7; x.tolist()", [7.0, 1.0]),
        ("a = array([1, 2]); x = torch.from_numpy(a); a[0] = 7; x.tolist()", [7, 2]),
        ("x = tensor([2.0], neg=True); x.numpy(force=True)[0] = 7; x.tolist()", [-2.0]),
    ],
)
def test_results(evaluate, text, expected):
    assert repr(evaluate(text)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("float(counting(6))", "several"),
        ("counting(2, requires_grad=True).numpy()", "grad"),
        ("torch.from_numpy(array([1, 2], strides=(-1,), offset=1))", "negative-stride"),
        ("torch.device('cuda:0', 1)", "malformed"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
