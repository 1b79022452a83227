"""Copies of a part of a tensor, and copies of a tensor with a part replaced."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from torchconform.reference.copying import cast_values
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import replaced, wrap_dim
from torchconform.reference.core.tensor import Tensor, new


@models("torch.narrow_copy Tensor.narrow_copy")
def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    dim = _existing(dim, input)
    size = input.shape[dim]
    first = start + size if start < 0 else start
    require(0 <= first <= first + length <= size, "rejects-out-of-range")
    return new(input.values.take(np.arange(first, first + length), dim), input.dtype)


@models("torch.select_scatter Tensor.select_scatter")
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    dim = _existing(dim, input)
    require(-input.shape[dim] <= index < input.shape[dim], "rejects-out-of-range")
    result = new(input.values, input.dtype)
    offset = index % input.shape[dim] * result.strides[dim]
    part = result.as_strided(replaced(result.shape, dim), replaced(result.strides, dim), offset)
    return _embedded(result, part, src)


@models("torch.slice_scatter Tensor.slice_scatter")
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    dim = _existing(dim, input)
    require(step > 0, "rejects-bad-step")
    places = range(input.shape[dim])[start:end:step]
    result = new(input.values, input.dtype)
    stride = result.strides[dim]
    strides = replaced(result.strides, dim, stride * min(step, input.shape[dim]))
    part = result.as_strided(
        replaced(result.shape, dim, len(places)), strides, places.start * stride
    )
    return _embedded(result, part, src)


@models("torch.as_strided_scatter Tensor.as_strided_scatter")
def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    require(len(size) == len(stride), "rejects-bad-layout")
    require(min((*size, *stride, storage_offset or 0)) >= 0, "rejects-bad-layout")
    unspecified_if(input.overlaps_itself(), "a write to elements that share memory")
    result = input.detached()
    result.storage, result.version = deepcopy((input.storage, input.version))
    part = result.as_strided(tuple(size), tuple(stride), storage_offset)
    last = part.offset + sum((n - 1) * s for n, s in zip(size, stride))
    require(0 in size or last < len(input.storage.cells), "rejects-out-of-range")
    may_refuse_if(part.offset >= 2**62)  # even for an empty part, its count of bytes may overflow
    return _embedded(result, part, src)


def _existing(dim: int, input: Tensor) -> int:
    require(input.ndim, "rejects-bad-dim")
    return wrap_dim(dim, input.ndim)


def _embedded(whole: Tensor, part: Tensor, src: Tensor) -> Tensor:
    """The elements of `whole`, once `src` is written to a view of its storage."""
    require(src.shape == part.shape, "rejects-mismatch")
    unspecified_if(part.overlaps_itself(), "a write to elements that share memory")
    may_refuse_if(src.dtype is not whole.dtype)
    part.write(*cast_values(src, whole.dtype))
    return new(whole.values, whole.dtype, whole.slack)
