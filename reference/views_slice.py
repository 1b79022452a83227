"""Views of a part of a tensor, and of its dims regrouped or moved."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod

from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import may_refuse_if, require, terms
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, Sizes, replaced, wrap_dim, wrap_dims
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_reshape import inferred, permute, reshape, squeeze, view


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
    dim, length = _dim_and_length(input, dim)
    may_refuse_if(not sizes)
    return view(input, replaced(input.shape, dim, *inferred(tuple(sizes), length)))


@models("torch.narrow Tensor.narrow")
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    dim, whole = _dim_and_length(input, dim)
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


@models("torch.tensor_split Tensor.tensor_split")
def tensor_split(
    input: Tensor,
    indices_or_sections: Sizes | Tensor = (),
    dim: int = 0,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    dim, length = _dim_and_length(input, dim)
    given = next(each for each in (sections, indices, indices_or_sections) if each is not None)
    cuts = _cuts(given, length)
    pieces = (range(length)[start:stop] for start, stop in pairwise([0, *cuts, length]))
    return tuple(narrow(input, dim, piece.start, len(piece)) for piece in pieces)


def _cuts(given: Sizes | Tensor, length: int) -> Sequence[int]:
    if isinstance(given, Tensor):
        on_host = given.place == "cpu" or terms().device == "cpu"
        require(given.ndim <= 1 and given.dtype is dtypes.int64 and on_host, "rejects-bad-tensor")
        return _cuts(given.values.tolist(), length)
    if not isinstance(given, int):
        return given
    require(given > 0, "rejects-bad-count")
    size, longer = divmod(length, given)
    return list(accumulate(size + (k < longer) for k in range(given - 1)))


def _dim_and_length(input: Tensor, dim: int) -> tuple[int, int]:
    require(input.ndim, "rejects-scalar")
    dim = wrap_dim(dim, input.ndim)
    return dim, input.shape[dim]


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


@models("torch.movedim Tensor.movedim torch.moveaxis Tensor.moveaxis")
def movedim(input: Tensor, source: Sizes, destination: Sizes) -> Tensor:
    sources, destinations = wrap_dims(source, input.ndim), wrap_dims(destination, input.ndim)
    require(len(sources) == len(destinations), "rejects-mismatch")
    moved = dict(zip(destinations, sources))
    others = (dim for dim in range(input.ndim) if dim not in sources)
    return permute(input, [moved[d] if d in moved else next(others) for d in range(input.ndim)])
