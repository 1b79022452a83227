"""Rounding to whole numbers or decimal places, and what a rounded quotient leaves over."""

from collections.abc import Iterator

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, accumulator, unspecified_where
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import Operand, cast, common_dtype, promoted
from torchconform.reference.core.estimates import Estimate, any_of, computed
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.pointwise import pointwise
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.pointwise_arithmetic import check_integer_divisor


@pointwise("floor")
def floor(input: Tensor) -> Tensor:
    return _whole(np.floor, input)


@pointwise("ceil")
def ceil(input: Tensor) -> Tensor:
    return _whole(np.ceil, input)


@pointwise("trunc fix")
def trunc(input: Tensor) -> Tensor:
    return _whole(np.trunc, input)


@pointwise("round", "torch.special.round")
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    dtype = input.dtype
    unspecified_if(decimals < 0 and not dtype.is_inexact, "an integer that is rounded to tens")
    if not (decimals and dtype.is_floating_point):
        return _whole(np.rint, input)
    precisions = dict.fromkeys((accumulator(dtype), dtype, dtypes.float64))
    scales = [(scale, each) for each in precisions for scale in _powers_of_ten(abs(decimals))]
    return any_of([_around(input.values, decimals, *each) for each in scales], dtype)


def _powers_of_ten(exponent: int) -> list[float]:
    """10**23 lies halfway between two doubles, and libraries differ in which they give."""
    power = float(f"1e{exponent}")
    return [power, np.nextafter(power, np.inf)] if exponent == 23 else [power]


def _whole(function: np.ufunc, input: Tensor) -> Tensor:
    require(not input.dtype.is_complex, "rejects-complex")
    return new(function(input.values) if input.dtype.is_inexact else input.values, input.dtype)


def _around(values: Array, decimals: int, power: float, precision: DType) -> Estimate:
    """NumPy's method, which the docs name: scale, round and scale back, all in one precision."""
    scale = cast(np.array(power), precision)
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    rounded = cast(back(np.rint(cast(there(values, scale), precision)), scale), precision)
    overflows = np.isinf(scale) | (np.isinf(rounded) & np.isfinite(values))
    return Estimate(rounded, unspecified_where(overflows))


@models(
    "torch.remainder Tensor.remainder Tensor.remainder_ operator.mod operator.imod",
    elementwise=True,
)
def remainder(input: Operand, other: Operand) -> Tensor:
    return _left_over(np.remainder, input, other, at_zero=EITHER_ZERO)


@models("torch.fmod Tensor.fmod Tensor.fmod_", elementwise=True)
def fmod(input: Tensor, other: Operand) -> Tensor:
    return _left_over(np.fmod, input, other)


def _left_over(function: np.ufunc, input: Operand, other: Operand, at_zero: float = 0.0) -> Tensor:
    dtype = common_dtype(input, other)
    require(not dtype.is_complex, "rejects-complex")
    if not dtype.is_inexact:
        a, b = promoted(input, other)[1]
        check_integer_divisor(b)
        return new(function(a, b), dtype)

    def formula(a: Array, b: Array) -> Iterator[Estimate]:
        if not terms().rounding:
            _exclude_jumps(a / b, dtype)
        rest = function(a, b)
        yield Estimate(rest, np.where(rest == 0, at_zero, 0.0))

    return computed(formula, dtype, input, other)


def _exclude_jumps(quotient: Array, dtype: DType) -> None:
    """The derivative by the divisor is the whole quotient, which rounding may move by one."""
    near = np.abs(quotient - np.rint(quotient)) <= 2 * dtype.eps * np.abs(quotient)
    unspecified_if(near.any(), "a derivative at a jump")
