"""Normalisation by a mean and a variance."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from torchconform.reference.activation import require_float
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    summed_to,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor, new

_ROUNDINGS = 4  # beside those of a sum: a division, a root, the scale and the shift


class Moments(NamedTuple):
    """Each group's mean and biased variance, and how far torch's may be from them."""

    mean: Array
    variance: Array
    mean_error: Array | float = 0.0
    variance_error: Array | float = 0.0
    dims: Shape | None = None  # of the input that they were taken over, unless they were given


@models("F.layer_norm")
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    shape = tuple(normalized_shape)
    require(shape and input.shape[-len(shape) :] == shape, "rejects-mismatch")
    require(all(t.shape == shape for t in (weight, bias) if t), "rejects-parameter-shape")
    _parameter_dtype(input, weight, bias)
    if not input.numel():
        return new(input.values, input.dtype)
    dims = tuple(range(input.ndim - len(shape), input.ndim))
    moments = _moments(input, dims, accumulator(input.dtype))
    return _normalised(input, moments, weight, bias, shape, eps, accumulator(input.dtype))


@models("F.batch_norm")
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    unspecified_if(input.ndim < 2 or not input.shape[1], "no channels")
    running = [t for t in (running_mean, running_var) if t]
    unspecified_if(any(t.requires_grad for t in running), "running statistics that require grad")
    unspecified_if(training and len(running) == 1, "one running statistic without the other")
    channels, count = input.shape[1], input.numel() // input.shape[1]
    fits = all(t.shape == (channels,) for t in (*running, weight, bias) if t)
    complete = training or len(running) == 2
    unspecified_if(not (count or (fits and complete)), "bad parameters that nothing needs")
    require(fits, "rejects-parameter-shape")
    require(complete, "rejects-no-statistics")
    require(count != 1 or not training, "rejects-single-value")
    may_refuse_if(eps <= 0)
    stored = _parameter_dtype(input, *running, weight, bias)
    if not count:
        return new(input.values, input.dtype)
    shape = (channels, *[1] * (input.ndim - 2))
    if training:
        moments = _moments(input, (0, *range(2, input.ndim)), stored)
    else:
        moments = Moments(running[0].values.reshape(shape), running[1].values.reshape(shape))
    if training and running_mean and running_var:
        mean, variance, mean_error, variance_error = map(np.ravel, moments[:4])
        unbiased = count / (count - 1)
        _update(running_mean, mean, unspecified_where(np.isinf(mean), mean_error), momentum)
        _update(running_var, variance * unbiased, variance_error * unbiased, momentum)
    return _normalised(input, moments, weight, bias, shape, eps, stored)


def _parameter_dtype(input: Tensor, *parameters: Tensor | None) -> DType:
    """The input's own, or float32 beside half precision, which not every kernel takes."""
    require_float(input, input.dtype)
    dtype, *others = {t.dtype for t in parameters if t} or {input.dtype}
    usual = not others and dtype in (input.dtype, accumulator(input.dtype))
    unspecified_if(not usual, "parameters of another dtype")
    may_refuse_if(dtype is not input.dtype)
    return dtype


def _moments(input: Tensor, dims: Shape, stored: DType) -> Moments:
    mean = input.values.mean(dims, keepdims=True)
    variance = np.square(input.values - mean).mean(dims, keepdims=True)
    mean_error, variance_error = _moment_errors(input, dims, mean, variance, stored)
    return Moments(mean, variance, mean_error, variance_error, dims)


def _update(running: Tensor, batch: Array, error: Array, momentum: float) -> None:
    unspecified_if(running.overlaps_itself(), "a write to elements that share memory")
    updated = (1 - momentum) * running.values + momentum * batch
    running.write(updated, _update_slack(running, batch, error, momentum))
    running.side_effect = "running-statistics"


def _normalised(
    input: Tensor,
    moments: Moments,
    weight: Tensor | None,
    bias: Tensor | None,
    shape: Shape,
    eps: float,
    stored: DType,
) -> Tensor:
    """`shape` lines the weight and bias up with the input. The moments may be kept in `stored`."""
    scale = weight.values.reshape(shape) if weight else np.ones(shape)
    shift = bias.values.reshape(shape) if bias else np.zeros(shape)
    inverse = 1 / np.sqrt(moments.variance + eps)
    result = (input.values - moments.mean) * inverse * scale + shift
    if not terms().rounding:
        return new(result, input.dtype)
    _allow_cancellation(input, weight, bias, scale, moments, inverse)
    return new(result, input.dtype, _slack(input, moments, scale, shift, eps, stored))


def _moment_errors(
    input: Tensor, dims: Shape, mean: Array, variance: Array, stored: DType
) -> tuple[Array, Array] | tuple[float, float]:
    """Those of two passes or of Welford's updates, in any order.

    The mean of the squares less the square of the mean falls outside them when the mean is large.
    """
    if not terms().rounding:
        return 0.0, 0.0
    values, inner = input.values, accumulator(input.dtype)
    count = prod(input.shape[dim] for dim in dims)
    drift = (count + _ROUNDINGS) * inner.eps * np.sqrt(variance + mean**2)
    mean_error = drift + stored.eps * (np.abs(mean) + stored.tiny) + np.sqrt(inner.tiny)
    variance_error = 2 * drift * np.sqrt(variance) + 2 * mean_error**2
    overflows = 2 * finite_size(values).max(dims, keepdims=True) > np.sqrt(inner.max / count)
    return unspecified_where(overflows, mean_error), unspecified_where(overflows, variance_error)


def _update_slack(running: Tensor, batch: Array, error: Array, momentum: float) -> Array:
    dtype = running.dtype
    size = np.abs(running.values) + momentum * finite_size(batch) + dtype.tiny
    slack = momentum * error + _ROUNDINGS * dtype.eps * size
    return unspecified_where(np.isinf(error) | (np.abs(batch) + error > dtype.max), slack)


def _slack(
    input: Tensor, moments: Moments, scale: Array, shift: Array, eps: float, stored: DType
) -> Array:
    values, inner = input.values, accumulator(input.dtype)
    centred, spread = values - moments.mean, moments.variance + eps
    inverse = 1 / np.sqrt(spread)
    doubt = moments.variance_error + stored.eps * (spread + stored.tiny)
    most = (1 + stored.eps) / np.sqrt(np.maximum(spread - doubt, 0)) + stored.eps * stored.tiny
    # The input and the mean may each be scaled before one is taken from the other.
    size = finite_size(values) + finite_size(moments.mean)
    error = (moments.mean_error + _ROUNDINGS * inner.eps * size) * most
    # Or each step of the formula may be rounded to the parameters' dtype.
    steps = (finite_size(centred) + stored.tiny) * np.maximum(most, stored.tiny) + stored.tiny
    error = error + finite_size(centred) * (most - inverse) + 2 * stored.eps * steps
    slack = np.abs(scale) * error + 2 * inner.eps * np.abs(shift) + inner.tiny * (1 + size)
    slack = slack + stored.eps * stored.tiny
    gain = 2 * np.maximum(most, 1) * np.maximum(np.abs(scale), 1)
    folded = gain * np.maximum(size, 1) + finite_size(shift)  # into one factor and one addend
    overflows = (folded > inner.max) | (gain * finite_size(centred) > stored.max)
    unbounded = np.isinf(moments.variance_error) | (most > stored.max) | overflows
    return unspecified_where(unbounded, slack)


def _allow_cancellation(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    scale: Array,
    moments: Moments,
    inverse: Array,
) -> None:
    """The derivatives subtract terms that grow with the values over their deviation."""
    if not any(t.requires_grad for t in (input, weight, bias) if t):
        return
    dtype, inner, dims = input.dtype, accumulator(input.dtype), moments.dims
    reach = (finite_size(input.values) + finite_size(moments.mean)) * inverse
    growth = 1 + reach.max(dims, keepdims=True)
    shares = input.numel() // scale.size
    allow_in_gradient(weight, shares * _ROUNDINGS * growth.mean(), inner)
    allow_in_gradient(bias, shares, inner)
    # The moments may be saved in the input's dtype, which moves each normalised value.
    normalised = finite_size((input.values - moments.mean) * inverse)
    moved = (normalised + finite_size(moments.mean * inverse)) / 2

    def of_weight(seeds: Array) -> Array:
        return summed_to(seeds * moved, scale.shape).reshape(weight.shape if weight else -1)

    def of_input(seeds: Array) -> Array:
        scaled = seeds * np.abs(scale)
        plain, along, astray = (
            (scaled * each).mean(dims, keepdims=True) for each in (1, normalised, moved)
        )
        subtracted = (scaled + plain + normalised * along) / 2
        return np.asarray(
            inverse * (subtracted + moved * along + (normalised + moved * dtype.eps) * astray)
        )

    allow_in_gradient(weight, of_weight, dtype, input.shape)
    if dims is not None:
        allow_in_gradient(input, _ROUNDINGS * np.abs(scale).max() * inverse * growth**2 * 2, inner)
        allow_in_gradient(input, of_input, dtype)
