"""Rules for the functions of `torch.special`."""

from functools import partial

from torchconform.rules.pointwise_binary import real_binary
from torchconform.rules.pointwise_unary import MOSTLY_REAL_FLOATS, unary, within
from torchconform.strategies import special
from torchconform.strategies.pointwise_trigonometric import bounded, within_one

_special = partial(unary, dtypes=MOSTLY_REAL_FLOATS, docs="special.html")
_INSIDE = "tensor([0.25, 0.5, 0.875])"
_CANCELLING = "within 8 ulp of its terms, which cancel near its zeros"

OPERATIONS = [
    _special("erf", bounded, f"Each element's error function is {within(4)}", _INSIDE),
    _special(
        "erfc",
        bounded,
        "Each element is 1 - erf(input), within 8 + input ** 2 ulp however small that is.",
        _INSIDE,
        effort=0.2,
    ),
    _special(
        "special.erfcx",
        special.erfcx,
        "Each element is exp(input ** 2) * erfc(input), within 8 ulp, and input ** 2 more below "
        "zero. Neither factor overflows.",
        effort=0.3,
    ),
    _special(
        "erfinv",
        within_one,
        "Each element is within 4 ulp of the inverse error function of a number within an ulp of "
        "the input. It is infinite at -1 and 1, and NaN beyond.",
        _INSIDE,
        effort=0.3,
    ),
    _special(
        "special.i0",
        special.i0,
        "Each element's modified Bessel function of order 0 is right to 16 eps of float32 or "
        "better, up to where it overflows.",
        example="torch.i0(tensor([0.25, -2.0, 3.0]))",
        effort=0.3,
    ),
    _special(
        "logit",
        special.logit,
        "Each element is log(z / (1 - z)), within the rounding error of that formula. z is the "
        "input, clamped to [eps, 1 - eps] if eps is given. Outside [0, 1] it is NaN.",
        _INSIDE,
    ),
    real_binary(
        "xlogy",
        special.xlogy,
        "Each element is input * log(other), within 3 ulp. It is NaN where other is, and else 0 "
        "where input is.",
    ),
    _special(
        "lgamma",
        special.gamma,
        f"Each element is log(abs(gamma(input))), {_CANCELLING}. It is inf at the poles.",
        effort=0.3,
    ),
    _special(
        "digamma",
        special.gamma,
        f"Each element is the derivative of lgamma, {_CANCELLING}. It is -inf at 0, and NaN at "
        "the other poles.",
        effort=0.3,
    ),
    _special(
        "polygamma",
        special.polygamma,
        "Each element is the n-th derivative of digamma, within a bound that grows with log(n!). "
        "For an odd n it is inf at the poles.",
        example=f"torch.polygamma(2, {_INSIDE})",
        rejects={"negative-order": ("A negative n is refused.", "counting(2).polygamma(-1)")},
        pinned=[f"{_INSIDE}.polygamma_(2)"],
    ),
]
