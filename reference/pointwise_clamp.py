"""Limiting values from above and below."""

from collections.abc import Callable

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import Operand, broadcast, cast, common_dtype, promoted
from torchconform.reference.core.outcomes import may_refuse_if, require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


@models("torch.maximum Tensor.maximum", elementwise=True, kinks="halved")
def maximum(input: Tensor, other: Tensor) -> Tensor:
    return _extreme(np.maximum, input, other)


@models("torch.minimum Tensor.minimum", elementwise=True, kinks="halved")
def minimum(input: Tensor, other: Tensor) -> Tensor:
    return _extreme(np.minimum, input, other)


@models(
    "torch.relu Tensor.relu F.relu Tensor.relu_ torch.relu_ F.relu_",
    elementwise=True,
    kinks="least-norm",
)
def relu(input: Tensor) -> Tensor:
    may_refuse_if(input.dtype is dtypes.bool_)
    return _extreme(np.maximum, input, False)  # a zero that promotes nothing


@models(
    "torch.clamp Tensor.clamp Tensor.clamp_ torch.clamp_ "
    "torch.clip Tensor.clip Tensor.clip_ torch.clip_",
    elementwise=True,
)
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    given = [bound for bound in (min, max) if bound is not None]
    require(given, "rejects-unbounded")
    may_refuse_if(len({isinstance(bound, Tensor) for bound in given}) > 1)
    dtype = common_dtype(input, *given)
    require(not dtype.is_complex, "rejects-complex")
    require(not _forces_out(dtype, min, max), "rejects-overflow")
    operands = broadcast(input, *(_within(dtype, bound) for bound in given))
    values, *bounds = operands = [cast(each, dtype) for each in operands]
    if min is not None:
        values = np.maximum(values, bounds[0])
    if max is not None:
        values = np.minimum(values, bounds[-1])
    return _one_of(operands, values, dtype)


@models(
    "torch.clamp_min Tensor.clamp_min Tensor.clamp_min_ torch.clamp_min_",
    op="clamp",
    elementwise=True,
)
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    return clamp(input, min=min)


@models(
    "torch.clamp_max Tensor.clamp_max Tensor.clamp_max_ torch.clamp_max_",
    op="clamp",
    elementwise=True,
)
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    return clamp(input, max=max)


def _extreme(choose: Callable[[Array, Array], Array], input: Tensor, other: Operand) -> Tensor:
    dtype, operands = promoted(input, other)
    require(not dtype.is_complex, "rejects-complex")
    return _one_of(operands, choose(*operands), dtype)


def _one_of(operands: list[Array], values: Array, dtype: DType) -> Tensor:
    """Values that were chosen among the operands. Where 0.0 meets -0.0, either will do."""
    signs = np.signbit(values)
    tied = np.any([(x == values) & (np.signbit(x) != signs) for x in operands], axis=0)
    return new(values, dtype, np.where(tied, EITHER_ZERO, 0.0) if tied.any() else None)


def _forces_out(dtype: DType, low: Operand | None, high: Operand | None) -> bool:
    """Whether integer bounds leave only results that the dtype cannot hold."""
    if not dtype.is_integer:
        return False
    if isinstance(high, int) and high <= dtype.max:
        return high < dtype.min
    return isinstance(low, int) and low > dtype.max and not isinstance(high, Tensor)


def _within(dtype: DType, bound: Operand) -> Operand:
    """A number that the dtype cannot hold may be refused, but must not wrap round."""
    if isinstance(bound, Tensor) or dtype.holds(bound):
        return bound
    may_refuse_if(True)
    return int(np.clip(bound, dtype.min, dtype.max)) if dtype.is_integer else bound
