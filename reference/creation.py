"""Tensors from sizes, numbers and nested lists."""

from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import ceil, isfinite
from typing import Any

import numpy as np

from torchconform.reference.casting import Device, place_of
from torchconform.reference.copying import cast_values, copied_strides, scalar_for
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED, ulps, unspecified_where
from torchconform.reference.core.case import Constant, leaves, plain
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.formats import CONTIGUOUS, STRIDED
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.promotion import floating, promote_types, result_type, scalar_dtype
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, Sizes, sizes_of
from torchconform.reference.core.tensor import Tensor, new


def created(
    made: Tensor,
    device: Device | None = None,
    requires_grad: bool = False,
    layout: Constant | None = None,
    pin_memory: bool = False,
) -> Tensor:
    """The tensor under the options that every constructor takes."""
    unspecified_if(layout not in (None, STRIDED) or pin_memory, "a sparse or a pinned result")
    require(made.dtype.is_inexact or not requires_grad, "rejects-integer-grad")
    return replace(made, place=place_of(device or "cpu"), tracked=requires_grad)


def created_like(
    input: Tensor, made: Tensor, device: Device | None = None, **options: Any
) -> Tensor:
    return created(made, device or input.place.replace("numpy", "cpu"), **options)


def shape_of(*sizes: Sizes) -> Shape:
    shape = sizes_of([each for each in sizes if each != ()])
    require(min(shape, default=0) >= 0, "rejects-negative-size")
    return shape


@models("torch.tensor", differentiable=False, numpy_scalars=True)
def tensor(data: Any, *, dtype: DType | None = None, **options: Any) -> Tensor:
    if not isinstance(data, Tensor):
        return created(_from_nested(data, dtype), **options)
    may_refuse_if(min(data.strides, default=0) < 0)  # as from_numpy does
    values, slack = cast_values(data, dtype or data.dtype)
    return created_like(data, new(values, dtype or data.dtype, slack), **options)


def _from_nested(data: Any, dtype: DType | None) -> Tensor:
    shape, items = _nested_shape(data), list(leaves(data, object))
    dtype = dtype or reduce(promote_types, set(map(own_dtype, items)) or {dtypes.float32})
    numbers = [
        number
        for item in items
        for number in (item.values.ravel().tolist() if isinstance(item, Tensor) else [plain(item)])
    ]
    unspecified_if(
        not dtype.is_complex and any(isinstance(number, complex) for number in numbers),
        "a complex number for a real dtype",
    )
    unspecified_if(
        (dtype.is_integer or dtype.is_float8) and not all(map(dtype.holds, numbers)),
        "a number outside the dtype",
    )
    values = np.array(numbers, dtype.wide).reshape(shape)
    if dtype.is_inexact and any(type(number) is int and abs(number) > 2**53 for number in numbers):
        return new(values, dtype, ulps(values, dtypes.float64, 1))  # it may pass through a double
    return new(values, dtype)


def _nested_shape(data: Any) -> Shape:
    if not isinstance(data, list | tuple):
        return data.shape if isinstance(data, Tensor) else ()
    inner = set(map(_nested_shape, data)) or {()}
    if len(inner) > 1 and any(leaves(data, Tensor)):
        trimmed = {np.trim_zeros(tuple(size - 1 for size in shape), "b") for shape in inner}
        unspecified_if(len(trimmed) == 1, "an array of one element in the place of a number")
    require(len(inner) == 1, "rejects-ragged")
    return (len(data), *inner.pop())


def own_dtype(item: Any) -> DType:
    if isinstance(item, Tensor):
        return item.dtype
    return dtypes.BY_NAME[item.dtype.name] if isinstance(item, np.generic) else scalar_dtype(item)


@models("torch.Tensor", op="Tensor")
@models("torch.FloatTensor", op="FloatTensor")
def legacy(*args: Any, dtype: DType | None = None) -> Tensor:
    require(dtype is None, "rejects-dtype")
    if args and isinstance(args[0], list | tuple):
        return tensor(*args, dtype=dtypes.float32)
    return empty(*args or [0])


@models("torch.empty", opaque=True)
def empty(
    *sizes: Sizes,
    size: Sizes = (),
    dtype: DType | None = None,
    memory_format: Constant = CONTIGUOUS,
    **options: Any,
) -> Tensor:
    blank = zeros(*sizes, size=size, dtype=dtype)
    strides = copied_strides(blank, memory_format)
    return created(new(blank.values, blank.dtype, UNSPECIFIED, strides=strides), **options)


@models("torch.zeros")
def zeros(*sizes: Sizes, size: Sizes = (), **options: Any) -> Tensor:
    return full(shape_of(*sizes, size), 0.0, **options)


@models("torch.ones")
def ones(*sizes: Sizes, size: Sizes = (), **options: Any) -> Tensor:
    return full(shape_of(*sizes, size), 1.0, **options)


@models("torch.full")
def full(size: Sizes, fill_value: Number, *, dtype: DType | None = None, **options: Any) -> Tensor:
    shape, dtype = shape_of(size), dtype or scalar_dtype(fill_value)
    return created(new(np.full(shape, scalar_for(fill_value, dtype)), dtype), **options)


@models("torch.eye")
def eye(n: int, m: int | None = None, *, dtype: DType | None = None, **options: Any) -> Tensor:
    rows, columns = shape_of(n, n if m is None else m)
    return created(new(np.eye(rows, columns), dtype or dtypes.float32), **options)


@models("torch.arange")
def arange(
    start: float = 0,
    end: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    **options: Any,
) -> Tensor:
    if end is None:
        start, end = 0, start
    dtype = dtype or result_type(start, end, step)
    require(isfinite(start) and isfinite(end), "rejects-non-finite")
    require(step and (end - start) * step >= 0, "rejects-bad-step")
    count = ceil((Fraction(end) - Fraction(start)) / Fraction(step))
    rounds = not (dtype is dtypes.int64 and result_type(start, end, step).is_integer)
    unspecified_if(
        rounds and count != ceil((float(end) - float(start)) / step), "a length up to rounding"
    )
    if dtype.is_inexact:
        offsets = np.arange(count) * float(step)
        return created(new(start + offsets, dtype, _range_error(start, offsets, dtype)), **options)
    may_refuse_if(dtype is dtypes.bool_ or (rounds and (start % 1 or end % 1 or step % 1)))
    values = int(start) + np.arange(count) * int(step)
    unfit = (dtype.round(values) != values) | bool(start % 1 or step % 1)
    return created(new(values, dtype, unspecified_where(unfit)), **options)


@models("torch.linspace")
def linspace(
    start: Number, end: Number, steps: int, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    natural = floating(result_type(start, end))
    dtype = dtype or natural
    require(steps >= 0, "rejects-negative-steps")
    require(dtype.is_complex or not natural.is_complex, "rejects-complex-to-real")
    unspecified_if(not (dtype.holds(start) and dtype.holds(end)), "an end outside the dtype")
    half_offsets = np.arange(steps) * ((end / 2 - start / 2) / max(steps - 1, 1))
    values, offsets = 2 * (start / 2 + half_offsets), 2 * half_offsets  # the span may overflow
    if dtype.is_inexact:
        slack = _range_error(start, offsets, dtype, end)
    else:
        unspecified_if(start.real % 1 or end.real % 1, "fractional ends for an integer dtype")
        error = _range_error(start, offsets, dtypes.float32, end)
        slack = unspecified_where(np.trunc(values - error) != np.trunc(values + error))
        values = dtype.round(values)
    values[:1], values[1:][-1:] = start, end
    slack[:1] = slack[-1:] = EITHER_ZERO
    return created(new(values, dtype, slack), **options)


def _range_error(start: Number, offsets: Array, dtype: DType, end: Number = 0) -> Array:
    """The slack of `start + offsets`, which may be reckoned from `end` or from a rounded term."""
    terms = np.concatenate([offsets, start + offsets, [len(offsets)]])
    short = np.all(np.abs(terms) < 2**42) and not np.any(terms.view(float) % 2**-10)
    if short and np.array_equal(dtype.round(terms), terms):
        return np.full(len(offsets), EITHER_ZERO)
    return ulps(np.minimum(abs(start) + abs(end) + np.abs(offsets), dtypes.float64.max), dtype, 2)
