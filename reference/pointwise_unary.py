"""Functions of one operand, element by element."""

from collections.abc import Callable

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    allow_in_gradient,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import cast, normwise
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.pointwise_arithmetic import exclude_branch_cut, mul, true_divide


@models("torch.square Tensor.square Tensor.square_ torch.square_", elementwise=True)
def square(input: Tensor) -> Tensor:
    return new(input.values, dtypes.int64) if input.dtype is dtypes.bool_ else mul(input, input)


@models(
    "torch.abs Tensor.abs builtins.abs torch.absolute Tensor.absolute",
    elementwise=True,
    kinks="least-norm",
)
def abs(input: Tensor) -> Tensor:
    require(input.dtype is not dtypes.bool_, "rejects-bool")
    size, dtype = np.abs(input.values), input.dtype.real
    if not input.dtype.is_complex:
        return new(size, dtype)
    undecided = np.isinf(input.values) & np.isnan(input.values)  # C says inf, the formula NaN
    return new(size, dtype, unspecified_where(undecided, ulps(size, dtype, 2)))


@models("Tensor.abs_ torch.abs_ Tensor.absolute_", op="abs", elementwise=True, kinks="least-norm")
def abs_(input: Tensor) -> Tensor:
    may_refuse_if(input.dtype.is_complex)  # the result is real
    return abs(input)


@models(
    "torch.neg Tensor.neg Tensor.neg_ torch.neg_ operator.neg "
    "torch.negative Tensor.negative Tensor.negative_ torch.negative_",
    elementwise=True,
)
def neg(input: Tensor) -> Tensor:
    require(input.dtype is not dtypes.bool_, "rejects-bool")
    return new(-input.values, input.dtype, EITHER_ZERO if input.dtype.is_complex else None)


@models("torch.sign Tensor.sign Tensor.sign_", elementwise=True)
def sign(input: Tensor) -> Tensor:
    require(not input.dtype.is_complex, "rejects-complex")
    values = input.values
    signs = (values > 0).astype(np.int64) - (values < 0)
    if not input.dtype.is_inexact:
        return new(signs, input.dtype)
    unspecified_if(not terms().rounding and not values.all(), "a derivative at a jump")
    return new(signs, input.dtype, unspecified_where(np.isnan(values), EITHER_ZERO))


@models("torch.reciprocal Tensor.reciprocal Tensor.reciprocal_ torch.reciprocal_", elementwise=True)
def reciprocal(input: Tensor) -> Tensor:
    if input.dtype.is_complex:
        quotient, real, imag = true_divide(1, input), input.values.real, input.values.imag
        vanishes = (np.isinf(real) & np.isfinite(imag)) | (np.isfinite(real) & np.isinf(imag))
        slack = np.where(vanishes, EITHER_ZERO, 0.0 if quotient.slack is None else quotient.slack)
        return new(np.where(vanishes, 0, quotient.values), input.dtype, slack)
    dtype = floating(input.dtype)
    return new(1 / cast(input.values, dtype), dtype)


@models("torch.sqrt Tensor.sqrt Tensor.sqrt_ torch.sqrt_", elementwise=True)
def sqrt(input: Tensor) -> Tensor:
    if input.dtype.is_complex:
        exclude_branch_cut(input.values)
        return _within_ulps(np.sqrt, input)
    dtype = floating(input.dtype)
    square = cast(input.values, dtype)
    root = np.sqrt(square)
    return new(root, dtype, _root_slack(root, square, dtype))


@models("torch.exp Tensor.exp Tensor.exp_ torch.exp_", elementwise=True)
def exp(input: Tensor) -> Tensor:
    return _within_ulps(np.exp, input)


@models("torch.sin Tensor.sin Tensor.sin_ torch.sin_", elementwise=True)
def sin(input: Tensor) -> Tensor:
    return _within_ulps(np.sin, input)


@models("torch.cos Tensor.cos Tensor.cos_ torch.cos_", elementwise=True)
def cos(input: Tensor) -> Tensor:
    return _within_ulps(np.cos, input)


@models("torch.log Tensor.log Tensor.log_ torch.log_", elementwise=True)
def log(input: Tensor) -> Tensor:
    exclude_branch_cut(input.values)
    return _within_ulps(np.log, input)


@models("torch.tanh Tensor.tanh Tensor.tanh_ torch.tanh_ F.tanh", elementwise=True)
def tanh(input: Tensor) -> Tensor:
    _allow_for_saturation(input, lambda x: 1.5 * np.tanh(x) ** 2)
    return _within_ulps(np.tanh, input, in_norm=8)  # a quotient of four functions' products


@models(
    "torch.sigmoid Tensor.sigmoid Tensor.sigmoid_ torch.sigmoid_ F.sigmoid torch.special.expit",
    elementwise=True,
)
def sigmoid(input: Tensor) -> Tensor:
    _allow_for_saturation(input, lambda x: (1 + np.exp(-x)) ** -2)
    dtype = floating(input.dtype)
    argument = cast(input.values, dtype)
    negative = argument.real < 0
    decay = np.exp(np.where(negative, argument, -argument))
    values = np.where(negative, decay, 1) / (1 + decay)
    return new(values, dtype, _sigmoid_slack(values, argument, dtype))


def _within_ulps(function: np.ufunc, input: Tensor, in_norm: int = 4) -> Tensor:
    """2 ulp of the dtype that torch computes in, and exact at zero; `in_norm` ulp if complex."""
    dtype = floating(input.dtype)
    argument = cast(input.values, dtype)
    values = function(argument)
    if dtype.is_complex:
        return new(values, dtype, normwise(values, dtype, in_norm, argument))
    return new(values, dtype, np.where(argument == 0, 0.0, ulps(values, accumulator(dtype), 2)))


def _root_slack(root: Array, square: Array, dtype: DType) -> Array | None:
    if terms().device == "cuda" or accumulator(dtype) is not dtype:
        return None
    # Vector libraries such as MKL give either neighbour of an inexact root, and the docs allow it.
    exact = (dtypes.float32.round(root) == root) & (root * root == square)
    return np.where(exact, 0.0, ulps(root, dtype, 0.51))


def _sigmoid_slack(values: Array, argument: Array, dtype: DType) -> Array:
    size, working = np.abs(values), accumulator(dtype)
    # The documented formula gives 0 once its denominator overflows, or a complex one's square.
    vanishing = np.where(size ** (1 + dtype.is_complex) < working.tiny, size, 0.0)
    if not dtype.is_complex:
        return np.where(argument == 0, 0, ulps(values, working, 6) + vanishing)
    conditioning = 1 + np.abs(1 - values)  # the denominator cancels near a pole
    slack = normwise(values, dtype, 8 * conditioning, argument) + vanishing
    return unspecified_where(conditioning * dtype.eps > 0.01, slack)


def _allow_for_saturation(input: Tensor, size: Callable[[Array], Array]) -> None:
    """The derivative takes the rounded result, or its square, from 1."""
    if input.requires_grad:
        sizes = size(input.values)
        allow_in_gradient(input, lambda seeds: seeds * sizes, input.dtype)
