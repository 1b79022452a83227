"""Copies in which elements are reversed, rotated or repeated along dims."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import (
    Sizes,
    replaced,
    require_allocatable,
    sizes_of,
    wrap_dim,
    wrap_dims,
)
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.padding import repeat


@models("torch.flip Tensor.flip")
def flip(input: Tensor, *listed: Sizes, dims: Sizes = ()) -> Tensor:
    flipped = wrap_dims(sizes_of(listed or [dims]), input.ndim)
    return new(np.flip(np.atleast_1d(input.values), flipped).reshape(input.shape), input.dtype)


@models("torch.flipud Tensor.flipud", op="flip")
def flipud(input: Tensor) -> Tensor:
    require(input.ndim >= 1, "rejects-rank")
    return flip(input, 0)


@models("torch.fliplr Tensor.fliplr", op="flip")
def fliplr(input: Tensor) -> Tensor:
    require(input.ndim >= 2, "rejects-rank")
    return flip(input, 1)


@models("torch.roll Tensor.roll")
def roll(input: Tensor, shifts: Sizes, dims: Sizes = ()) -> Tensor:
    amounts, along = sizes_of([shifts]), sizes_of([dims])
    require(len(amounts) == max(len(along), 1), "rejects-mismatch")
    may_refuse_if(along and not input.ndim)
    values = np.atleast_1d(input.values) if along else input.values.ravel()
    for amount, dim in zip(amounts, along or (0,)):
        values = np.roll(values, amount, wrap_dim(dim, input.ndim))
    return new(values.reshape(input.shape), input.dtype)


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
