"""Trigonometric and hyperbolic functions, and coordinates in the plane."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    allow_backward_roundings,
    allow_for_self_division,
    allow_in_gradient,
    unspecified_where,
)
from torchconform.reference.core.elementwise import broadcast, common_dtype, normwise
from torchconform.reference.core.outcomes import held, require, terms, unspecified_if
from torchconform.reference.core.pointwise import METHOD_IN_PLACE, Bound, applied, pointwise
from torchconform.reference.core.promotion import floating, promote_types
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


@pointwise("tan")
def tan(input: Tensor) -> Tensor:
    return applied(np.tan, Bound(4, in_norm=8, curved=True), input)


@pointwise("sinh")
def sinh(input: Tensor) -> Tensor:
    return applied(np.sinh, Bound(3, in_norm=8), input)


@pointwise("cosh")
def cosh(input: Tensor) -> Tensor:
    return applied(np.cosh, Bound(3, in_norm=8), input)


@pointwise("asin arcsin")
def asin(input: Tensor) -> Tensor:
    return applied(np.arcsin, _INVERSE, input)


@pointwise("acos arccos")
def acos(input: Tensor) -> Tensor:
    return applied(np.arccos, _INVERSE, input)


@pointwise("atan arctan")
def atan(input: Tensor) -> Tensor:
    return applied(np.arctan, _INVERSE, input)


@pointwise("atan2 arctan2", forms=METHOD_IN_PLACE)
def atan2(input: Tensor, other: Tensor) -> Tensor:
    y, x = broadcast(input, other)
    on_cut = not terms().rounding and ((y == 0) & (x.real <= 0)).any()
    unspecified_if(on_cut, "a derivative at a jump")
    allow_backward_roundings(2)  # of the squares and their sum
    allow_for_self_division(input, other, floating(input.dtype))
    return applied(np.arctan2, Bound(3), input, other)


@pointwise("hypot", forms=METHOD_IN_PLACE, kinks="least-norm")
def hypot(input: Tensor, other: Tensor) -> Tensor:
    broadcast(input, other)
    unspecified_if(not common_dtype(input, other).is_inexact, "the dtype of integer legs")
    return applied(np.hypot, Bound(3), input, other)


@models("torch.polar", elementwise=True)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    require(abs.dtype is angle.dtype, "rejects-mixed-dtypes")
    unspecified_if(abs.dtype in (dtypes.float16, dtypes.bfloat16), "a result of dtype complex32")
    require(abs.dtype.is_floating_point, "rejects-non-float")
    radius, turn = broadcast(abs, angle)
    dtype = promote_types(abs.dtype, dtypes.complex64)
    values = np.asarray(radius * np.exp(1j * turn))
    is_outside = not terms().rounding and held(radius < 0).any()  # at 0, it is by continuity
    unspecified_if(is_outside, "a derivative outside the domain")
    # The derivative is one part of a complex product, whose two terms may cancel.
    allow_in_gradient(abs, lambda seeds: 4 * seeds, dtype, values.shape)
    allow_in_gradient(angle, lambda seeds: 4 * seeds * np.abs(radius), dtype, values.shape)
    return new(values, dtype, unspecified_where(~(radius >= 0), normwise(values, dtype, 3)))


_INVERSE = Bound(2, curved=True)
