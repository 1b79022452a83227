"""The model's own error must be a small part of what it allows torch in float64."""

from math import inf, nan

import mpmath
import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values

POLES = [
    -300.25,
    -20.5,
    -3.999,
    -2.457,
    -1.001,
    -0.5,
    -1e-9,
    1e-9,
    0.3,
    1.001,
    1.4616,
    2.5,
    40,
    1e9,
]
LINE = [-25, -6, -1.5, -1e-9, 1e-200, 0.01, 0.9, 3, 7.9, 8.1, 19, 26.7]
INSIDE = [1e-200, 1e-9, 0.1, 0.499999, 0.75, 0.999, 1 - 1e-12]


@pytest.mark.parametrize(
    ("call", "exact", "arguments"),
    [
        ("torch.erf({})", mpmath.erf, LINE),
        ("torch.erfc({})", mpmath.erfc, LINE),
        ("torch.special.erfcx({})", lambda x: mpmath.exp(x * x) * mpmath.erfc(x), [*LINE, 1e8]),
        ("torch.erfinv({})", mpmath.erfinv, INSIDE),
        ("torch.i0({})", lambda x: mpmath.besseli(0, x), [*LINE, 710]),
        ("torch.logit({})", lambda x: mpmath.log(x / (1 - x)), INSIDE),
        ("torch.xlogy(3, {})", lambda x: 3 * mpmath.log(x), INSIDE),
        ("torch.lgamma({})", lambda x: mpmath.log(abs(mpmath.gamma(x))), [*POLES, 5e-324]),
        ("torch.digamma({})", mpmath.digamma, POLES),
        *((f"{{}}.polygamma({n})", lambda x, n=n: mpmath.psi(n, x), POLES) for n in (1, 2, 7)),
    ],
)
def test_against_mpmath(evaluate, call, exact, arguments):
    result = evaluate(call.format(f"tensor({arguments}, dtype=torch.float64)"))
    with mpmath.workdps(40):
        errors = [abs(exact(mpmath.mpf(x)) - y) for x, y in zip(arguments, result.values.tolist())]
    assert (np.array(errors, float) <= result.slack / 2).all()
    assert np.median(result.slack / np.abs(result.values)) < 1e-13


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("torch.polygamma(1, tensor([-2.0, -300.0, 0.0, inf]))", [inf, inf, inf, 0]),
        ("tensor([0.0, -0.0, -1.0]).digamma()", [-inf, inf, nan]),
        ("tensor([0.0, -3.0, 1.0, 2.0]).lgamma()", [inf, inf, 0, 0]),
        ("tensor([-1.0, 1.0, 1.5]).erfinv()", [-inf, inf, nan]),
        ("tensor([-inf, 0.0]).i0()", [inf, 1]),
        ("tensor([0.0, 0.0, 0.0, 2.0]).xlogy(tensor([-1.0, 0.0, nan, 0.0]))", [0, 0, nan, -inf]),
        ("tensor([-1.0, 0.0, 1.0]).logit()", [nan, -inf, inf]),
        ("tensor([-1.0, nan, 1.0]).logit(0.25)", [-np.log(3), nan, np.log(3)]),
    ],
)
def test_poles_and_ends(evaluate, text, values):
    result = evaluate(text)
    np.testing.assert_allclose(result.values, values)
    assert np.isfinite(result.slack).all()


def test_a_huge_number_is_no_pole(evaluate):
    with pytest.raises(Mismatch):
        check_values("y", evaluate("torch.polygamma(1, tensor([-2.0]))"), np.array([3.2e14]))
