"""Running sums, products and extremes."""

import numpy as np

from torchconform.reference.copying import cast_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    UNSPECIFIED,
    accumulator,
    finite_size,
    stepwise_sum_error,
    sum_error,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import terms
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.ties import own_lanes, selecting, tied_zeros
from torchconform.reference.reduction import prod_slack, total_dtype
from torchconform.reference.reduction_minmax import Ranked, ordered


def running(ufunc: np.ufunc, values: Array, dim: int) -> Array:
    """Each element combined with those before it along `dim`."""
    axis = wrap_dim(dim, values.ndim)
    return ufunc.accumulate(np.atleast_1d(values), axis).reshape(values.shape)


@models("torch.cumsum Tensor.cumsum")
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    dtype = total_dtype(input, dtype)
    addends, cast_slack = _cast(input, dim, dtype)
    return new(running(np.add, addends, dim), dtype, _sum_slack(addends, dim, dtype) + cast_slack)


@models("Tensor.cumsum_", op="cumsum")
def cumsum_(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    return cumsum(input, dim, dtype=dtype or input.dtype)


@models("torch.cumprod Tensor.cumprod")
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    dtype = total_dtype(input, dtype)
    factors, cast_slack = _cast(input, dim, dtype)
    products = running(np.multiply, factors, dim)
    slack = prod_slack(products, factors, dtype, lambda ufunc, each: running(ufunc, each, dim))
    return new(products, dtype, slack + cast_slack)


@models("Tensor.cumprod_", op="cumprod")
def cumprod_(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    return cumprod(input, dim, dtype=dtype or input.dtype)


@models("torch.cummax Tensor.cummax")
def cummax(input: Tensor, dim: int) -> Ranked:
    return _records(np.maximum, input, dim)


@models("torch.cummin Tensor.cummin")
def cummin(input: Tensor, dim: int) -> Ranked:
    return _records(np.minimum, input, dim)


def _records(extreme: np.ufunc, input: Tensor, dim: int) -> Ranked:
    source, dim = ordered(input), wrap_dim(dim, input.ndim)
    if not input.ndim:
        return new(source, input.dtype), new(0, dtypes.int64)
    values, positions = running(extreme, source, dim), _positions(source, dim)
    indices = running(np.maximum, positions * ((source == values) | np.isnan(source)), dim)
    promise = selecting(values, own_lanes(source, dim), last=positions)
    return (
        new(values, input.dtype, tied_zeros(values, source, dim)),
        new(indices, dtypes.int64, UNSPECIFIED, promise=promise),
    )


def _cast(input: Tensor, dim: int, dtype: DType) -> tuple[Array, Array | float]:
    """The elements in `dtype`, and the slack that the cast gives each result."""
    values, slack = cast_values(input, dtype)
    if slack is None:
        return values, 0.0
    return values, running(np.maximum, np.broadcast_to(slack, input.shape), dim)


def _positions(values: Array, dim: int) -> Array:
    return np.asarray(running(np.add, np.ones(values.shape, np.int64), dim) - 1)


def _sum_slack(addends: Array, dim: int, dtype: DType) -> Array:
    magnitude, counts = running(np.add, finite_size(addends), dim), _positions(addends, dim) + 1
    if terms().device == "cpu":
        return sum_error(magnitude, counts, accumulator(dtype), addends)
    # A parallel scan keeps its partial sums in the result, on its way up a tree and down again.
    depth = 2 * np.log2(counts.max(initial=1))
    return stepwise_sum_error(magnitude, counts, dtype, addends, depth=depth)
