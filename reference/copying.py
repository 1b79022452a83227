"""Copies and writes: who shares memory, and who stays in the graph."""

from dataclasses import replace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, unspecified_where
from torchconform.reference.core.case import Constant
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.formats import CHANNELS_LAST, CONTIGUOUS, PRESERVE
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import (
    Shape,
    broadcasts_to,
    channels_last_order,
    dense_strides,
    same_strides,
)
from torchconform.reference.core.tensor import Tensor, Version, new


def cast_values(tensor: Tensor, dtype: DType) -> tuple[Array, Array | None]:
    """The elements in another dtype, and their slack, as `new` and `Tensor.write` take them.

    A float whose integer part the dtype cannot hold is unspecified.
    """
    if dtype.is_float8 and dtype is not tensor.dtype:
        return _for_float8(tensor.values.real, dtype)
    values = new(tensor.values, dtype).values
    if dtype.is_integer and tensor.dtype.is_inexact:
        return values, unspecified_where(~_truncates_into(tensor.values.real, dtype))
    if dtype.is_complex and tensor.neg:  # it may be negated before or after the cast
        return values, np.array(EITHER_ZERO)
    return values, None


def _for_float8(values: Array, dtype: DType) -> tuple[Array, Array]:
    """What overflows stays unrounded, for the judge to let it saturate or not."""
    kept = np.where(np.abs(values * 1.0) > dtype.max, values, dtype.round(values))
    return kept, unspecified_where((values <= 0) & (dtype.min == 0))


def scalar_for(value: Number, dtype: DType) -> Array:
    """A Python number as a 0-dim array of the dtype's values. Needs the rule `rejects-overflow`.

    A number just outside the range, which rounds or truncates into it, may be refused or not. So
    may a small negative integer for uint8, which wraps.
    """
    converted = new(value, dtype).values
    if dtype is dtypes.bool_:
        may_refuse_if(value.imag)
    elif not dtype.holds(value):
        unspecified_if(dtype.is_float8, "a number that may saturate")
        require(dtype.is_complex or not value.imag, "rejects-overflow")
        if dtype.is_integer and isinstance(value, int):
            require(abs(value) <= dtype.max, "rejects-overflow")
        elif dtype.is_integer:
            require(_truncates_into(np.array(value.real), dtype), "rejects-overflow")
        else:
            require(np.isfinite(dtype.round(value)), "rejects-overflow")
        may_refuse_if(True)
    if dtype is dtypes.float8_e8m0fnu:  # it has no zero, not even for an imaginary part
        may_refuse_if(isinstance(value, complex) or value < dtype.tiny)
    return converted


def _truncates_into(values: Array, dtype: DType) -> Array:
    whole = np.trunc(values)
    return np.asarray((float(dtype.min) <= whole) & (whole < float(dtype.max + 1)))


def copied_strides(input: Tensor, memory_format: Constant) -> Shape | None:
    """The strides of a copy in this format, or None where they are torch's choice."""
    if memory_format == CONTIGUOUS:
        return dense_strides(input.shape)
    if memory_format != PRESERVE:
        require(memory_format == CHANNELS_LAST.get(input.ndim), "rejects-format-rank")
        return dense_strides(input.shape, channels_last_order(input.ndim))
    order = sorted(range(input.ndim), key=lambda dim: -input.strides[dim])
    strides = dense_strides(input.shape, order)
    dense = same_strides(input.shape, input.strides, strides)
    return strides if dense and input.strides_promised else None


@models("torch.clone Tensor.clone")
def clone(input: Tensor, *, memory_format: Constant = PRESERVE) -> Tensor:
    strides = copied_strides(input, memory_format)
    return replace(new(input.values, input.dtype, input.slack, strides=strides), place=input.place)


@models("Tensor.detach torch.detach", differentiable=False)
def detach(input: Tensor) -> Tensor:
    return input.detached()


@models("Tensor.detach_ torch.detach_", differentiable=False, mutates=True)
def detach_(input: Tensor) -> Tensor:
    require(input.base is None, "rejects-view")
    input.tracked = input.computed = False
    return input


@models("attribute.data", differentiable=False)
def data(input: Tensor) -> Tensor:
    return replace(input.detached(), version=Version())


@models("Tensor.copy_", mutates=True, elementwise=True)
def copy_(input: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    require(broadcasts_to(src.shape, input.shape), "rejects-mismatch")
    return input.write(*cast_values(src, input.dtype))


@models("Tensor.fill_ torch.fill_", mutates=True)
def fill_(input: Tensor, value: Tensor | Number) -> Tensor:
    if not isinstance(value, Tensor):
        return input.write(scalar_for(value, input.dtype))
    require(value.ndim == 0, "rejects-dimensioned")
    may_refuse_if(not input.dtype.holds(value.values.item()))  # it may be taken for a number
    return input.write(*cast_values(value, input.dtype))


@models("Tensor.zero_ torch.zero_", mutates=True)
def zero_(input: Tensor) -> Tensor:
    return input.write(0)
