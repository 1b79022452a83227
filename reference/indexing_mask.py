"""Choosing elements by a mask, and finding those that are not zero."""

from dataclasses import replace

import numpy as np

from torchconform.reference.copying import cast_values, scalar_for
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.elementwise import Operand, broadcast, common_dtype
from torchconform.reference.core.outcomes import Refused, may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import broadcast_shapes
from torchconform.reference.core.tensor import Tensor, new


@models("torch.masked_select Tensor.masked_select")
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    values, chosen = _masked(input, mask)
    return new(values[chosen], input.dtype)


@models("torch.masked_fill Tensor.masked_fill Tensor.masked_fill_")
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    values, chosen = _masked(input, mask)
    return new(np.where(chosen, filler(value, input.dtype, chosen.size > 0), values), input.dtype)


@models("torch.masked_scatter Tensor.masked_scatter Tensor.masked_scatter_")
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    values, chosen = _masked(input, mask)
    require(source.dtype is input.dtype, "rejects-source-dtype")
    count, result = np.count_nonzero(chosen), values.copy()
    require(source.numel() >= count, "rejects-small-source")
    result[chosen] = source.values.ravel()[:count]
    return new(result, input.dtype)


def filler(value: Operand, dtype: DType, used: bool) -> Array:
    """A number, or a 0-dim tensor that is read as one. Unless it is `used`, it may go unchecked."""
    if isinstance(value, Tensor):
        require(value.ndim == 0, "rejects-dimensioned")
        may_refuse_if(value.requires_grad and not dtype.is_inexact)
    number: Number = value.values.item() if isinstance(value, Tensor) else value
    unspecified_if(not (used or dtype.holds(number)), "an unfit value that is written nowhere")
    may_refuse_if(isinstance(number, complex) and not dtype.is_complex)
    return scalar_for(number, dtype)


def _masked(input: Tensor, mask: Tensor) -> tuple[Array, Array]:
    """The elements and the mask, broadcast together."""
    _check_mask(mask)
    shape = broadcast_shapes(input.shape, mask.shape)
    return np.broadcast_to(input.values, shape), np.broadcast_to(mask.values != 0, shape)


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
