"""Clamping."""

import numpy as np

from torchconform.reference.comparison import chosen_among
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.elementwise import Operand, broadcast, cast, common_dtype
from torchconform.reference.core.outcomes import may_refuse_if, require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor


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
    return chosen_among(operands, values, dtype)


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
