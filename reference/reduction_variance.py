"""Variance and standard deviation."""

from collections.abc import Callable

import numpy as np

from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    forward_error,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction import Dims, from_lanes, lanes_of


def _var_or_std(finish: np.ufunc) -> Callable[..., Tensor]:
    def spread(
        input: Tensor,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Tensor:
        require(input.dtype.is_inexact, "rejects-integer")
        dims: Dims = dim
        if isinstance(dim, bool):  # the form `var(input, unbiased)`
            dims, unbiased = None, dim
        lanes = lanes_of(input.values, dims, keepdim)
        freedom = max(0, lanes.shape[-1] - (unbiased if correction is None else correction))
        unspecified_if(freedom and not lanes.shape[-1], "no elements have no mean to deviate from")
        squares = _squared_deviations(lanes)
        variance = np.where(np.isfinite(lanes).all(-1), squares / freedom, np.nan)
        working = accumulator(input.dtype)
        error = _variance_error(variance, squares, lanes, freedom, working)
        gain = np.divide(2 if finish is np.positive else variance**-0.5, freedom)
        _allow_for_the_mean(input, dims, lanes, gain)
        return new(finish(variance), input.dtype.real, _slack(finish, variance, error, working))

    return spread


var = models("torch.var Tensor.var", op="var")(_var_or_std(np.positive))
std = models("torch.std Tensor.std", op="std")(_var_or_std(np.sqrt))


def _squared_deviations(lanes: Array) -> Array:
    deviations = lanes - lanes.sum(-1, keepdims=True) / lanes.shape[-1]
    return (np.abs(deviations) ** 2).sum(-1)


def _slack(finish: np.ufunc, variance: Array, error: Array | float, dtype: DType) -> Array:
    """For a function of a variance that has this error."""
    result = finish(variance)
    low, high = (finish(np.maximum(variance + sign * error, 0)) for sign in (-1, 1))
    slack = finite_size(np.maximum(high - result, result - low)) + ulps(result, dtype, 1)
    return unspecified_where(np.isinf(error), slack)


def _variance_error(
    variance: Array, squares: Array, lanes: Array, freedom: float, dtype: DType
) -> Array | float:
    """That of a stable algorithm that works in `dtype`."""
    count = lanes.shape[-1]
    if count < 2 or not terms().rounding:
        return 0.0
    error = _squares_error(squares, (np.abs(lanes) ** 2).sum(-1), count, dtype)
    if freedom:
        error = error / freedom + ulps(variance, dtype, 2)
    else:  # it is inf or NaN, as the squares of a real or an imaginary part come to 0 or not
        error = unspecified_where(dtype.is_complex | ~(squares > error))
    return np.where(np.isfinite(lanes).all(-1), error, 0.0)


def _squares_error(squares: Array, raw_squares: Array, count: int, dtype: DType) -> Array:
    """The error in a sum of squared deviations, by two passes or by Welford's updates.

    It grows with the mean, where that of the one-pass formula grows with the mean's square.
    """
    roundings = count + 4
    updates = np.sqrt(squares) * np.sqrt(raw_squares)
    rounded_mean = roundings * dtype.eps * raw_squares
    error = forward_error(updates + rounded_mean + count * dtype.tiny, roundings, dtype)
    return unspecified_where(4 * count * raw_squares > dtype.max, error)


def _allow_for_the_mean(input: Tensor, dims: Dims, lanes: Array, gain: Array) -> None:
    """The derivative is `gain` times each element less the rounded mean."""

    def size(seeds: Array) -> Array:
        moved = seeds * gain * np.abs(lanes.sum(-1)) / lanes.shape[-1] / 2
        return from_lanes(np.broadcast_to(moved[..., None], lanes.shape), input.shape, dims)

    allow_in_gradient(input, size, input.dtype, lanes.shape[:-1])
