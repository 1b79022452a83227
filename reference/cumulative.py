"""Running sums, products and extremes, and the differences that undo a running sum."""

import numpy as np

from torchconform.reference.copying import cast_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    UNSPECIFIED,
    accumulator,
    allow_backward_roundings,
    allow_in_gradient,
    finite_size,
    rounds,
    stepwise_sum_error,
    sum_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import replaced, wrap_dim
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.ties import own_lanes, selecting, tied_zeros
from torchconform.reference.joining import cat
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


@models("torch.logcumsumexp Tensor.logcumsumexp")
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    unspecified_if(not input.dtype.is_inexact, "the dtype of an integer's logarithm")
    logs = running_logsumexp(input.values, dim)
    # While all terms lie in one half-plane, none cancel and no branch cut is near.
    astray = running(np.logical_or, ~(np.abs(input.values.imag) < 1), dim)
    if not rounds(input.dtype):
        unspecified_if(astray.any(), "the gradient where terms may cancel")
        return new(logs, input.dtype)
    _allow_in_logcumsumexp_gradient(input, dim, logs)
    slack = _logcumsumexp_slack(logs, dim, input.dtype)
    if input.dtype.is_complex:
        astray |= running(np.logical_or, ~np.isfinite(input.values), dim)
    return new(logs, input.dtype, unspecified_where(astray, slack))


def running_logsumexp(values: Array, dim: int) -> Array:
    """Each step doubles the number of terms that a result has, so that few roundings add up."""
    axis = wrap_dim(dim, values.ndim)
    logs, reach = np.atleast_1d(values).swapaxes(0, axis).copy(), 1
    while reach < len(logs):
        logs[reach:] = _logaddexp(logs[reach:], logs[:-reach])
        reach *= 2
    return logs.swapaxes(0, axis).reshape(values.shape)


def _logaddexp(a: Array, b: Array) -> Array:
    if not np.iscomplexobj(a):
        return np.asarray(np.logaddexp(a, b))
    peak = np.maximum(a.real, b.real)
    return np.asarray(np.log(np.exp(a - peak) + np.exp(b - peak)) + peak)


@models("torch.diff Tensor.diff")
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    require(input.ndim, "rejects-scalar")
    require(n >= 0, "rejects-negative-order")
    dim = wrap_dim(dim, input.ndim)
    parts = [part for part in (prepend, input, append) if part is not None]
    require(len({(t.ndim, replaced(t.shape, dim)) for t in parts}) == 1, "rejects-mismatch")
    unspecified_if(not n and len(parts) > 1, "whether the ends are joined on for no difference")
    joined = cat(parts, dim)
    n = min(n, joined.shape[dim])
    differences = np.diff(joined.values, n, dim)
    return new(differences, joined.dtype, _diff_slack(joined.values, n, dim, joined.dtype))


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


def _logcumsumexp_slack(logs: Array, dim: int, dtype: DType) -> Array:
    """Each step rounds a logarithm, and the steps after it carry that error on, at most whole."""
    counts = _positions(logs, dim) + 1
    error = counts * accumulator(dtype).eps
    if terms().device != "cpu":  # as for a sum
        error = error + np.log2(counts) * dtype.eps
    return np.asarray(error * (finite_size(logs) + 3) * (4 if dtype.is_complex else 1))


def _allow_in_logcumsumexp_gradient(input: Tensor, dim: int, logs: Array) -> None:
    """The backward pass is the same scan from the far end, of the logarithms of its terms."""
    axis, dtype = wrap_dim(dim, input.ndim), input.dtype
    exponents, totals = np.atleast_1d(input.values.real, logs.real)

    def passed_back(seeds: Array) -> Array:
        scanned = running_logsumexp(np.flip(np.log(seeds) - totals, axis), axis)
        return np.asarray(np.exp(np.flip(scanned, axis) + exponents))

    def size(seeds: Array) -> Array:
        seeds = np.atleast_1d(seeds)
        sums, of_terms = passed_back(seeds), np.abs(totals) + finite_size(np.log(seeds)) + 1
        of_sums = finite_size(np.log(sums) - exponents) + finite_size(np.log(sums))
        of_scans = 2 * _logcumsumexp_slack(totals, axis, dtype).max(axis, keepdims=True, initial=0)
        error = passed_back(seeds * of_terms) + sums * (of_sums / 2 + of_scans / dtype.eps)
        return np.reshape(error * (4 if dtype.is_complex else 1), input.shape)

    allow_in_gradient(input, size, dtype)


def _diff_slack(values: Array, n: int, dim: int, dtype: DType) -> Array | None:
    """One real difference is correctly rounded. Those of a higher order round at each step."""
    if not rounds(dtype) or n <= (0 if dtype.is_complex else 1):
        return None
    allow_backward_roundings(n)
    magnitude = (np.abs(values) if dtype.is_complex else finite_size(values)).swapaxes(0, dim)
    for _ in range(n):
        magnitude = magnitude[1:] + magnitude[:-1]
    magnitude = magnitude.swapaxes(0, dim)
    return unspecified_where(~np.isfinite(magnitude), sum_error(magnitude, n, dtype, values))
