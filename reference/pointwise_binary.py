"""Functions of two operands, other than plain arithmetic and geometry."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    allow_backward_roundings,
    allow_in_gradient,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.elementwise import Operand, broadcast, cast, common_dtype
from torchconform.reference.core.outcomes import held, terms, unspecified_if
from torchconform.reference.core.pointwise import (
    METHOD_IN_PLACE,
    NOT_IN_PLACE,
    Bound,
    applied,
    pointwise,
)
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.pointwise_arithmetic import sub


@models("torch.rsub Tensor.__rsub__", elementwise=True)
def rsub(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    return sub(other, input, alpha=alpha)


@pointwise("copysign", forms=METHOD_IN_PLACE, kinks="least-norm")
def copysign(input: Tensor, other: Operand) -> Tensor:
    sizes, signs = broadcast(input, other)
    dtype = floating(common_dtype(input, other))
    unspecified_if(dtype.is_complex, "a complex argument")
    values = np.copysign(cast(sizes, dtype), held(signs + np.float64(-0.0)))
    return new(values, dtype, unspecified_where(np.isnan(signs)) if np.isnan(signs).any() else None)


@pointwise("ldexp")
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    mantissas, exponents = broadcast(input, other)
    dtype = floating(common_dtype(input, other))
    unspecified_if(dtype.is_complex, "a complex argument")
    if not other.dtype.is_inexact:
        shifts = exponents.clip(-3000, 3000).astype(np.int32)  # more changes nothing
        return new(np.ldexp(cast(mantissas, dtype), shifts), dtype)
    allow_backward_roundings(4)  # of the power, and of log(2)
    powers = np.exp2(exponents)
    values = cast(mantissas, dtype) * powers
    return new(values, dtype, _scaling_slack(values, powers, mantissas, dtype, other.dtype))


@pointwise("logaddexp", forms=NOT_IN_PLACE)
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    a, b = broadcast(input, other)
    dtype = common_dtype(input, other)
    unspecified_if(not dtype.is_floating_point, "a dtype that is not real floating-point")

    def size(seeds: Array) -> Array:
        """The difference is rounded, and its exponential may overflow.

        The float64 model's differences do not see a share that is lost in the greater operand.
        """
        gap = np.abs(a * 1.0 - b)
        unseen = np.abs(np.maximum(a, b)) * (dtype is dtypes.float64)
        return np.asarray(seeds * (gap * np.exp(-gap) + 1 / (dtype.max * dtype.eps) + unseen))

    for operand in (input, other):
        allow_in_gradient(operand, size, dtype, a.shape)
    return applied(np.logaddexp, Bound(2, more=_lesser_term_error), input, other)


def _lesser_term_error(_: Array, a: Array, b: Array) -> Array:
    """That of log1p(exp(-gap)), which is added to the greater operand and may cancel it."""
    gap = np.abs(a - b)
    return np.asarray(np.log1p(np.exp(-gap)) * (4 + gap))


def _scaling_slack(
    values: Array, powers: Array, mantissas: Array, dtype: DType, exponents: DType
) -> Array | None:
    """The formula's power is rounded to the exponents' dtype and the result's, and may leave it."""
    if not terms().rounding:
        return None
    coarsest = max(dtype, exponents, key=lambda each: each.eps)
    least, most = max(dtype.tiny, exponents.tiny), min(dtype.max, exponents.max)
    slack = ulps(values, dtype, 1) + np.abs(values) * 2 * coarsest.eps
    lost = (powers < least) | (powers > most * (1 - coarsest.eps))
    lost |= np.isfinite(mantissas) & (np.abs(mantissas * 1.0) > dtype.max)
    lost |= np.abs(np.abs(mantissas) / dtypes.float64.max * powers - 1) < 2 * coarsest.eps
    return unspecified_where(lost, np.where(np.isfinite(values), slack, 0.0))
