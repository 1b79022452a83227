"""Views of a part of a tensor."""

from torchconform.reference.core.outcomes import may_refuse_if, require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, replaced, wrap_dim, wrap_dims
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_reshape import dim_and_length, squeeze


@models("torch.narrow Tensor.narrow")
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    dim, whole = dim_and_length(input, dim)
    if isinstance(start, Tensor):
        require(start.ndim == 0 and start.dtype.is_integer, "rejects-bad-tensor")
        start = int(start.values)
    require(length >= 0, "rejects-bad-size")
    first = start + whole if start < 0 else start
    require(0 <= first <= whole - length, "rejects-out-of-range")
    offset = input.offset + first * input.strides[dim]
    return input.as_strided(replaced(input.shape, dim, length), input.strides, offset)


@models("torch.select Tensor.select")
def select(input: Tensor, dim: int, index: int) -> Tensor:
    return squeeze(narrow(input, dim, index, 1), dim)


@models("torch.diagonal Tensor.diagonal")
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    a, b = wrap_dims((dim1, dim2), input.ndim)
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(input.shape[a] - row, input.shape[b] - column), 0)
    others = [dim for dim in range(input.ndim) if dim not in (a, b)]
    shape = (*(input.shape[dim] for dim in others), length)
    strides = (*(input.strides[dim] for dim in others), input.strides[a] + input.strides[b])
    skipped = row * input.strides[a] + column * input.strides[b] if length else 0
    return input.as_strided(shape, strides, input.offset + skipped)


@models("torch.linalg.diagonal", op="diagonal")
def last_diagonal(input: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return diagonal(input, offset, dim1, dim2)


@models("Tensor.unfold")
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    dim = wrap_dim(dimension, input.ndim)
    length = input.shape[dim] if input.ndim else 1
    require(0 <= size <= length, "rejects-bad-size")
    require(step > 0, "rejects-bad-step")
    if not input.ndim:
        return input.as_strided((size,), (1,))
    count, stride = (length - size) // step + 1, input.strides[dim]
    shape, strides = replaced(input.shape, dim, count), replaced(input.strides, dim, step * stride)
    return input.as_strided((*shape, size), (*strides, stride))


@models("torch.as_strided Tensor.as_strided")
def as_strided(
    input: Tensor, size: Shape, stride: Shape, storage_offset: int | None = None
) -> Tensor:
    require(len(size) == len(stride), "rejects-mismatch")
    require(min(size, default=0) >= 0, "rejects-bad-size")
    result = input.as_strided(size, stride, storage_offset)
    reaches = [(length - 1) * step for length, step in zip(size, stride)]
    first = result.offset + sum(reach for reach in reaches if reach < 0)
    last = result.offset + sum(reach for reach in reaches if reach > 0)
    require(0 in size or 0 <= first <= last < len(input.cells), "rejects-outside-storage")
    may_refuse_if(min((result.offset, *stride)) < 0 or result.offset >= 2**62)
    return result
