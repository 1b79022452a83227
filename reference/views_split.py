"""Cutting a tensor into views."""

from collections.abc import Sequence
from itertools import accumulate

from torchconform.reference.core.outcomes import require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import replaced, wrap_dim
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_reshape import squeeze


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
