"""Flipping and rolling."""

import numpy as np

from torchconform.reference.core.outcomes import may_refuse_if, require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import (
    Sizes,
    sizes_of,
    wrap_dim,
    wrap_dims,
)
from torchconform.reference.core.tensor import Tensor, new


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
