"""Sums, products, means and tests of truth."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from torchconform.reference.copying import cast_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    allow_backward_roundings,
    allow_in_gradient,
    finite_size,
    rounds,
    sum_error,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import cast
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, wrap_dims
from torchconform.reference.core.tensor import Tensor, new

Dims = int | Sequence[int] | None


def lanes_of(values: Array, dim: Dims, keepdim: bool) -> Array:
    """The values in the shape of the result, and one more dim for those that reduce to one.

    No dim, like an empty list of them, means all.
    """
    named = () if dim is None else wrap_dims(dim, values.ndim)
    reduced = [d for d in range(values.ndim) if d in named or not named]
    kept = [d for d in range(values.ndim) if d not in reduced]
    shape = [n if d in kept else 1 for d, n in enumerate(values.shape) if keepdim or d in kept]
    count = math.prod(values.shape[d] for d in reduced)
    return values.transpose(kept + reduced).reshape(*shape, count)


def from_lanes(lanes: Array, shape: Shape, dim: Dims) -> Array:
    """Undoes `lanes_of`, for an input of this shape."""
    values = np.empty(lanes.size, lanes.dtype)
    values[lanes_of(np.arange(lanes.size).reshape(shape), dim, False).ravel()] = lanes.ravel()
    return values.reshape(shape)


def total_dtype(input: Tensor, dtype: DType | None) -> DType:
    """The dtype of a sum or a product, given the one that was asked for."""
    dtype = dtype or (input.dtype if input.dtype.is_inexact else dtypes.int64)
    may_refuse_if(input.requires_grad and not dtype.is_inexact)
    return dtype


@models("torch.sum Tensor.sum")
def sum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    dtype = total_dtype(input, dtype)
    addends, cast_slack = _cast_lanes(
        input, axis if dim is None else dim, keepdim or keepdims, dtype
    )
    return new(addends.sum(-1), dtype, _sum_slack(addends, dtype) + cast_slack)


@models("torch.mean Tensor.mean")
def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    dtype = dtype or input.dtype
    require(dtype.is_inexact, "rejects-integer")
    addends, cast_slack = _cast_lanes(
        input, axis if dim is None else dim, keepdim or keepdims, dtype
    )
    total, count = addends.sum(-1), addends.shape[-1]
    slack = _mean_slack(total, _sum_slack(addends, dtype) + cast_slack, count, dtype)
    return new(total / count, dtype, slack)


def _cast_lanes(
    input: Tensor, dim: Dims, keepdim: bool, dtype: DType
) -> tuple[Array, Array | float]:
    """The lanes of the elements once cast to `dtype`, and the slack that the cast gives each."""
    values, slack = cast_values(input, dtype)
    lanes = lanes_of(values, dim, keepdim)
    if slack is None:
        return lanes, 0.0
    return lanes, lanes_of(np.broadcast_to(slack, input.shape), dim, keepdim).sum(-1)


@models("torch.prod Tensor.prod")
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    dtype = total_dtype(input, dtype)
    factors, cast_slack = _cast_lanes(input, dim, keepdim, dtype)
    product = np.multiply.reduce(factors, -1)
    slack = prod_slack(product, factors, dtype, lambda ufunc, lanes: ufunc.reduce(lanes, -1))
    return new(product, dtype, slack + cast_slack)


@models("torch.logsumexp Tensor.logsumexp torch.special.logsumexp")
def logsumexp(input: Tensor, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    dtype = floating(input.dtype)
    may_refuse_if(dtype.is_complex or not np.size(dim))  # the docs mention neither
    lanes = lanes_of(cast(input.values, dtype), dim, keepdim)
    peak = lanes.real.max(-1, initial=-np.inf)
    shift = np.where(np.isfinite(peak), peak, 0.0)
    powers = np.exp(lanes - shift[..., None])
    result = np.log(powers.sum(-1)) + shift
    _allow_in_logsumexp_gradient(input, dim, result, lanes)
    return new(result, dtype, _logsumexp_slack(result, lanes, powers, dtype))


@models("torch.any Tensor.any", differentiable=False)
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _truth(np.any, input, dim, keepdim)


@models("torch.all Tensor.all", differentiable=False)
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _truth(np.all, input, dim, keepdim)


def _truth(test: Callable[..., Array], input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    unspecified_if(dim is not None and not np.size(dim), "an empty list of dims")
    may_refuse_if(keepdim if dim is None else not isinstance(dim, int))  # torch 2.1 takes one dim
    dtype = dtypes.uint8 if input.dtype is dtypes.uint8 else dtypes.bool_
    return new(test(lanes_of(input.values != 0, dim, keepdim), -1), dtype)


def _sum_slack(addends: Array, dtype: DType) -> Array:
    if not rounds(dtype):
        return np.zeros(addends.shape[:-1])
    return sum_error(finite_size(addends).sum(-1), addends.shape[-1], accumulator(dtype), addends)


def _mean_slack(total: Array, of_total: Array, count: int, dtype: DType) -> Array:
    slack = of_total / max(count, 1) + ulps(total / count, accumulator(dtype), 2)
    # A complex division spreads one part's infinity as NaN.
    return unspecified_where(~np.isfinite(total), slack) if dtype.is_complex and count else slack


def prod_slack(
    product: Array, factors: Array, dtype: DType, fold: Callable[[np.ufunc, Array], Array]
) -> Array:
    """For products in any order, with each step rounded to `dtype`.

    `fold` combines the factors that make one product. A power of two multiplies exactly, so one
    factor lost among thousands of those shows.
    """
    if not (dtype.is_inexact and terms().rounding):
        return np.zeros(np.shape(product))
    sizes = np.abs(factors)
    zero, infinite, nan = (
        fold(np.logical_or, found) for found in (sizes == 0, np.isinf(sizes), np.isnan(sizes))
    )
    rounds = (np.frexp(sizes)[0] != 0.5) | ((factors.real != 0) & (factors.imag != 0))
    roundings = np.maximum(fold(np.add, rounds) - 1, 0) * (3 if dtype.is_complex else 1)
    allow_backward_roundings(roundings)
    drift = np.exp(roundings * dtype.eps)
    # Whatever the order, every partial product lies between these two.
    least = fold(np.multiply, np.fmin(sizes, 1))
    most = fold(np.multiply, np.maximum(finite_size(sizes), 1))
    underflows, overflows = least < dtype.tiny * drift, most * drift > dtype.max / 2
    slack = np.expm1(roundings * dtype.eps) * finite_size(product)
    lost = most * drift * 2 * dtype.tiny * dtype.eps * fold(np.add, np.ones(factors.shape))
    if dtype.is_complex:
        return unspecified_where(overflows | infinite | nan, slack + lost + EITHER_ZERO)
    slack = np.where(zero, 0.0, slack + np.where(underflows, lost, 0.0))
    beyond = np.abs(product) / drift > dtype.max
    by_order = np.where(underflows, overflows | infinite, overflows & (least < 1) & ~beyond)
    return np.where(nan | (zero & infinite), 0.0, unspecified_where(by_order, slack))


def _logsumexp_slack(result: Array, lanes: Array, powers: Array, dtype: DType) -> Array:
    count = lanes.shape[-1]
    # The sum's relative error is the logarithm's absolute one.
    slack = dtype.eps * (4 + 2 * np.log1p(count) + count * dtype.tiny)
    slack = slack + count * accumulator(dtype).eps + ulps(result, accumulator(dtype), 1)
    if dtype.is_complex and count:  # terms can cancel, and the sum can lie on the branch cut
        slack = slack * np.abs(powers).sum(-1) / np.abs(powers.sum(-1))
        clear = (slack < 0.25) & (np.abs(result.imag) + 2 * slack < np.pi)
        slack = unspecified_where(~(clear & np.isfinite(lanes).all(-1)), 2 * slack)
    return slack


def _allow_in_logsumexp_gradient(input: Tensor, dim: Dims, result: Array, lanes: Array) -> None:
    """The derivative is the exponential of each element less the rounded result."""

    def size(seeds: Array) -> Array:
        logs = lanes - result[..., None]
        shares, gaps = finite_size(np.exp(logs)), finite_size(logs)
        exponent = (shares * gaps).sum(-1, keepdims=True) + finite_size(result)[..., None] + gaps
        return from_lanes(seeds[..., None] * shares * exponent / 2, input.shape, dim)

    allow_in_gradient(input, size, input.dtype, np.shape(result))
