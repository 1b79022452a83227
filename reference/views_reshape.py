"""Views in another shape."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core.case import Constant, leaves
from torchconform.reference.core.dtypes import DType, bool_
from torchconform.reference.core.formats import CHANNELS_LAST, CONTIGUOUS
from torchconform.reference.core.outcomes import (
    Refused,
    may_refuse_if,
    require,
    unspecified_if,
)
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import (
    Shape,
    Sizes,
    channels_last_order,
    dense_strides,
    inserted,
    replaced,
    same_strides,
    sizes_of,
    wrap_dim,
    wrap_dims,
)
from torchconform.reference.core.tensor import Tensor, new


@models("Tensor.view")
def view(input: Tensor, *sizes: Any, size: Sizes = (), dtype: DType | None = None) -> Tensor:
    if dtype := next(leaves(sizes, DType), dtype):
        return _reinterpreted(input, dtype)
    shape = inferred(sizes_of(sizes or [size]), input.numel())
    if (strides := _view_strides(input, shape)) is None:
        raise Refused("rejects-strides")
    return input.as_strided(shape, strides)


@models("Tensor.view_as", op="view", template=True)
def view_as(input: Tensor, other: Tensor) -> Tensor:
    return view(input, other.shape)


@models("torch.reshape Tensor.reshape")
def reshape(input: Tensor, *sizes: Sizes, shape: Sizes = ()) -> Tensor:
    shape = inferred(sizes_of(sizes or [shape]), input.numel())
    if (strides := _view_strides(input, shape)) is None:
        return new(input.values.reshape(shape), input.dtype)
    result = input.as_strided(shape, strides)
    result.sharing_promised = False
    return result


@models("Tensor.reshape_as", op="reshape", template=True)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return reshape(input, other.shape)


def inferred(sizes: Shape, count: int) -> Shape:
    """The shape of `count` elements, with its -1 worked out."""
    require(sizes.count(-1) <= 1 and min(sizes, default=0) >= -1, "rejects-bad-size")
    if -1 in sizes:
        require(0 not in sizes, "rejects-bad-size")
        sizes = replaced(sizes, sizes.index(-1), count // -prod(sizes))
    require(prod(sizes) == count, "rejects-mismatch")
    return sizes


def _view_strides(input: Tensor, shape: Shape) -> Shape | None:
    """None if a new dim would span old ones whose elements are not evenly spaced."""
    if input.numel() <= 1:
        return dense_strides(shape)
    old = [(size, stride) for size, stride in zip(input.shape, input.strides) if size != 1]
    strides: list[int] = []
    left, step = old.pop()  # what remains of the innermost evenly spaced run
    for size in reversed(shape):
        while left % size:
            outer, stride = old.pop()
            if left == 1:
                step = stride
            elif stride != left * step:
                return None
            left *= outer
        strides.insert(0, step)
        left, step = left // size, step * size
    return tuple(strides)


def _reinterpreted(input: Tensor, dtype: DType) -> Tensor:
    """A model storage has one dtype, so this gives the values and leaves the sharing open."""
    unspecified_if(input.conj or input.neg, "the bytes of a lazily conjugated or negated tensor")
    unspecified_if(dtype is bool_ and input.dtype is not bool_, "bytes other than 0 and 1 as bool")
    old, wanted = input.dtype.numpy.itemsize, dtype.numpy.itemsize
    shape = input.shape
    if old != wanted:
        require(shape and input.strides[-1] == 1, "rejects-misaligned")
        counts = (shape[-1], input.offset, *input.strides[:-1])
        require(not any(count * old % wanted for count in counts), "rejects-misaligned")
        shape = (*shape[:-1], shape[-1] * old // wanted)
    data = input.values.astype(input.dtype.numpy).tobytes()
    result = new(np.frombuffer(data, dtype.numpy).astype(dtype.wide).reshape(shape), dtype)
    result.sharing_promised = False
    return result


@models("torch.squeeze Tensor.squeeze")
def squeeze(input: Tensor, dim: Sizes | None = None) -> Tensor:
    named = range(input.ndim) if dim is None else wrap_dims(dim, input.ndim)
    return with_dims(input, [d for d, n in enumerate(input.shape) if n != 1 or d not in named])


@models("torch.unsqueeze Tensor.unsqueeze")
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    dim = wrap_dim(dim, input.ndim + 1)
    stride = input.shape[dim] * input.strides[dim] if dim < input.ndim else 1
    return input.as_strided(inserted(input.shape, dim, 1), inserted(input.strides, dim, stride))


def with_dims(input: Tensor, dims: Sequence[int]) -> Tensor:
    shape, strides = (tuple(each[dim] for dim in dims) for each in (input.shape, input.strides))
    return input.as_strided(shape, strides)


@models("Tensor.squeeze_", op="squeeze", mutates=True)
def squeeze_(input: Tensor, dim: Sizes | None = None) -> Tensor:
    return take_layout(input, squeeze(input, dim))


@models("Tensor.unsqueeze_", op="unsqueeze", mutates=True)
def unsqueeze_(input: Tensor, dim: int) -> Tensor:
    return take_layout(input, unsqueeze(input, dim))


def take_layout(target: Tensor, view: Tensor) -> Tensor:
    target.shape, target.strides = view.shape, view.strides
    target.version.count += 1
    return target


@models("Tensor.expand")
@models("torch.broadcast_to Tensor.broadcast_to", op="broadcast_to")
def expand(input: Tensor, *sizes: Sizes, size: Sizes = ()) -> Tensor:
    wanted = sizes_of(sizes or [size])
    added = len(wanted) - input.ndim
    require(added >= 0, "rejects-mismatch")
    require(all(n >= (0 if d < added else -1) for d, n in enumerate(wanted)), "rejects-bad-size")
    old_shape, old_strides = (1,) * added + input.shape, (0,) * added + input.strides
    shape = tuple(old if n == -1 else n for old, n in zip(old_shape, wanted))
    require(all(old in (1, n) for old, n in zip(old_shape, shape)), "rejects-mismatch")
    require(prod(shape) < 2**63, "rejects-too-large")
    strides = tuple(s if old == n else 0 for old, n, s in zip(old_shape, shape, old_strides))
    return input.as_strided(shape, strides)


@models("Tensor.expand_as", op="expand", template=True)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return expand(input, other.shape)


@models("Tensor.contiguous")
def contiguous(input: Tensor, memory_format: Constant = CONTIGUOUS) -> Tensor:
    if (strides := format_strides(input.shape, memory_format)) is None:
        raise Refused("rejects-rank")
    if same_strides(input.shape, input.strides, strides):
        return input
    return new(input.values, input.dtype, strides=strides)


def format_strides(shape: Shape, memory_format: Constant) -> Shape | None:
    """The strides of a memory format, or None if it is not for this rank."""
    if memory_format == CONTIGUOUS:
        return dense_strides(shape)
    if memory_format != CHANNELS_LAST.get(len(shape)):
        return None
    unspecified_if(0 in shape, "whether an empty tensor is channels-last")
    return dense_strides(shape, channels_last_order(len(shape)))


@models("torch.flatten Tensor.flatten")
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    first, last = wrap_dim(start_dim, input.ndim), wrap_dim(end_dim, input.ndim)
    require(first <= last, "rejects-order")
    if first == last and input.ndim:
        return input
    merged = prod(input.shape[first : last + 1])
    result = reshape(input, (*input.shape[:first], merged, *input.shape[last + 1 :]))
    result.sharing_promised = True  # unlike reshape, it promises a view wherever there is one
    return result


@models("torch.unflatten Tensor.unflatten")
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    dim, length = dim_and_length(input, dim)
    may_refuse_if(not sizes)
    return view(input, replaced(input.shape, dim, *inferred(tuple(sizes), length)))


def dim_and_length(input: Tensor, dim: int) -> tuple[int, int]:
    require(input.ndim, "rejects-scalar")
    dim = wrap_dim(dim, input.ndim)
    return dim, input.shape[dim]
