"""Repeating and tiling."""

from collections.abc import Sequence

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import (
    Sizes,
    replaced,
    require_allocatable,
    sizes_of,
    wrap_dim,
)
from torchconform.reference.core.tensor import Tensor, new


@models("torch.tile Tensor.tile")
def tile(input: Tensor, *listed: Sizes, dims: Sizes = ()) -> Tensor:
    counts = sizes_of(listed or [dims])
    return repeat(input, (1,) * (input.ndim - len(counts)) + counts)


@models("torch.repeat_interleave Tensor.repeat_interleave")
def repeat_interleave(
    input: Tensor,
    repeats: Tensor | int | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    if repeats is None:  # a lone tensor counts how often each of its own indices is repeated
        require(input.ndim == 1, "rejects-mismatch")
        input, repeats = new(np.arange(input.numel()), input.dtype), input
    may_refuse_if(dim is not None and not input.ndim)
    values = input.values.ravel() if dim is None else np.atleast_1d(input.values)
    dim = wrap_dim(dim or 0, values.ndim)
    counts = _counts(repeats, values.shape[dim])
    total = sum(counts.tolist())
    require_allocatable(replaced(values.shape, dim, total))
    if output_size not in (None, total):
        unspecified_if(terms().device == "meta", "counts that cannot be added up")
        require(not counts.size, "rejects-output-size")
        may_refuse_if(True)  # there is no count to add up, so it need not be looked at
    return new(values.repeat(counts, dim), input.dtype)


def _counts(repeats: Tensor | int, size: int) -> Array:
    """One for each place along the dim."""
    if isinstance(repeats, Tensor):
        require(not repeats.dtype.is_inexact, "rejects-fractional")
        may_refuse_if(repeats.dtype not in (dtypes.int64, dtypes.int32))
    given = np.asarray(repeats.values if isinstance(repeats, Tensor) else repeats, np.int64)
    require(given.shape in ((), (1,), (size,)), "rejects-mismatch")
    may_refuse_if((given < 0).any())  # even if the dim is empty, and the count goes unused
    counts = np.broadcast_to(given, size)
    require((counts >= 0).all(), "rejects-negative")
    return counts


@models("Tensor.repeat")
def repeat(input: Tensor, *sizes: int | Sequence[int], repeats: Sequence[int] = ()) -> Tensor:
    counts = sizes_of(sizes or [repeats])
    require(len(counts) >= input.ndim, "rejects-too-few")
    require(min(counts, default=0) >= 0, "rejects-negative")
    require_allocatable((*input.shape, *counts))
    return new(np.tile(input.values, counts), input.dtype)


@models("torch.meshgrid")
def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    vectors = list(leaves(tensors, Tensor))
    require(vectors, "rejects-empty")
    require(indexing in (None, "ij", "xy"), "rejects-indexing")
    require(all(t.ndim <= 1 for t in vectors), "rejects-rank")
    require(len({t.dtype for t in vectors}) == 1, "rejects-mixed-dtypes")
    dims = list(range(len(vectors)))
    if indexing == "xy":
        dims[:2] = reversed(dims[:2])
    shape = tuple(vectors[dim].numel() for dim in dims)
    return tuple(
        t.as_strided(shape, replaced((0,) * len(shape), dim, t.strides[0] if t.ndim else 0))
        for t, dim in zip(vectors, dims)
    )
