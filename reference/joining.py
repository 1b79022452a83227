"""Joining tensors."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from torchconform.reference.core.elementwise import require_one_device
from torchconform.reference.core.outcomes import require
from torchconform.reference.core.promotion import promote_types
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import inserted, replaced, wrap_dim
from torchconform.reference.core.tensor import Tensor, new


@models("torch.cat torch.concat torch.concatenate")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    require(tensors, "rejects-empty")
    require(all(t.ndim for t in tensors), "rejects-scalar")
    joined = [t for t in tensors if t.shape != (0,)] or tensors  # their dtypes still count
    dim = wrap_dim(dim, joined[0].ndim)
    require(len({(t.ndim, replaced(t.shape, dim)) for t in joined}) == 1, "rejects-mismatch")
    require_one_device(*joined)
    dtype = reduce(promote_types, (t.dtype for t in tensors))
    return new(
        np.concatenate(
            [(t if t.dtype is dtype else new(t.values, dtype)).values for t in joined], dim
        ),
        dtype,
    )


@models("torch.stack")
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    require(tensors, "rejects-empty")
    require(len({t.shape for t in tensors}) == 1, "rejects-mismatch")
    dim = wrap_dim(dim, tensors[0].ndim + 1)
    shape = inserted(tensors[0].shape, dim, 1)
    return cat([t.as_strided(shape, inserted(t.strides, dim, 1)) for t in tensors], dim)
