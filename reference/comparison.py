"""Comparisons. Their operands are promoted first, as those of arithmetic are."""

from collections.abc import Callable

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import Operand, promoted
from torchconform.reference.core.outcomes import require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


def _spellings(name: str, *aliases: str) -> str:
    named = (f"torch.{each} Tensor.{each} Tensor.{each}_" for each in (name, *aliases))
    return f"{' '.join(named)} operator.{name}"


@models(_spellings("eq"), elementwise=True)
def eq(input: Operand, other: Operand) -> Tensor:
    return new(np.equal(*promoted(input, other)[1]), dtypes.bool_)


@models(_spellings("ne", "not_equal"), elementwise=True)
def ne(input: Operand, other: Operand) -> Tensor:
    return new(np.not_equal(*promoted(input, other)[1]), dtypes.bool_)


@models(_spellings("gt", "greater"), elementwise=True)
def gt(input: Operand, other: Operand) -> Tensor:
    return _ordered(np.greater, input, other)


@models(_spellings("ge", "greater_equal"), elementwise=True)
def ge(input: Operand, other: Operand) -> Tensor:
    return _ordered(np.greater_equal, input, other)


@models(_spellings("lt", "less"), elementwise=True)
def lt(input: Operand, other: Operand) -> Tensor:
    return _ordered(np.less, input, other)


@models(_spellings("le", "less_equal"), elementwise=True)
def le(input: Operand, other: Operand) -> Tensor:
    return _ordered(np.less_equal, input, other)


@models("torch.isnan Tensor.isnan", elementwise=True)
def isnan(input: Tensor) -> Tensor:
    return new(np.isnan(input.values), dtypes.bool_)


@models("torch.isinf Tensor.isinf", elementwise=True)
def isinf(input: Tensor) -> Tensor:
    return new(np.isinf(input.values), dtypes.bool_)


@models("torch.isfinite Tensor.isfinite", elementwise=True)
def isfinite(input: Tensor) -> Tensor:
    return new(np.isfinite(input.values), dtypes.bool_)


@models("torch.equal Tensor.equal", differentiable=False)
def equal(input: Tensor, other: Tensor) -> bool:
    return input.shape == other.shape and bool(eq(input, other).values.all())


def _ordered(relation: Callable[[Array, Array], Array], input: Operand, other: Operand) -> Tensor:
    dtype, operands = promoted(input, other)
    require(not dtype.is_complex, "rejects-complex")
    return new(relation(*operands), dtypes.bool_)


@models("torch.maximum Tensor.maximum", elementwise=True, kinks="halved")
def maximum(input: Tensor, other: Tensor) -> Tensor:
    return extreme_of(np.maximum, input, other)


@models("torch.minimum Tensor.minimum", elementwise=True, kinks="halved")
def minimum(input: Tensor, other: Tensor) -> Tensor:
    return extreme_of(np.minimum, input, other)


def extreme_of(choose: Callable[[Array, Array], Array], input: Tensor, other: Operand) -> Tensor:
    dtype, operands = promoted(input, other)
    require(not dtype.is_complex, "rejects-complex")
    return chosen_among(operands, choose(*operands), dtype)


def chosen_among(operands: list[Array], values: Array, dtype: DType) -> Tensor:
    """Values that were chosen among the operands. Where 0.0 meets -0.0, either will do."""
    signs = np.signbit(values)
    tied = np.any([(x == values) & (np.signbit(x) != signs) for x in operands], axis=0)
    return new(values, dtype, np.where(tied, EITHER_ZERO, 0.0) if tied.any() else None)
