"""Functions of one operand, element by element."""

import numpy as np

from torchconform.reference.arithmetic import exclude_branch_cut, mul
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator, ulps, unspecified_where
from torchconform.reference.core.elementwise import cast, normwise
from torchconform.reference.core.outcomes import may_refuse_if, require, terms
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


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


@models("torch.sqrt Tensor.sqrt Tensor.sqrt_ torch.sqrt_", elementwise=True)
def sqrt(input: Tensor) -> Tensor:
    if input.dtype.is_complex:
        exclude_branch_cut(input.values)
        return _within_ulps(np.sqrt, input)
    dtype = floating(input.dtype)
    square = cast(input.values, dtype)
    root = np.sqrt(square)
    if terms().device != "cpu" or accumulator(dtype) is not dtype:
        return new(root, dtype)
    # Vector libraries such as MKL give either neighbour of an inexact root, and the docs allow it.
    exact = (dtypes.float32.round(root) == root) & (root * root == square)
    return new(root, dtype, np.where(exact, 0.0, ulps(root, dtype, 0.51)))


@models("torch.exp Tensor.exp Tensor.exp_ torch.exp_", elementwise=True)
def exp(input: Tensor) -> Tensor:
    return _within_ulps(np.exp, input)


@models("torch.sin Tensor.sin Tensor.sin_ torch.sin_", elementwise=True)
def sin(input: Tensor) -> Tensor:
    return _within_ulps(np.sin, input)


def _within_ulps(function: np.ufunc, input: Tensor) -> Tensor:
    """2 ulp of the dtype that torch computes in, and exact at zero; 4 ulp if complex."""
    dtype = floating(input.dtype)
    argument = cast(input.values, dtype)
    values = function(argument)
    if dtype.is_complex:
        return new(values, dtype, normwise(values, dtype, 4, argument))
    return new(values, dtype, np.where(argument == 0, 0.0, ulps(values, accumulator(dtype), 2)))
