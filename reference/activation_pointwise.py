"""Activation functions that work element by element.

At a kink or a jump, the gradient is that of the `branch` which has the point. That is the one of
least norm where autograd's notes ask for it, at a convex or a concave kink, and elsewhere the one
that the docs name.
"""

from collections.abc import Callable

import numpy as np
import scipy

from torchconform.reference.core.accuracy import accumulator, allow_in_gradient
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.elementwise import require_one_device
from torchconform.reference.core.outcomes import (
    branch,
    may_refuse_if,
    require,
    terms,
    unspecified_if,
)
from torchconform.reference.core.pointwise import Bound, allow_for_terms, applied
from torchconform.reference.core.semantics import Function, models
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.tensor import Tensor, new

SELU_ALPHA, SELU_SCALE = 1.6732632423543772848170429916717, 1.0507009873554804934193349852946


def activation(spellings: str) -> Callable[[Function], Function]:
    return models(spellings, elementwise=True)


def activated(
    formula: Callable[..., Array], bound: Bound, input: Tensor, *parameters: Tensor | float
) -> Tensor:
    """The formula of a real floating-point input. The sign of a zero is open."""
    dtype = input.dtype
    unspecified_if(not dtype.is_floating_point, "a dtype that is not real floating-point")
    numbers = [each for each in parameters if not isinstance(each, Tensor)]
    unspecified_if(not all(map(dtype.holds, numbers)), "a parameter outside the dtype")
    for rounded in (float(dtype.round(each)) for each in numbers if not terms().rounding):
        is_moved = rounded not in numbers and (np.abs(input.values) == abs(rounded)).any()
        unspecified_if(is_moved, "a derivative at a kink that rounding moves")
    return applied(formula, bound._replace(signed_zeros=False), input, *parameters)


@activation("F.silu")
def silu(input: Tensor) -> Tensor:
    _allow_for_a_saturated_factor(input)
    return activated(lambda x: x * scipy.special.expit(x), _GATED, input)


@activation("F.mish")
def mish(input: Tensor) -> Tensor:
    _allow_for_a_saturated_factor(input)
    return activated(lambda x: x * np.tanh(np.logaddexp(0, x)), _GATED, input)


@models("F.glu")
def glu(input: Tensor, dim: int = -1) -> Tensor:
    require(input.ndim, "rejects-scalar")
    dim = wrap_dim(dim, input.ndim)
    require(input.shape[dim] % 2 == 0, "rejects-odd-size")
    unspecified_if(not input.dtype.is_floating_point, "a dtype that is not real floating-point")
    a, b = np.split(input.values, 2, dim)
    _allow_for_a_rounded_gate(input, a, b, dim)
    halves = (new(half, input.dtype) for half in (a, b))
    return activated(lambda a, b: a * scipy.special.expit(b), _GLU, *halves)


@activation("F.softplus")
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    unspecified_if(beta == 0, "a division by zero")
    working = accumulator(input.dtype)

    def formula(x: Array, beta: Array, threshold: Array) -> Array:
        is_linear = branch(working.round(x * working.round(beta)) > working.round(threshold))
        return np.where(is_linear | np.isposinf(x * beta), x, np.logaddexp(0, x * beta) / beta)

    return activated(formula, _SOFTPLUS, input, beta, threshold)


@activation("F.logsigmoid")
def logsigmoid(input: Tensor) -> Tensor:
    return activated(lambda x: -np.logaddexp(0, -x), Bound(4), input)


@activation("F.elu F.elu_")
def elu(input: Tensor, alpha: float = 1.0) -> Tensor:
    allow_for_terms(input, lambda x: alpha * (x <= 0))  # in place, it adds alpha to the result
    return activated(_elu, Bound(3), input, alpha)


@activation("F.celu F.celu_ torch.celu torch.celu_")
def celu(input: Tensor, alpha: float = 1.0) -> Tensor:
    unspecified_if(alpha == 0, "a division by zero")
    allow_for_terms(input, lambda x: (x <= 0) * (1 + np.abs(x / alpha) * np.exp(x / alpha)))
    return activated(lambda x, alpha: _elu(x, alpha, alpha), _CELU, input, alpha)


@activation("F.selu F.selu_ torch.selu torch.selu_")
def selu(input: Tensor) -> Tensor:
    allow_for_terms(input, lambda x: 2 * (x <= 0))
    return activated(lambda x: SELU_SCALE * _elu(x, SELU_ALPHA), Bound(5), input)


def _elu(x: Array, alpha: Array | float, width: Array | float = 1.0) -> Array:
    return np.where(branch(x > 0), x, alpha * np.expm1(x / width))


@activation("F.leaky_relu F.leaky_relu_")
def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    return activated(_leaky, _LEAKY, input, negative_slope)


@models("F.prelu torch.prelu Tensor.prelu")
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    require_one_device(input, weight)
    unspecified_if(input.dtype is not weight.dtype, "a weight of another dtype")
    channels = input.shape[1] if input.ndim > 1 else 1
    require(weight.shape in ((), (1,), (channels,)), "rejects-weight-shape")
    return activated(_leaky, _LEAKY, input, new(slopes_for(input, weight), weight.dtype))


def slopes_for(input: Tensor, weight: Tensor) -> Array:
    """The weights in a shape that broadcasts along the channels."""
    return weight.values.reshape(() if weight.numel() == 1 else (-1, *[1] * (input.ndim - 2)))


def _leaky(x: Array, slope: Array) -> Array:
    """At zero, the subgradient of least norm lies between the two slopes."""
    return np.asarray(
        x * np.select([branch(x > 0), branch(x == 0)], [1.0, slope.clip(0, 1)], slope)
    )


@activation("F.hardtanh F.hardtanh_")
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    unspecified_if(not min_val <= max_val, "bounds that cross")
    return _chosen(_clamped, _EXACT, input, min_val, max_val)


@activation("F.relu6")
def relu6(input: Tensor) -> Tensor:
    return hardtanh(input, 0, 6)


def _clamped(x: Array, low: Array | float, high: Array | float) -> Array:
    return np.where(branch(x <= low), low, np.where(branch(x >= high), high, x))


@activation("F.hardsigmoid")
def hardsigmoid(input: Tensor) -> Tensor:
    return activated(lambda x: (_clamped(x, -3, 3) + 3) / 6, _HARDSIGMOID, input)


@activation("F.hardswish")
def hardswish(input: Tensor) -> Tensor:
    def formula(x: Array) -> Array:
        return np.select([branch(x <= -3), branch(x >= 3)], [0.0, x], x * (x + 3) / 6)

    return activated(formula, _HARDSWISH, input)


@models("F.threshold F.threshold_ torch.threshold torch.threshold_")
def threshold(input: Tensor, threshold: float, value: float) -> Tensor:
    def formula(x: Array, threshold: Array, value: Array) -> Array:
        return np.where(branch(x > threshold), x, value)

    return _chosen(formula, _THRESHOLD, input, threshold, value)


def _chosen(formula: Callable[..., Array], bound: Bound, input: Tensor, *numbers: float) -> Tensor:
    """For a formula that only chooses among its operands, and so takes integers too."""
    dtype = input.dtype
    if not dtype.is_integer:
        return activated(formula, bound, input, *numbers)
    unfit = (not dtype.holds(number) or number % 1 for number in numbers)
    unspecified_if(any(unfit), "a parameter outside the dtype")
    return new(formula(input.values, *map(int, numbers)), dtype)


@activation("F.hardshrink torch.hardshrink Tensor.hardshrink")
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    return activated(lambda x, lambd: np.where(_is_shrunk(x, lambd), 0.0, x), _EXACT, input, lambd)


@activation("F.softshrink")
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    require(lambd >= 0, "rejects-negative-lambda")
    may_refuse_if(np.isinf(lambd))

    def formula(x: Array, lambd: Array) -> Array:
        return np.where(_is_shrunk(x, lambd), 0.0, x - np.copysign(lambd, x))

    return activated(formula, Bound(0.5), input, lambd)


def _is_shrunk(x: Array, lambd: Array) -> Array:
    """NaN is not. Nor is anything where lambda is 0: the function is then the identity."""
    return np.asarray(branch((np.abs(x) <= lambd) & (lambd > 0)))


@activation("F.tanhshrink")
def tanhshrink(input: Tensor) -> Tensor:
    allow_for_terms(input, lambda x: 1 + np.tanh(x) ** 2)
    return activated(lambda x: x - np.tanh(x), _TANHSHRINK, input)


@activation("F.softsign")
def softsign(input: Tensor) -> Tensor:
    allow_for_terms(input, lambda x: 4 * np.abs(x) / (1 + np.abs(x)) ** 2)  # two terms cancel
    return activated(lambda x: x / np.where(branch(x < 0), 1 - x, 1 + x), _SOFTSIGN, input)


def _allow_for_a_saturated_factor(input: Tensor) -> None:
    """The derivative takes a number near 1 from 1, and multiplies the rest by x."""
    allow_for_terms(input, lambda x: 4 * np.clip(x, 0, 40), accumulator(input.dtype))


def _allow_for_a_rounded_gate(input: Tensor, a: Array, b: Array, dim: int) -> None:
    def size(seeds: Array) -> Array:
        return np.concatenate([0 * seeds, seeds * np.abs(a) * scipy.special.expit(b) ** 2], dim)

    allow_in_gradient(input, size, input.dtype, a.shape)


_EXACT = Bound(0)
#: At -inf these formulas give NaN, and their limit is 0.
_GATED = Bound(7, factor=lambda x: x, undefined=np.isneginf)
_GLU = Bound(7, factor=lambda a, _: a, undefined=lambda a, b: np.isinf(a) & (b < -80))
#: The exponential magnifies the rounding of its argument.
_SOFTPLUS = Bound(
    5, more=lambda y, x, beta, _: y * np.minimum(x * beta, 0), factor=lambda _, beta, __: 1 / beta
)
_CELU = Bound(4, lambda _, x, alpha: 2 * np.minimum(x, 0) * np.exp(x / alpha), lambda _, a: a)
#: The docs' two formulas differ where a slope that is not finite meets a zero.
_LEAKY = Bound(0.5, undefined=lambda x, slope: ~np.isfinite(slope) & (x >= 0))
#: The documented sum cancels near -3.
_HARDSIGMOID = Bound(1, more=lambda _, x: np.abs(x) < 3)
_HARDSWISH = Bound(3, more=lambda _, x: x * (np.abs(x) < 3) / 2)
#: The formula replaces NaN, which every other activation passes on.
_THRESHOLD = Bound(0, undefined=lambda x, *_: np.isnan(x))
_TANHSHRINK = Bound(0.5, more=lambda _, x: 2 * np.tanh(x), in_half=True)
_SOFTSIGN = Bound(1.5, undefined=np.isinf, in_half=True)
