"""Cutting a tensor into views."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import require, terms
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Sizes, replaced, wrap_dim
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_reshape import dim_and_length, squeeze
from torchconform.reference.views_slice import narrow


@models("torch.split Tensor.split")
def split(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    length = _length(input, dim)
    sizes = _equal_sizes(length, split_size) if isinstance(split_size, int) else split_size
    require(all(size >= 0 for size in sizes), "rejects-bad-size")
    require(sum(sizes) == length, "rejects-mismatch")
    dim = wrap_dim(dim, input.ndim)
    starts = accumulate((size * input.strides[dim] for size in sizes), initial=input.offset)
    return tuple(
        input.as_strided(replaced(input.shape, dim, size), input.strides, start)
        for size, start in zip(sizes, starts)
    )


@models("torch.split_with_sizes Tensor.split_with_sizes")
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    return split(input, split_sizes, dim)


@models("torch.chunk Tensor.chunk")
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    length = _length(input, dim)
    require(chunks > 0, "rejects-bad-count")
    return split(input, -(-length // chunks) or [0] * chunks, dim)


@models("torch.unbind Tensor.unbind")
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(squeeze(piece, dim) for piece in split(input, [1] * _length(input, dim), dim))


def _length(input: Tensor, dim: int) -> int:
    require(input.ndim, "rejects-scalar")
    return input.shape[wrap_dim(dim, input.ndim)]


def _equal_sizes(length: int, size: int) -> list[int]:
    require(size > 0 or size == length == 0, "rejects-bad-size")
    return [min(size, length - start) for start in range(0, length, size)] if length else [0]


@models("torch.tensor_split Tensor.tensor_split")
def tensor_split(
    input: Tensor,
    indices_or_sections: Sizes | Tensor = (),
    dim: int = 0,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    dim, length = dim_and_length(input, dim)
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
