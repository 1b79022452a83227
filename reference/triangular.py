"""The main diagonal of a matrix, and the triangles on either side of a diagonal."""

import numpy as np

from torchconform.reference import reduction
from torchconform.reference.copying import scalar_for
from torchconform.reference.core.dtypes import Array, Number
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


@models("torch.tril Tensor.tril")
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    return new(np.where(_diagonals(input) <= diagonal, input.values, False), input.dtype)


@models("torch.triu Tensor.triu")
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    return new(np.where(_diagonals(input) >= diagonal, input.values, False), input.dtype)


@models("Tensor.tril_", op="tril", mutates=True, partial=True)
def tril_(input: Tensor, diagonal: int = 0) -> Tensor:
    return _overwrite(input, tril(input, diagonal).values)


@models("Tensor.triu_", op="triu", mutates=True, partial=True)
def triu_(input: Tensor, diagonal: int = 0) -> Tensor:
    return _overwrite(input, triu(input, diagonal).values)


def _diagonals(input: Tensor) -> Array:
    """The diagonal that each element of a matrix is on: 0 for the main one, positive above it."""
    require(input.ndim >= 2, "rejects-rank")
    rows, columns = input.shape[-2:]
    return np.arange(columns) - np.arange(rows)[:, None]


def _overwrite(target: Tensor, values: Array) -> Tensor:
    """Elements that share memory, as in an expanded batch, do no harm while they agree."""
    may_refuse_if(target.overlaps_itself())
    if target.write(values).values.tobytes() != values.tobytes():
        expanded = any(n > 1 and not s for n, s in zip(target.shape[-2:], target.strides[-2:]))
        require(not expanded, "in-place")
        unspecified_if(True, "a write to elements that share memory")
    return target


@models("torch.trace Tensor.trace")
def trace(input: Tensor) -> Tensor:
    require(input.ndim == 2, "rejects-rank")
    return reduction.sum(new(input.values.diagonal(), input.dtype))


@models("Tensor.fill_diagonal_", mutates=True)
def fill_diagonal_(input: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    require(input.ndim >= 2, "rejects-rank")
    require(input.ndim == 2 or len(set(input.shape)) == 1, "rejects-unequal-sizes")
    values = input.values.copy()
    np.fill_diagonal(values, scalar_for(fill_value, input.dtype), wrap)
    return input.write(values)
