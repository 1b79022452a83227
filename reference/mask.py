"""Choosing elements by a mask, and finding those that are not zero."""

from dataclasses import replace

import numpy as np

from torchconform.reference.copy import cast_values, scalar_for
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import Operand, broadcast, common_dtype
from torchconform.reference.core.outcomes import Refused, may_refuse_if, require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import broadcast_shapes
from torchconform.reference.core.tensor import Tensor, new


@models("torch.masked_select Tensor.masked_select")
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    _check_mask(mask)
    shape = broadcast_shapes(input.shape, mask.shape)
    chosen = np.broadcast_to(mask.values != 0, shape)
    return new(np.broadcast_to(input.values, shape)[chosen], input.dtype)


@models("torch.argwhere Tensor.argwhere", differentiable=False)
def argwhere(input: Tensor) -> Tensor:
    return new(np.argwhere(input.values), dtypes.int64)


@models("torch.nonzero Tensor.nonzero", differentiable=False)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    if not as_tuple:
        return argwhere(input)
    columns = (new(column, dtypes.int64) for column in np.atleast_1d(input.values).nonzero())
    return tuple(replace(column, sharing_promised=False) for column in columns)  # maybe one block


@models("torch.where", elementwise=True)
def where(
    condition: Tensor, input: Operand | None = None, other: Operand | None = None
) -> Tensor | tuple[Tensor, ...]:
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    if input is None or other is None:
        raise Refused("rejects-one-branch")
    return where_method(input, condition, other)


@models("Tensor.where", op="where", elementwise=True)
def where_method(input: Operand, condition: Tensor, other: Operand) -> Tensor:
    _check_mask(condition)
    broadcast(condition, input, other)
    dtype = common_dtype(input, other)
    (a, a_slack), (b, b_slack) = _branch(input, dtype), _branch(other, dtype)
    slack = np.where(condition.values, a_slack or 0.0, b_slack or 0.0)
    return new(np.where(condition.values, a, b), dtype, slack if slack.any() else None)


def _branch(value: Operand, dtype: DType) -> tuple[Array, Array | None]:
    if isinstance(value, Tensor):
        return cast_values(value, dtype)
    return scalar_for(value, dtype), None


def _check_mask(mask: Tensor) -> None:
    require(mask.dtype in (dtypes.bool_, dtypes.uint8), "rejects-mask-dtype")
    may_refuse_if(mask.dtype is dtypes.uint8)  # deprecated, and gone from some operations
