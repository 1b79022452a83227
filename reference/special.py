"""The functions of `torch.special`."""

from functools import partial
from math import lgamma as log_gamma
from math import pi, sqrt

import numpy as np
import scipy

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_backward_roundings,
    finite_size,
)
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.elementwise import Operand
from torchconform.reference.core.outcomes import branch, require, unspecified_if
from torchconform.reference.core.pointwise import (
    METHOD_IN_PLACE,
    Bound,
    allow_for_terms,
    applied,
    pointwise,
)
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor


@pointwise("erf", "torch.special.erf")
def erf(input: Tensor) -> Tensor:
    return applied(scipy.special.erf, Bound(4, curved=True), input)


@pointwise("erfc", "torch.special.erfc")
def erfc(input: Tensor) -> Tensor:
    def formula(x: Array) -> Array:
        """SciPy's own is 0 where the result is subnormal."""
        return np.where(x > 20, scipy.special.erfcx(x) * np.exp(-x * x), scipy.special.erfc(x))

    return applied(formula, _ERFC, input)


@models("torch.special.erfcx", op="special.erfcx", elementwise=True)
def erfcx(input: Tensor) -> Tensor:
    def term(x: Array) -> Array:
        """The derivative takes 2 / sqrt(pi) from this."""
        return np.asarray(2 * x * scipy.special.erfcx(x))

    allow_for_terms(input, term)
    allow_for_terms(
        input, lambda x: term(x) * (8 + np.minimum(x, 0) ** 2), accumulator(input.dtype)
    )
    return applied(scipy.special.erfcx, _ERFCX, input)


@pointwise("erfinv", "torch.special.erfinv", forms=METHOD_IN_PLACE)
def erfinv(input: Tensor) -> Tensor:
    return applied(scipy.special.erfinv, _ERFINV, input)


@pointwise("i0", "torch.special.i0", op="special.i0")
def i0(input: Tensor) -> Tensor:
    def formula(x: Array) -> Array:
        """In an order that overflows only where the result does."""
        root = np.exp(np.abs(x) / 2)
        return np.where(np.isinf(x), np.inf, scipy.special.i0e(x) * root * root)

    allow_for_terms(input, lambda x: _SERIES * scipy.special.i1(x), accumulator(input.dtype))
    return applied(formula, Bound(0, more=lambda y, _: _SERIES * y), input)


@pointwise("logit", "torch.special.logit")
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    if eps is None:
        return applied(scipy.special.logit, _LOGIT, input)
    dtype = floating(input.dtype)
    unspecified_if(not 0 <= eps <= 1, "an eps that is no probability")

    def formula(x: Array, low: Array, high: Array) -> Array:
        below, above = branch(x < dtype.round(low)), branch(x > dtype.round(high))
        return np.asarray(scipy.special.logit(np.where(below, low, np.where(above, high, x))))

    def undefined(x: Array, low: Array, high: Array) -> Array:
        return np.asarray((x <= low) & (x >= high) & (eps > 0.5))

    # Where 1 - eps is rounded, its logit moves far.
    return applied(formula, _LOGIT._replace(undefined=undefined), input, float(eps), 1.0 - eps)


@pointwise("xlogy", "torch.special.xlogy")
def xlogy(input: Operand, other: Operand) -> Tensor:
    return applied(scipy.special.xlogy, _XLOGY, input, other)


@pointwise("lgamma", "torch.special.gammaln", forms=METHOD_IN_PLACE)
def lgamma(input: Tensor) -> Tensor:
    def formula(x: Array) -> Array:
        """SciPy's own is infinite at a subnormal argument."""
        return np.where(np.abs(x) < 1e-20, -np.log(np.abs(x)), scipy.special.gammaln(x))

    allow_for_terms(input, lambda x: _digamma_error(x, x), accumulator(input.dtype))
    return applied(formula, _LGAMMA, input)


@pointwise("digamma", "torch.special.digamma torch.special.psi", forms=METHOD_IN_PLACE)
def digamma(input: Tensor) -> Tensor:
    def more(y: Array, x: Array) -> Array:
        """Near a pole, the reflection magnifies the rounding of an angle that is a double."""
        angle = np.where(x < 0, np.minimum(-x, 1) / np.square(x - np.rint(x)), 0.0)
        share = dtypes.float64.eps / accumulator(floating(input.dtype)).eps
        return np.asarray(_digamma_error(y, x) + 2 * share * finite_size(angle))

    return applied(scipy.special.digamma, Bound(8, more, undefined=np.isneginf, curved=True), input)


@models("torch.polygamma torch.special.polygamma", elementwise=True)
def polygamma(n: int, input: Tensor) -> Tensor:
    require(n >= 0, "rejects-negative-order")
    if n == 0:
        return digamma(input)
    unspecified_if(n > 170, "an order whose factorial is no double")
    scale = (-1) ** (n + 1) * scipy.special.gamma(n + 1)
    count = 8 + n + 2 * log_gamma(n + 2)  # the factorial may be the exponential of its logarithm

    def more(y: Array, x: Array) -> Array:
        return np.asarray(count * (np.abs(y) + _beside_poles(n, x)))

    def undefined(x: Array) -> Array:
        """An even order has infinities of both signs at a pole."""
        return np.asarray(np.isneginf(x) | (np.signbit(x) & (x == np.rint(x)) & (n % 2 == 0)))

    working = accumulator(floating(input.dtype))
    allow_for_terms(input, lambda x: count * _beside_poles(n + 1, x), working)
    allow_backward_roundings(2 * count * working.eps / floating(input.dtype).eps)
    bound = Bound(0, more, factor=lambda x: scale * np.maximum(x, 1), undefined=undefined)
    return applied(lambda x: scale * hurwitz_zeta(n + 1, x), bound, input)


@models("Tensor.polygamma Tensor.polygamma_", op="polygamma", elementwise=True)
def polygamma_method(input: Tensor, n: int) -> Tensor:
    return polygamma(n, input)


def hurwitz_zeta(power: int, x: Array) -> Array:
    """The sum of (x + k) ** -power over k >= 0.

    Below zero it is the sum over all whole k, less that over k < 0. SciPy would add -x terms.
    """
    zeta = partial(scipy.special.zeta, power)
    values, reflected = np.array(zeta(np.where(x < 0, 0.0, x))), (x < 0) & (x != np.rint(x))
    at = np.asarray(x)[reflected]
    before = zeta(np.ceil(at) - at) - zeta(1 - at)
    values[reflected] = zeta(at - np.floor(at)) + (-1) ** power * before
    return values


def _beside_poles(n: int, x: Array) -> Array:
    """The size of the two largest terms of a polygamma below zero. They may cancel."""
    return np.where(x < 0, 2 * scipy.special.gamma(n + 1) / np.abs(x - np.rint(x)) ** (n + 1), 0.0)


def _digamma_error(_: Array, x: Array) -> Array:
    """The recurrence up to 10, and the reflection, take terms from a logarithm."""
    return np.asarray(8 * np.log(10 + np.abs(x)))


_SERIES = 16  # eps, for a Chebyshev series of 30 terms that is several times smaller than its first
_ERFC = Bound(8, more=lambda y, x: y * np.maximum(x, 0) ** 2, curved=True)  # x * x is rounded
_ERFCX = Bound(8, more=lambda y, x: y * np.minimum(x, 0) ** 2)
#: Newton's method stops where erf gives the argument back, so an ulp of that counts.
_ERFINV = Bound(4, more=lambda y, x: x * np.exp(y * y) * sqrt(pi) / 2, curved=True)
#: Its zeros are those of a difference, and below zero so is all of it.
_LGAMMA = Bound(
    8,
    more=lambda _, x: 4 + 8 * np.abs(scipy.special.gammaln(1 - np.minimum(x, 0))),
    undefined=np.isneginf,
)
_LOGIT = Bound(1.5, more=lambda *_: 1.0, in_half=True)  # the quotient is rounded
_XLOGY = Bound(3, in_half=True)
